"""What a check declares. The controller, the one-shot runner, the metrics and the CLI know no more of it than this."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from rayvitals.checks.common.state import ClusterState
from rayvitals.model.base import Json
from rayvitals.model.conditions import Condition, Paint, Reason
from rayvitals.model.finding import Finding
from rayvitals.model.timing import Confirmation
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import Report, Section

# A check's own keys of the plan, for one pod.
PlanPart = Callable[[Member, Report], Json]


class MetricSpec(NamedTuple):
    """A Prometheus gauge, for a number that changes too often to go in a condition's message."""

    name: str  # without the prefix rayvitals_
    meaning: str
    worst: Callable[[Iterable[float]], float]  # min or max
    labels: tuple[str, ...] = ()


class MetricValue(NamedTuple):
    metric: MetricSpec
    value: float
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str  # its folder here, and its name in the probe's list
    condition: Condition
    # Yields what is wrong, what it could not see, and last what to say if there is neither.
    judge: Callable[[ClusterState], Iterable[Finding]]
    applies: Callable[[ClusterState], bool] = lambda _: True  # where it does not, the condition is not written
    sections: tuple[Section[Any], ...] = ()
    # Called once for each state. What it returns is called once for each report.
    planner: Callable[[ClusterState], PlanPart] | None = None
    # The least that the check needs. It is skipped where that is absent, as when the probes are paused.
    needs: Literal["probes", "pods", "spec"] = "probes"
    # If set, a pod of which the probe sees only the image is reported as NotVisible.
    needs_live_view: bool = False
    # While the condition stays False, how long a new message must last before it replaces the old one.
    debounce: Confirmation | None = None
    # The judge, or the part of it, whose errors stand in a cluster that is being deleted, when peers and mounts vanish.
    in_teardown: Callable[[ClusterState], Iterable[Finding]] | None = None
    # Whether a measurement could become a fault with no change in its summary, and so must not wait.
    is_borderline: Callable[[ClusterState], bool] = lambda _: False
    metrics: tuple[MetricSpec, ...] = ()
    metric_values: Callable[[ClusterState, Member, Report], Iterable[MetricValue]] | None = None

    # The rest is for `rayvitals check`.
    # Whether to compare the calling process with the nodes. If unset, the caller gets no part of this check's plan.
    counts_caller: Callable[[ClusterState], bool] | None = None
    # Reasons that mean "not finished yet", so the run waits for them to clear.
    pending: tuple[Reason, ...] = ()
    # Whether a probe is still working on its plan. The last argument turns False once quick work has had its time.
    is_busy: Callable[[Report, Json, bool], bool] | None = None
    diagram: Callable[[ClusterState, Paint], str | None] | None = None

    def scope(self, state: ClusterState) -> ClusterState:
        if state.caller and self.counts_caller and self.counts_caller(state):
            return replace(state, pods=(*state.pods, state.caller))
        return state


# Called with an exception that a check raised, so that the other checks can go on.
OnError = Callable[[Condition, Exception], None]


def reraise(_condition: Condition, error: Exception) -> None:
    raise error
