"""A cluster's groups, with their Ray resources and labels, and its upgrade strategy."""

import re
from collections.abc import Iterator

from rayvitals.model.finding import Finding
from rayvitals.rules.groups import Group
from rayvitals.rules.refusals.common import refusal, refusals
from rayvitals.rules.subject import Subject

RESOURCE_PARAMS = ("num-cpus", "num-gpus", "memory", "resources")
ORIGIN = "ray.io/originated-from-crd"

_WORD = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_DNS_PART = r"[a-z0-9][a-z0-9-]*+(?<!-)"
LABEL_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_PART}(?:\.{_DNS_PART})*/)?{_WORD}")
LABEL_VALUE = re.compile(f"(?:{_WORD})?")
LABEL_SYNTAX = "up to 63 letters and digits, with -, _ or . only between them"


def check(subject: Subject) -> Iterator[Finding]:
    yield from _upgrade_strategy(subject)
    if not subject.head.field:
        yield refusal(subject.head.field, "a cluster with no head group", "Add one, or check its indentation")
    for group in (subject.head, *subject.workers):
        if not group.containers and (group.field or not group.is_head):
            yield refusal(group.pod["containers"], "a group with no containers", "Add the Ray container")
        yield from _resources(group)
        yield from _labels(group)


def _upgrade_strategy(subject: Subject) -> Iterator[Finding]:
    """The owner itself passes. It is the RayCluster made from it that is refused."""
    strategy = subject.cluster["upgradeStrategy"]["type"]
    if not strategy or subject.job["clusterSelector"].entries:
        return
    if subject.kind != "RayCluster" or subject.metadata["labels"][ORIGIN].text in ("RayJob", "RayService"):
        yield refusal(strategy, "this on a cluster that a RayJob or a RayService makes", "Remove it")


def _resources(group: Group) -> Iterator[Finding]:
    # As written, not `group.params`: KubeRay minds even those that never reach Ray.
    params = (group.field["rayStartParams"][name] for name in RESOURCE_PARAMS)
    if group.field["resources"].entries:
        what, fix = "this in a group that also has a resources field", "State the amount there instead"
        yield from (refusal(param, what, fix) for param in params if param.text)


def _labels(group: Group) -> Iterator[Finding]:
    if param := group.field["rayStartParams"]["labels"]:
        yield refusal(param, "labels as a start parameter", "Move them to the group's labels field")
    for key, label in group.field["labels"].entries.items():
        yield from refusals(
            (
                not LABEL_KEY.fullmatch(key),
                label,
                "a key that a Kubernetes label could not have",
                f"After an optional DNS name and slash, use {LABEL_SYNTAX}",
            ),
            (
                not LABEL_VALUE.fullmatch(label.text),
                label,
                "a value that a Kubernetes label could not have",
                f"Use {LABEL_SYNTAX}",
            ),
        )
