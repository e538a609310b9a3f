"""Puts a probe's plan together from each check's part."""

from rayvitals.checks.common.check import Check, OnError, PlanPart, reraise
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.registry import CHECKS
from rayvitals.model.base import Json
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import EMPTY_PLAN, Report


class Planner:
    """Built once for each state, then asked once for each report."""

    def __init__(self, state: ClusterState, on_error: OnError = reraise) -> None:
        self._paused = state.paused
        self._on_error = on_error
        self._parts: list[tuple[Check, PlanPart]] = []
        for check in () if state.paused else CHECKS:
            try:
                if check.planner:
                    self._parts.append((check, check.planner(check.scope(state))))
            except Exception as error:
                on_error(check.condition, error)

    def plan(self, member: Member, report: Report, now: float) -> Json:
        plan = EMPTY_PLAN | {"time": now, "paused": self._paused}
        for check, part in self._parts:
            try:
                if check.counts_caller or not member.is_caller:
                    plan |= part(member, report)
            except Exception as error:
                self._on_error(check.condition, error)
        return plan
