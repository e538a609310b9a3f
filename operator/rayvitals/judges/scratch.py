"""ScratchAvailable: Ray's temp directory, /dev/shm and the declared paths have headroom."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rayvitals.judges import gaps
from rayvitals.model import reasons
from rayvitals.model.conditions import Severity
from rayvitals.model.finding import Finding
from rayvitals.model.paths import is_within
from rayvitals.model.reasons import Reason
from rayvitals.model.sections.scratch import Disk, Scratch
from rayvitals.model.state import ClusterState, Member
from rayvitals.model.text import few

FULL_PERCENT = 95  # Ray's local_fs_capacity_threshold
LOW_PERCENT = 90
SHM_FULL_PERCENT = 98  # a full object store takes up to 95%, and that is normal
HYSTERESIS = 0.02  # of the capacity

Fault = tuple[Reason, str]


def judge(state: ClusterState) -> Iterator[Finding]:
    measured = {member.id: (member, report.scratch) for member, report in state.reporting if report.scratch}
    yield from _findings(state, measured.values())

    last_seen = [(gone.member, gone.report.scratch) for gone in state.departed if gone.report and gone.report.scratch]
    yield from (finding.in_retrospect() for finding in _findings(state, last_seen) if finding.severity.is_fault)

    declared = set(state.policy.scratch_paths)
    complete = {id_ for id_, (_, scratch) in measured.items() if declared <= {disk.path for disk in scratch.disks}}
    unobserved = [member for member in state.members.values() if member.id not in complete]
    yield from gaps.explain(state, unobserved, "every scratch path")
    yield Finding.of(reasons.ENOUGH_HEADROOM)


def _findings(state: ClusterState, measured: Iterable[tuple[Member, Scratch]]) -> Iterator[Finding]:
    pods: dict[Fault, list[str]] = defaultdict(list)
    for member, scratch in measured:
        for disk in scratch.disks:
            if disk.role == "declared" and disk.path not in state.policy.scratch_paths:
                continue
            fault = _blind_spot(member, scratch, disk) or _shortage(state, member, disk)
            if fault is None:
                continue
            if fault[0].severity is Severity.UNKNOWN and gaps.is_ray_starting(state, member):
                yield from gaps.starting([member])
            else:
                pods[fault].append(member.name)
    for (reason, what), names in pods.items():
        yield Finding.of(reason, f"{what} on {few(names)}", names)


def _blind_spot(member: Member, scratch: Scratch, disk: Disk) -> Fault | None:
    hidden = member.sidecar.hidden_mounts if member.sidecar and scratch.view == "image" else ()
    if any(is_within(disk.path, mount) for mount in hidden):
        return reasons.VOLUME_NOT_VISIBLE, f"{disk.path} cannot be seen"
    if not disk.capacity:
        return reasons.NOT_OBSERVED, f"{disk.path} cannot be measured ({disk.error or 'it has no size'})"
    return None


def _shortage(state: ClusterState, member: Member, disk: Disk) -> Fault | None:
    minimum = state.policy.scratch_min_free

    def has_less_than(reason: Reason, headroom: float) -> bool:
        # Ray stops spilling at its threshold, so a full disk hovers right there.
        margin = min(disk.capacity * HYSTERESIS, headroom / 2) if (reason.name, member.name) in state.standing else 0
        return disk.available <= headroom + margin

    def is_over(reason: Reason, percent: int) -> bool:
        return has_less_than(reason, disk.capacity * (100 - percent) / 100)

    if disk.role == "shm":
        is_full = is_over(reasons.SHARED_MEMORY_FULL, SHM_FULL_PERCENT)
        return (reasons.SHARED_MEMORY_FULL, f"{disk.path} has reached {SHM_FULL_PERCENT}% full") if is_full else None
    if is_over(reasons.SCRATCH_FULL, FULL_PERCENT):
        return reasons.SCRATCH_FULL, f"The filesystem of {disk.path} has reached {FULL_PERCENT}% full"
    if minimum and has_less_than(reasons.BELOW_MINIMUM, minimum.bytes_of(disk.capacity)):
        return reasons.BELOW_MINIMUM, f"The filesystem of {disk.path} has fallen below {minimum.as_written} free"
    if not minimum and is_over(reasons.SCRATCH_LOW, LOW_PERCENT):
        return reasons.SCRATCH_LOW, f"The filesystem of {disk.path} has reached {LOW_PERCENT}% full"
    return None
