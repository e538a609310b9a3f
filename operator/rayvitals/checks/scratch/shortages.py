"""Compares each gauge with its thresholds, and words the faults."""

from collections.abc import Iterable, Iterator

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.common.wording import Fault
from rayvitals.checks.scratch import reasons
from rayvitals.checks.scratch.gauges import Gauge
from rayvitals.checks.scratch.sections import Usage
from rayvitals.model.conditions import Reason
from rayvitals.model.text import few
from rayvitals.objects.pods import Member

HYSTERESIS = 0.02  # of the size
LOW_MARGIN = 0.05
# The share used for an error and for a warning. The kubelet also counts logs, which the probe cannot see.
LEVELS: dict[str, tuple[tuple[Reason, float], ...]] = {
    "disk": ((reasons.SCRATCH_FULL, 0.99), (reasons.SCRATCH_LOW, 0.99 - LOW_MARGIN)),
    "memory": ((reasons.SHARED_MEMORY_FULL, 0.98),),  # a full object store takes up to 95%, and that is normal
    "inodes": ((reasons.INODES_EXHAUSTED, 0.99), (reasons.INODES_LOW, 0.9)),
    "kubelet": ((reasons.LIMIT_REACHED, 0.95), (reasons.LIMIT_NEAR, 0.8)),
}
# For each span of growth, in seconds: how far ahead it is trusted.
HORIZONS = {40: (300, "5 minutes"), 600: (3600, "an hour")}
FORECAST_FROM = 0.5  # below this share, growth is usually a download that ends


def of(state: ClusterState, member: Member, gauge: Gauge) -> Iterator[Fault]:
    def is_within(reason: Reason, margin: float, limit: float) -> bool:
        # Ray stops spilling at its threshold, so a full disk hovers right there.
        slack = min(gauge.size * HYSTERESIS, (gauge.size - limit + margin) / 2)
        return gauge.used >= int(limit - margin - (slack if state.was_reported(reason, member.name) else 0))

    minimum = state.policy.scratch_min_free if gauge.holds_scratch else None
    if not minimum and gauge.used + 1 < gauge.size * min(FORECAST_FROM, gauge.ceiling - LOW_MARGIN - HYSTERESIS):
        return  # as most do
    spilling = ((reasons.SCRATCH_FULL, gauge.ceiling), (reasons.SCRATCH_LOW, gauge.ceiling - LOW_MARGIN))
    error, *warnings = (
        (reason, _reached(gauge, share)) if is_within(reason, 0, gauge.size * share) else None
        for reason, share in LEVELS.get(gauge.kind, spilling)
    )
    if error:
        yield error
    elif minimum and is_within(reasons.BELOW_MINIMUM, minimum.bytes_of(gauge.size), gauge.size * gauge.ceiling):
        yield reasons.BELOW_MINIMUM, f"Less than {minimum.as_written} is left before {_limit(gauge)}"
    else:
        yield from _forecast(gauge, is_reported=state.was_reported(reasons.FILLING_UP, member.name))
        yield from filter(None, () if minimum else warnings)


def _filesystem(gauge: Gauge) -> str:
    return "root filesystem" if gauge.name == "/" else f"filesystem of {gauge.name}"


def _reached(gauge: Gauge, share: float) -> str:
    percent = f"{round(100 * share, 1):g}%"
    if gauge.kind == "kubelet":
        return f"Files take {percent} of {gauge.name}"
    if gauge.kind == "inodes":
        return f"The {_filesystem(gauge)} has used {percent} of its inodes"
    return (gauge.name if gauge.kind == "memory" else f"The {_filesystem(gauge)}") + f" has reached {percent} full"


def _limit(gauge: Gauge) -> str:
    if gauge.kind == "kubelet":
        return gauge.name
    return f"Ray's threshold for {gauge.name}" if gauge.kind == "ray" else f"the size of the {_filesystem(gauge)}"


def _forecast(gauge: Gauge, *, is_reported: bool) -> Iterator[Fault]:
    """Warns if growth will soon reach the limit. Once reported, the warning clears only if growth slows markedly."""
    if gauge.used < FORECAST_FROM * gauge.size:
        return
    for trend in sorted(gauge.trends, key=lambda trend: trend.span):
        horizon, in_words = HORIZONS.get(trend.span, (0, ""))
        seconds = gauge.seconds_to_full(trend, is_steady=not is_reported)
        if seconds is not None and seconds < horizon * (1.5 if is_reported else 1):
            yield reasons.FILLING_UP, f"At the present rate, files will reach {_limit(gauge)} within about {in_words}"
            return


NEGLIGIBLE = 0.02


def largest(usages: Iterable[Usage]) -> str | None:
    usage = max(usages, key=lambda usage: usage.largest_size, default=None)
    return usage.largest if usage and usage.largest_size else None


def sentences(state: ClusterState, shortages: Iterable[tuple[Member, Gauge]]) -> str:
    """Sentences that say what takes the space. They give no size, because each new message is a status write."""
    directories, nodes, subject = [], [], "largest"
    for member, gauge in shortages:
        if not gauge.usages or gauge.kind == "memory":  # the object store's files have no names
            continue
        if gauge.kind == "inodes":
            subject, own = "fullest", sum(usage.files for usage in gauge.usages)
            directory: str | None = max(gauge.usages, key=lambda usage: usage.files).most_files
        else:
            directory, own = largest(gauge.usages), sum(usage.size for usage in gauge.usages)
        if own < gauge.used / 2 and all(usage.is_complete for usage in gauge.usages):
            nodes.append(member.node)
        if directory and own > NEGLIGIBLE * gauge.used:
            directories.append(directory)
    outside = f". Most of that is not in files that the probe sees: look on node {few(nodes)}" if nodes else ""
    where = " in the pod" if state.on_kubernetes else ""
    return outside + (f". The {subject} directory{where} is {few(directories)}" if directories else "")
