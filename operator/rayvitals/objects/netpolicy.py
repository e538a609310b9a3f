"""Finds the NetworkPolicies that could block a pod. Only the network plugin knows what they really allow."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from rayvitals.model.base import Json

Direction = Literal["Ingress", "Egress"]


@dataclass(frozen=True, slots=True, kw_only=True)
class NetworkPolicy:
    name: str
    selector: Json
    directions: frozenset[str]
    wide_open: frozenset[str] = frozenset()  # the directions in which it has a rule that allows everything
    egress: tuple[Json, ...] = ()

    def limits(self, labels: Mapping[str, str], direction: Direction) -> bool:
        return direction in self.directions and self.selects(labels)

    def selects(self, labels: Mapping[str, str]) -> bool:
        exact = self.selector.get("matchLabels", {}).items() <= labels.items()
        return exact and all(_holds(term, labels) for term in self.selector.get("matchExpressions", ()))


def _holds(term: Json, labels: Mapping[str, str]) -> bool:
    if term["operator"] in ("In", "NotIn"):
        return bool((labels.get(term["key"]) in term["values"]) == (term["operator"] == "In"))
    return bool((term["key"] in labels) == (term["operator"] == "Exists"))


def parse(resource: Json) -> NetworkPolicy:
    spec = resource["spec"]
    directions = frozenset(spec.get("policyTypes", ()))
    return NetworkPolicy(
        name=resource["metadata"]["name"],
        selector=spec.get("podSelector", {}),
        directions=directions,
        wide_open=frozenset(direction for direction in directions if {} in spec.get(direction.lower(), ())),
        egress=tuple(spec.get("egress", ())),
    )


def limiting(policies: Iterable[NetworkPolicy], labels: Mapping[str, str], direction: Direction) -> list[str]:
    """Names the policies that restrict a pod. Policies are additive, so none does if one allows everything."""
    applying = [policy for policy in policies if policy.limits(labels, direction)]
    return [] if any(direction in policy.wide_open for policy in applying) else [policy.name for policy in applying]
