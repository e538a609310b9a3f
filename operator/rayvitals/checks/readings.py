"""The figures that move, which conditions leave out and metrics carry."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rayvitals.checks.common.state import REPORT_LIFETIME, ClusterState
from rayvitals.checks.scratch import gauges
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import Report

Figure = Literal["headroom", "headroom_ratio", "time_to_full", "peer_latency", "dns_latency"]
PROBE_STATES = ("reporting", "starting", "silent", "absent")


class Reading(NamedTuple):
    figure: Figure
    value: float
    limit: tuple[str, ...] = ()  # the kind of scratch limit


def coverage(state: ClusterState) -> dict[str, int]:
    def of(member: Member) -> str:
        if member.sidecar is None:
            return "absent"
        if state.report_of(member):
            return "reporting"
        return "starting" if state.age_of(member) < REPORT_LIFETIME else "silent"

    counts = Counter(map(of, state.members.values()))
    return {name: counts[name] for name in PROBE_STATES}


def of_pod(state: ClusterState, member: Member, report: Report) -> Iterator[Reading]:
    for gauge in gauges.of_pod(state, member, report.scratch) if report.scratch else ():
        headroom, limit = max(0.0, gauge.headroom), (gauge.kind,)
        if gauge.size:
            yield Reading("headroom_ratio", headroom / gauge.size, limit)
        if gauge.kind != "inodes":
            yield Reading("headroom", headroom, limit)
        for trend in gauge.trends:
            if (seconds := gauge.seconds_to_full(trend)) is not None:
                yield Reading("time_to_full", seconds, limit)
    yield from (
        Reading("peer_latency", e.round_trip) for e in report.edges or () if e.round_trip and e.peer != member.id
    )
    yield from (Reading("dns_latency", each.took) for each in report.lookups or () if each.took is not None)


def worst(readings: list[Reading]) -> list[Reading]:
    """The least room, and the longest wait."""
    ordered = sorted(readings, key=lambda each: each.value if each.figure.endswith("latency") else -each.value)
    return list({(each.figure, each.limit): each for each in ordered}.values())
