"""The report sections of the processes check."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from rayvitals.checks.common.records import Host, Record, Records
from rayvitals.protocol.fields import Amount, Other, Port, View, Words
from rayvitals.protocol.report import Section


@dataclass(frozen=True, slots=True, kw_only=True)
class Gauge:
    # A process's open files, or the number of tasks against the tightest visible cgroup or the raylet's RLIMIT_NPROC.
    of: Literal["raylet", "gcs_server", "cgroup", "nproc"] | Other
    used: Amount  # for open files under half of the limit, it may be only an upper bound
    limit: Amount


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    view: View
    gauges: Annotated[tuple[Gauge, ...], Field(max_length=8)] = ()
    devices: Words | None = None  # the kinds of GPU device in /dev: nvidia, amd, dxg
    raylet_gone_for: Amount | None = None  # seconds, if the raylet ran in this container and has ended
    fork_refused_ago: Amount | None = None  # seconds
    raylet_seen_for: Amount | None = None  # seconds
    # The share of the last minute's scheduling periods in which the Ray container used up its CPU limit.
    throttled_percent: Amount | None = None
    throttled_percent_before: Amount | None = None  # the same, when its previous run ended


class Incident(Record):
    """Its kinds are agent-unbound, raylet-exit, worker-unregistered and node-dead."""

    is_port_taken: bool = False
    port: Amount = 0
    host: Host = ""  # of the dead node


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """How one of Ray's services answers in its own pod. The GCS is asked through the dashboard."""

    name: Literal["dashboard_agent", "dashboard", "gcs"] | Other
    port: Port
    outcome: Literal["ok", "no-reply", "refused", "in-use"] | Other
    lasted: Amount = 0  # seconds


def _is_timing_nothing(limits: Limits) -> bool:
    return limits.raylet_gone_for is None and limits.fork_refused_ago is None


def _all_answer(answers: tuple[Answer, ...]) -> bool:
    return all(each.outcome == "ok" for each in answers)


LIMITS = Section[Limits]("limits", Limits, may_wait=_is_timing_nothing)
SERVICES = Section[Records[Incident]]("services", Records[Incident], is_shared=True)
HEALTH = Section[tuple[Answer, ...]]("health", Annotated[tuple[Answer, ...], Field(max_length=8)], may_wait=_all_answer)
