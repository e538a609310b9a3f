"""Every limit that a pod's writes can run into, and how close it is to each."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from rayvitals.checks.common.check import MetricSpec, MetricValue
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.common.wording import group_by
from rayvitals.checks.scratch.sections import SCRATCH, Disk, Scratch, Trend, Usage
from rayvitals.objects.pods import Member
from rayvitals.objects.storage import LAYER
from rayvitals.objects.visibility import Doubt
from rayvitals.protocol.report import Report

RAY_THRESHOLD = 0.95  # the default of local_fs_capacity_threshold
SPILLED_TO = ("temp", "spill")


class Gauge(NamedTuple):
    # "ray": a filesystem under Ray's threshold. "disk": any other. "memory": one that holds the object store.
    kind: Literal["ray", "disk", "memory", "inodes", "kubelet"]
    name: str  # a directory, or the kubelet's limit
    size: int
    used: int
    ceiling: float  # the share of the size at which writes fail
    holds_scratch: bool  # if so, `scratch-min-free` applies
    trends: tuple[Trend, ...]
    usages: tuple[Usage, ...]

    @property
    def headroom(self) -> float:
        return self.size * self.ceiling - self.used

    def seconds_to_full(self, trend: Trend, *, is_steady: bool = True) -> float | None:
        """Extrapolates the trend. With `is_steady` it uses the slower half of the span, and otherwise the mean."""
        rate = min(trend.earlier, trend.later) if is_steady else (trend.earlier + trend.later) / 2
        return max(0.0, self.headroom) / rate if rate else None


def watched(state: ClusterState, scratch: Scratch) -> list[Disk]:
    """The disks to judge. A report may still hold a path that is no longer declared."""
    return [disk for disk in scratch.disks if disk.role != "declared" or disk.path in state.policy.scratch_paths]


def doubt_about(member: Member, scratch: Scratch, disk: Disk) -> Doubt | None:
    """Why the directory, as the image view shows it, may not be the Ray container's."""
    doubt = member.doubt_about(scratch.view, disk.path, disk.resolved)
    if doubt is None or doubt.kind == "unshared" or disk.role == "layer":
        return None
    return doubt if doubt.is_blind or (disk.access != "writable" and disk.mount != LAYER) else None


def of_pod(state: ClusterState, member: Member, scratch: Scratch) -> Iterator[Gauge]:
    disks = [
        disk
        for disk in watched(state, scratch)
        if disk.capacity and not doubt_about(member, scratch, disk) and disk.access != "read-only"
    ]
    # The head's system config reaches every raylet, and overrides its environment.
    configured = state.head.ray.configured_threshold if state.head else None
    threshold = configured or scratch.threshold or member.ray.threshold or RAY_THRESHOLD
    for same in group_by(disks, lambda disk: disk.filesystem or disk.path).values():
        yield from _of_filesystem(state, same, scratch, threshold)
    scratch_mounts = {disk.mount for disk in disks if disk.role in (*SPILLED_TO, "declared")}
    for limit in member.storage_limits:
        if usages := tuple(usage for usage in scratch.usages or () if usage.path in limit.mounts):
            used, holds_scratch = sum(usage.size for usage in usages), not scratch_mounts.isdisjoint(limit.mounts)
            yield Gauge("kubelet", limit.name, limit.size, used, 1.0, holds_scratch, _summed(usages), usages)


def _of_filesystem(state: ClusterState, disks: list[Disk], scratch: Scratch, threshold: float) -> Iterator[Gauge]:
    disk = disks[0]  # the probe lists Ray's own directories first
    name = "the writable layer" if disk.path == LAYER and state.on_kubernetes else disk.path
    usages = tuple(usage for usage in scratch.usages or () if usage.filesystem == disk.filesystem)
    holds_scratch = any(each.role in (*SPILLED_TO, "declared") for each in disks)
    gauge = Gauge("disk", name, disk.capacity, disk.capacity - disk.available, 1.0, holds_scratch, disk.trends, usages)
    if disk.role in SPILLED_TO:
        yield gauge._replace(kind="ray", ceiling=threshold)
    elif disk.role == "shm" or (disk.role == "store" and disk.in_memory):
        yield gauge._replace(kind="memory", trends=())
    else:
        yield gauge
    if disk.inodes:  # btrfs and many file servers have no fixed number
        yield Gauge("inodes", name, disk.inodes, disk.inodes - disk.inodes_available, 1.0, False, (), usages)


def _summed(usages: Iterable[Usage]) -> tuple[Trend, ...]:
    by_span = group_by((trend for usage in usages for trend in usage.trends), lambda trend: trend.span)
    return tuple(
        Trend(span=span, earlier=sum(t.earlier for t in trends), later=sum(t.later for t in trends))
        for span, trends in sorted(by_span.items())
    )


LIMIT = ("limit",)
HEADROOM = MetricSpec("scratch_headroom_bytes", "The least room that is left before a limit.", min, LIMIT)
RATIO = MetricSpec("scratch_headroom_ratio", "The least room that is left, as a share of the size.", min, LIMIT)
TIME_TO_FULL = MetricSpec(
    "scratch_time_to_full_seconds", "The soonest that steady growth reaches a limit. Absent with none.", min, LIMIT
)


def metric_values(state: ClusterState, member: Member, report: Report) -> Iterator[MetricValue]:
    scratch = report[SCRATCH]
    for gauge in of_pod(state, member, scratch) if scratch else ():
        headroom, limit = max(0.0, gauge.headroom), (gauge.kind,)
        if gauge.size:
            yield MetricValue(RATIO, headroom / gauge.size, limit)
        if gauge.kind != "inodes":
            yield MetricValue(HEADROOM, headroom, limit)
        for trend in gauge.trends:
            if (seconds := gauge.seconds_to_full(trend)) is not None:
                yield MetricValue(TIME_TO_FULL, seconds, limit)
