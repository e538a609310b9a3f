"""What the probe sees in a running Ray container: open files, pids and GPU devices."""

from collections.abc import Iterator

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.common.wording import Fault
from rayvitals.checks.processes import reasons
from rayvitals.checks.processes.sections import Gauge, Limits
from rayvitals.model.timing import Retention
from rayvitals.objects.pods import Member

EXHAUSTED_PERCENT = 95
HIGH_PERCENT = 80
HYSTERESIS = 5  # points
REFUSED_FORK = Retention(300)

_FILES = (reasons.OPEN_FILES_EXHAUSTED, reasons.OPEN_FILES_HIGH)
_PIDS = (reasons.PIDS_EXHAUSTED, reasons.PIDS_HIGH)
_GAUGES = {
    "raylet": (_FILES, "the raylet has reached {}% of its {} open files"),
    "gcs_server": (_FILES, "the GCS has reached {}% of its {} open files"),
    "cgroup": (_PIDS, "processes and threads have reached {}% of the cgroup's pids.max, {}"),
    "nproc": (_PIDS, "processes and threads have reached {}% of `ulimit -u`, {}"),
}


def is_measured(limits: Limits) -> bool:
    return limits.devices is not None and any(gauge.of == "raylet" for gauge in limits.gauges)


def faults(state: ClusterState, member: Member, limits: Limits) -> Iterator[Fault]:
    shortages = [fault for gauge in limits.gauges if gauge.of != "other" and (fault := _shortage(state, member, gauge))]
    if limits.fork_refused_ago is not None and REFUSED_FORK.covers(limits.fork_refused_ago):
        # This replaces the pids gauges, which swing up and down as workers die of the limit.
        shortages = [fault for fault in shortages if fault[0] not in _PIDS]
        example = "the kubelet's podPidsLimit" if state.on_kubernetes else "a cgroup's"
        yield reasons.PIDS_EXHAUSTED, f"a pids limit, such as {example}, refused a process or thread"
    yield from shortages
    if limits.devices is not None and "dxg" not in limits.devices:  # WSL has one device for every vendor
        for vendor in member.health.gpu_vendors:
            if vendor not in limits.devices:
                yield reasons.GPU_NOT_VISIBLE, f"{vendor.upper()} GPUs are requested, but /dev has no such device"


def _shortage(state: ClusterState, member: Member, gauge: Gauge) -> Fault | None:
    levels, words = _GAUGES[gauge.of]
    for reason, percent in zip(levels, (EXHAUSTED_PERCENT, HIGH_PERCENT), strict=True):
        margin = HYSTERESIS if state.was_reported(reason, member.name) else 0
        if 100 * gauge.used >= (percent - margin) * gauge.limit:
            return reason, words.format(percent, gauge.limit)
    return None
