"""What a check declares. The controller, the one-shot runner, the metrics and the CLI know no more of it than this."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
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


class Figure(NamedTuple):
    """A number that moves. Conditions leave it out, and a gauge carries it."""

    name: str  # after rayvitals_
    meaning: str
    worst: Callable[[Iterable[float]], float]  # min or max
    labels: tuple[str, ...] = ()


class Reading(NamedTuple):
    figure: Figure
    value: float
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str  # its folder here, and its name in the probe's list
    condition: Condition
    # Yields what is wrong, what it could not see, and last what to say if there is neither.
    judge: Callable[[ClusterState], Iterable[Finding]]
    sections: tuple[Section[Any], ...] = ()
    # Called once for each state. What it returns is called once for each report.
    planner: Callable[[ClusterState], PlanPart] | None = None
    # Without the probes, or without any pod, only the checks that need less are judged.
    needs: Literal["probes", "pods", "spec"] = "probes"
    # Then a pod that is seen only as its image is NotVisible.
    needs_live_view: bool = False
    # How long a new account of a standing error must last before it replaces the old one.
    debounce: Confirmation | None = None
    figures: tuple[Figure, ...] = ()
    readings: Callable[[ClusterState, Member, Report], Iterable[Reading]] | None = None

    # The rest is for `rayvitals check`.
    # Says whether its caller is compared with the nodes. Without it, the caller gets no part of this check's plan.
    counts_caller: Callable[[ClusterState], bool] | None = None
    # Reasons that more time will settle.
    pending: tuple[Reason, ...] = ()
    # Says whether a probe has yet to finish its plan. The flag is False once it has had time for all quick work.
    is_busy: Callable[[Report, Json, bool], bool] | None = None
    diagram: Callable[[ClusterState, Paint], str | None] | None = None

    def scope(self, state: ClusterState) -> ClusterState:
        return state.with_caller() if state.caller and self.counts_caller and self.counts_caller(state) else state


# Is given a bug in a check, so that the other checks can go on.
OnError = Callable[[Condition, Exception], None]


def reraise(_condition: Condition, error: Exception) -> None:
    raise error
