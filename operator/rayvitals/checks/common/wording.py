"""Helpers for wording findings: grouping the pods that share a fault, and picking out the outliers."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from rayvitals.checks.common.state import ClusterState
from rayvitals.model.conditions import Reason
from rayvitals.model.finding import Finding
from rayvitals.model.text import few
from rayvitals.objects import netpolicy
from rayvitals.objects.pods import Member

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

# A reason, and what is wrong with one pod.
Fault = tuple[Reason, str]


def name_with_node(member: Member) -> str:
    return member.name if member.name.partition("/")[0] == member.node else f"{member.name} (node {member.node})"


def grouped(faults: Iterable[tuple[Member, Fault]], form: str) -> Iterator[Finding]:
    """One finding for all the pods that have the same fault."""
    for (reason, what), each in group_by(faults, lambda fault: fault[1]).items():
        names = [member.name for member, _ in each]
        yield Finding.of(reason, form.format(pods=few(names), what=what), names)


def on_pods(faults: Iterable[tuple[Member, Fault]]) -> Iterator[Finding]:
    return grouped(faults, "On {pods}: {what}")


def policies(state: ClusterState, sources: Iterable[Member], peers: Iterable[Member] = ()) -> str:
    """A sentence that names the NetworkPolicies on the sources' egress or the peers' ingress, if there are any."""
    if not state.network_policies:
        return ""
    ends: list[tuple[Iterable[Member], netpolicy.Direction]] = [(sources, "Egress"), (peers, "Ingress")]
    names = [
        name
        for members, direction in ends
        for labels in {member.labels for member in members}
        for name in netpolicy.limiting(state.network_policies, dict(labels), direction)
    ]
    return f". Suspect the NetworkPolicy {few(names)}" if names else ""


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


class Outliers(NamedTuple):
    culprits: list[str]
    description: str


def outliers(holders: dict[str, list[str]], tiebreaker: str | None = None) -> Outliers:
    """Finds the pods that differ from the majority. `holders` maps each value to the pods that have it.

    In a tie, `tiebreaker` (a value seen elsewhere) wins. If it does not settle the tie, every side is named.
    """
    support = {value: (len(pods), value == tiebreaker) for value, pods in holders.items()}
    leaders = [value for value in holders if support[value] == max(support.values())]
    minority = {value: pods for value, pods in holders.items() if leaders != [value]}
    description = few((f"{value} on {few(pods)}" for value, pods in minority.items()), separator=", and ")
    if len(leaders) == 1:
        description += f", but {leaders[0]} on the rest"
    return Outliers([pod for pods in minority.values() for pod in pods], description)
