"""Applies Ray's rule for joining: a worker needs the head's Ray version, and its Python to the patch level."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.packages import reasons
from rayvitals.checks.packages.sections import INVENTORY, Inventory
from rayvitals.model.conditions import Reason
from rayvitals.model.finding import Finding
from rayvitals.model.text import few
from rayvitals.model.timing import SETTLING, Retention
from rayvitals.objects.pods import Member, VersionMismatch, Versions

# Two version mismatches within this time mean that the group still cannot join.
RECURRING = Retention(120)


def mismatches(state: ClusterState) -> Iterator[Finding]:
    workers = [member for member in state.members.values() if not member.is_head]
    yield from _findings(((worker, worker.version_mismatch or _observed(state, worker)) for worker in workers), _pods)
    refused = [dead for dead in state.dead_pods if dead.member.version_mismatch]
    is_recurring = sum(RECURRING.covers(state.now - dead.at) for dead in refused) > 1
    for finding in _findings(((dead.member, dead.member.version_mismatch) for dead in refused), _groups):
        yield finding if is_recurring else finding.for_dead_pod()


def _pods(members: list[Member]) -> str:
    return few(member.name for member in members)


def _groups(members: list[Member]) -> str:
    """Names groups and not pods: each replacement pod has a new name, and the message must stay the same."""
    return f"new pods of group {few(member.group for member in members)}"


def _inventory(state: ClusterState, member: Member | None) -> Inventory | None:
    inventory = state.facts_of(member, INVENTORY)
    return inventory if inventory and inventory.view != "starting" else None


def _observed(state: ClusterState, worker: Member) -> VersionMismatch | None:
    head, own = _inventory(state, state.head), _inventory(state, worker)
    if head is None or own is None:
        return None
    both_live = head.view == own.view == "live"
    # An image may be changed at start-up, so it is evidence only against a worker that has failed to join.
    is_stuck = not worker.ray_running and not state.is_in_grace(worker, SETTLING)
    cluster, joining = (Versions((each.packages or {}).get("ray"), each.python) for each in (head, own))
    return VersionMismatch(cluster, joining) if both_live or is_stuck else None


def _python(version: str | None, worker: Member) -> str | None:
    return ".".join(version.split(".")[:2]) if version and worker.ray.matches_python_minor else version


def _findings(
    comparisons: Iterable[tuple[Member, VersionMismatch | None]], describe: Callable[[list[Member]], str]
) -> Iterator[Finding]:
    pods: dict[tuple[Reason, str, str, str], list[Member]] = defaultdict(list)
    for worker, versions in comparisons:
        if versions is None:
            continue
        own, head = versions.worker, versions.cluster
        for reason, program, own_version, head_version in (
            (reasons.RAY_MISMATCH, "Ray", own.ray, head.ray),
            (reasons.PYTHON_MISMATCH, "Python", _python(own.python, worker), _python(head.python, worker)),
        ):
            if own_version and head_version and own_version != head_version:
                pods[reason, program, own_version, head_version].append(worker)
    for (reason, program, own_version, head_version), workers in pods.items():
        detail = f"{program} is {own_version} on {describe(workers)}, but {head_version} on the head"
        yield Finding.of(reason, detail, [worker.name for worker in workers])
