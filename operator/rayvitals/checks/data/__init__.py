"""DataAccessible: each pod can read each data path, and all see what one writes to a shared one."""

from collections.abc import Iterator

from rayvitals.checks.common import unobserved, wording
from rayvitals.checks.common.check import Check
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.data import outcomes, reasons, sharing
from rayvitals.checks.data.planner import DataPlanner, PodResult, results_for
from rayvitals.checks.data.sections import DATA
from rayvitals.model import locations
from rayvitals.model.finding import Finding
from rayvitals.model.locations import Location
from rayvitals.model.reasons import NOT_CONFIGURED
from rayvitals.model.timing import RAY_START


def judge(state: ClusterState) -> Iterator[Finding]:
    declared = locations.declared(state.policy.data_paths, state.policy.shared_paths)
    if not declared:
        yield Finding.of(NOT_CONFIGURED)
        return
    heard = {member.id for member, _ in state.observed(DATA)}
    yield from unobserved.explain(state, (each for each in state.members.values() if each.id not in heard), "the data")
    findings = [finding for location in declared for finding in _of_location(state, location)]
    yield from sorted(findings, key=lambda finding: finding.reason == reasons.DATA_PENDING)  # least informative last
    yield Finding.of(reasons.DATA_ACCESSIBLE)


def _of_location(state: ClusterState, location: Location) -> Iterator[Finding]:
    everyone = results_for(state, location)
    working = [each for each in everyone if each.result.outcome == "ok"]
    failing = [each for each in everyone if each.result.outcome != "ok"]
    starting = {each.member.id for each in everyone if _is_starting(state, each)}
    yield from _faults(state, location, [each for each in failing if each.member.id not in starting])

    settled = {each.member.id for each in working}
    if location.shared:
        stuck = (reasons.MARKER_NOT_REMOVED, f"a marker could not be deleted from {outcomes.shown(location)}")
        yield from wording.on_pods((member, stuck) for member, result in working if result.stuck)
        finding, settled = sharing.conclude(state, location, working, starting)
        if finding:
            yield finding
        # A single pod has nobody to share with. It counts as checked, so that scaling up from it raises nothing.
        established = {member.id for member, _ in working if not state.is_in_grace(member, RAY_START)}
        if len(established) == 1:
            settled |= established
    settled |= {each.member.id for each in failing if each.member.id not in starting}
    yield from _awaited(state, location, settled)


def _awaited(state: ClusterState, location: Location, settled: set[str]) -> Iterator[Finding]:
    awaited = [member for member, _ in state.observed(DATA) if member.id not in settled]
    excused = [
        member
        for member in awaited
        if state.is_ray_starting(member) or (settled and state.is_in_grace(member, RAY_START) and not member.is_head)
    ]
    yield from unobserved.starting(excused)
    # Starting would leave a True condition True, which is wrong for a location that was only just declared.
    if not settled or len(excused) < len(awaited):
        yield Finding.of(reasons.DATA_PENDING, f"{outcomes.shown(location)} is still being checked")


def _is_starting(state: ClusterState, pod: PodResult) -> bool:
    """Whether a failure may be due to start-up. A pod that just became ready may have fetched its data since."""
    member, result = pod
    return state.is_ray_starting(member) or (result.early and state.is_in_grace(member, RAY_START))


def _faults(state: ClusterState, location: Location, failing: list[PodResult]) -> Iterator[Finding]:
    # For an object URI, only the head lists the bucket for similar keys, so its hint serves for every pod.
    hints = [result.near for _, result in failing if result.near and locations.is_object_uri(location.written)]
    hint = min(hints, default=None)
    faults, between_containers = [], []
    for member, result in failing:
        if result.outcome in outcomes.NOT_VISIBLE and member.has_live_view:
            between_containers.append(member)
        else:
            faults.append((member, outcomes.meaning(location, result.outcome, hint or result.near, state.terms)))
    yield from wording.on_pods(faults)
    yield from unobserved.explain(state, between_containers, f"{outcomes.shown(location)} without the Ray container")


CHECK = Check(
    name="data",
    condition=reasons.CONDITION,
    judge=judge,
    sections=(DATA,),
    planner=DataPlanner,
    pending=(reasons.DATA_PENDING,),
)
