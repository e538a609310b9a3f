"""ScratchAvailable: every place that Ray or the job writes to has headroom."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from rayvitals.checks.common import doubts, skips, unobserved, wording
from rayvitals.checks.common.check import Check
from rayvitals.checks.common.state import ClusterState, DeadPod
from rayvitals.checks.common.wording import Fault
from rayvitals.checks.scratch import gauges, reasons, shortages
from rayvitals.checks.scratch.gauges import Gauge
from rayvitals.checks.scratch.sections import SCRATCH, Disk, Scratch
from rayvitals.model.base import Json
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import NOT_OBSERVED, VOLUME_NOT_VISIBLE
from rayvitals.model.text import few
from rayvitals.objects.pods import Member
from rayvitals.objects.storage import LAYER
from rayvitals.protocol.report import DEFAULT_TEMP_DIR, Report

Measured = Iterable[tuple[Member, Scratch]]

SUMMARY_STEP = 0.01  # a probe has news when a filesystem's use passes a whole percent


def judge(state: ClusterState) -> Iterator[Finding]:
    measured = state.observed(SCRATCH)
    skipped = [(pod, each) for pod, scratch in measured for usage in scratch.usages or () for each in usage.skipped]
    yield from (skips.mentioned_in(finding, skipped) for finding in _shortages(state, measured))
    yield from _set_up(state, measured)
    yield from _evictions([dead for dead in state.dead_pods if dead.member.evicted_because])
    # An evicted pod whose Ray exits with 0 is not marked as evicted, so its last report is judged instead.
    unexplained = [dead for dead in state.dead_pods if not dead.member.evicted_because]
    yield from (finding.for_dead_pod() for finding in _shortages(state, _last_seen(unexplained)))

    declared = set(state.policy.scratch_paths)
    complete = {member.id for member, scratch in measured if declared <= {disk.path for disk in scratch.disks}}
    unseen = [member for member in state.members.values() if member.id not in complete]
    yield from unobserved.explain(state, unseen, "every scratch path")
    yield skips.mentioned_in(_enough(measured), skipped)


def _last_seen(dead_pods: list[DeadPod]) -> Measured:
    return [(dead.member, scratch) for dead in dead_pods if dead.report and (scratch := dead.report[SCRATCH])]


def _shortages(state: ClusterState, measured: Measured) -> Iterator[Finding]:
    pods: dict[Fault, list[tuple[Member, Gauge]]] = defaultdict(list)
    for member, scratch in measured:
        for gauge in gauges.of_pod(state, member, scratch):
            for fault in shortages.of(state, member, gauge):
                pods[fault].append((member, gauge))
    for (reason, what), short in pods.items():
        names = [member.name for member, _ in short]
        yield Finding.of(reason, f"{what} on {few(names)}{shortages.sentences(state, short)}", names)


def _set_up(state: ClusterState, measured: Measured) -> Iterator[Finding]:
    faults, doubted, starting = [], [], []
    for member, scratch in measured:
        is_starting = state.is_ray_starting(member) or state.may_be_installing(member, scratch.view)
        disks = [(disk, gauges.doubt_about(member, scratch, disk)) for disk in gauges.watched(state, scratch)]
        seen = [disk for disk, doubt in disks if doubt is None]
        faults += [(member, fault) for fault in _read_only(seen)]
        # An init container may yet change a volume's owner.
        early = [(member, fault) for fault in (*_directories(member, scratch, seen), *_uncounted(member, scratch))]
        if is_starting and (early or len(seen) < len(disks)):
            starting.append(member)
        else:
            faults += early
            doubted += [(member, disk.path, doubt) for disk, doubt in disks if doubt]
    yield from doubts.explain(doubted)
    yield from wording.on_pods(faults)
    yield from unobserved.starting(starting)


def _read_only(disks: list[Disk]) -> Iterator[Fault]:
    for disk in disks:
        if disk.access == "read-only" and disk.role != "layer":
            yield reasons.SCRATCH_NOT_WRITABLE, f"{disk.path} is read-only"


def _directories(member: Member, scratch: Scratch, disks: list[Disk]) -> Iterator[Fault]:
    for disk in disks:
        # A start-up command may make the directory with sudo, which the image view would not see.
        is_final = disk.role != "layer" and (scratch.view != "image" or disk.mount != LAYER)
        if not disk.capacity and not disk.in_memory:  # an unbounded tmpfs or hugetlbfs has no size
            yield NOT_OBSERVED, f"{disk.path} cannot be measured ({disk.error or 'it has no size'})"
        elif disk.access == "other":
            yield NOT_OBSERVED, f"it is not known whether Ray may write to {disk.path}"
        elif disk.access == "not-a-folder" and is_final:
            yield reasons.SCRATCH_NOT_WRITABLE, f"{disk.path} is not a directory"
        elif disk.access == "denied" and is_final:
            yield reasons.SCRATCH_NOT_WRITABLE, f"Ray's user may not write to {disk.path}"
        elif disk.role == "store" and not disk.in_memory and _has_fallen_back(member, scratch, disk.path):
            yield reasons.OBJECT_STORE_ON_DISK, f"the object store is in {disk.path}, not in /dev/shm"


def _has_fallen_back(member: Member, scratch: Scratch, store: str) -> bool:
    return store != member.ray.store_dir and any(d.role == "temp" and d.path == store for d in scratch.disks)


def _uncounted(member: Member, scratch: Scratch) -> Iterator[Fault]:
    for limit in member.storage_limits:
        usages = [usage for usage in scratch.usages or () if usage.path in limit.mounts]
        if any(member.is_hidden(mount, scratch.view) for mount in limit.mounts):
            yield VOLUME_NOT_VISIBLE, f"what counts against {limit.name} cannot be seen"
        elif not all(usage.is_complete for usage in usages):
            what = f"too many files count against {limit.name} to add them up (over 500,000, or 100 levels)"
            yield NOT_OBSERVED, what
        elif scratch.usages is None or set(limit.mounts) - {LAYER, *(usage.path for usage in usages)}:
            yield NOT_OBSERVED, f"the files that count against {limit.name} have not been added up"


def _evictions(evicted: list[DeadPod]) -> Iterator[Finding]:
    for because, same in wording.group_by(evicted, lambda dead: dead.member.evicted_because).items():
        names = [dead.member.name for dead in same]
        largest = list(filter(None, (shortages.largest(scratch.usages or ()) for _, scratch in _last_seen(same))))
        culprit = f". The largest directory in the pod was {few(largest)}" if largest else ""
        yield Finding.of(reasons.EVICTED, f"{few(names)} was evicted, because {because}{culprit}", names)


def _enough(measured: Measured) -> Finding:
    groups = [
        member.group
        for member, scratch in measured
        if any(LAYER in limit.mounts for limit in member.storage_limits)
        and not any(usage.path == LAYER for usage in scratch.usages or ())
    ]
    caveat = f". In {few(groups)} the writable layer is not seen, so only volumes count against ephemeral-storage"
    return Finding.of(reasons.ENOUGH_HEADROOM, reasons.ENOUGH_HEADROOM.meaning + (caveat if groups else ""))


def _plan(state: ClusterState, member: Member, _report: Report) -> Json:
    minimum = state.policy.scratch_min_free
    limits = sorted(member.storage_limits, key=lambda limit: -limit.size)
    return {
        "temp_dir": member.ray.temp_dir or (state.head and state.head.ray.temp_dir) or DEFAULT_TEMP_DIR,
        "scratch_paths": state.policy.scratch_paths,
        "spill_dirs": member.ray.spill_dirs or (state.head.ray.spill_dirs[:1] if state.head else ()),
        "store_dir": member.ray.store_dir,
        "counted": {mount: limit.size for limit in limits for mount in limit.mounts},
        "min_free": (minimum.size, minimum.share) if minimum else (0, 0.0),
    }


def _is_adding_up(report: Report, _plan: Json, _is_early: bool) -> bool:
    scratch = report[SCRATCH]
    return scratch is not None and scratch.usages is None


def _is_near_the_minimum(state: ClusterState) -> bool:
    minimum = state.policy.scratch_min_free
    return minimum is not None and any(
        gauge.holds_scratch and gauge.headroom - minimum.bytes_of(gauge.size) < gauge.size * SUMMARY_STEP
        for member, scratch in state.observed(SCRATCH)
        for gauge in gauges.of_pod(state, member, scratch)
    )


CHECK = Check(
    name="scratch",
    condition=reasons.CONDITION,
    judge=judge,
    sections=(SCRATCH,),
    planner=lambda state: functools.partial(_plan, state),
    metrics=(gauges.HEADROOM, gauges.RATIO, gauges.TIME_TO_FULL),
    metric_values=gauges.metric_values,
    in_teardown=judge,
    is_borderline=_is_near_the_minimum,
    is_busy=_is_adding_up,
)
