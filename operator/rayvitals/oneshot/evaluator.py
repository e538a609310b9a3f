"""What has been heard so far, what to ask next, and whether it is enough. Pure, given the time."""

import json
from collections.abc import Collection

from rayvitals.checks.common.state import ClusterState, Received
from rayvitals.checks.planner import Planner
from rayvitals.checks.verdicts import JUDGES, judge_condition, summary
from rayvitals.model import reasons
from rayvitals.model.conditions import Condition
from rayvitals.model.finding import Verdict
from rayvitals.model.policy import Policy
from rayvitals.objects.pods import Member
from rayvitals.oneshot import nodes, phrasing
from rayvitals.protocol.report import Plan, Report

CONDITIONS = [condition for condition in JUDGES if condition not in (Condition.IMAGES, Condition.SPEC)]
UNSETTLED = (reasons.CONFIRMING, reasons.DATA_PENDING, reasons.CODE_BEING_READ)
# What has not been observed this long after the last node first answered, will not be.
OBSERVING = 15.0


class Evaluator:
    def __init__(self, members: list[Member], policy: Policy, own_packages: Collection[str] = ()) -> None:
        """`own_packages` are those that the caller has only because it has rayvitals."""
        self.members = {member.id: member for member in members}
        self._policy = policy
        self._own_packages = own_packages
        self._reports: dict[str, Received] = {}
        self._plans: dict[str, Plan] = {}
        self._failures: dict[str, str] = {}
        self._last_arrival = 0.0

    @property
    def awaited(self) -> list[Member]:
        return [
            each for each in self.members.values() if each.id not in self._reports and each.name not in self._failures
        ]

    def receive(self, member_id: str, answer: str, now: float) -> None:
        fields, earlier = json.loads(answer), self._reports.get(member_id)
        report = Report.model_validate(fields["report"]).completed_from(earlier and earlier.report)
        if earlier is None:
            self.members[member_id] = nodes.described(self.members[member_id], fields["node"])
            self._last_arrival = now
        self._reports[member_id] = Received(report, now)

    def fail(self, member_id: str, why: str) -> None:
        self._reports.pop(member_id, None)
        self._failures[self.members[member_id].name] = why

    def state(self, now: float, condition: Condition | None = None) -> ClusterState:
        """The caller is no node, so it counts only for what it has installed."""
        members, reports = [each for each in self.members.values() if not each.is_caller], dict(self._reports)
        for caller in (each for each in self.members.values() if each.is_caller):
            if condition is Condition.PACKAGES or (condition is Condition.CODE and self._has_the_code(caller)):
                members.append(caller)
            if condition is Condition.PACKAGES and caller.id in reports:
                reports[caller.id] = self._without_own_packages(reports[caller.id], members)
        return ClusterState(now=now, pods=tuple(members), reports=reports, policy=self._policy, on_kubernetes=False)

    def _has_the_code(self, caller: Member) -> bool:
        """On a laptop, it is seldom at the cluster's path."""
        received = self._reports.get(caller.id)
        code = received.report.code if received else None
        return code is not None and all(
            tree.outcome in ("ok", "pending") for tree in code.trees if tree.origin == "declared"
        )

    def _without_own_packages(self, received: Received, members: list[Member]) -> Received:
        head = next((self._reports.get(member.id) for member in members if member.is_head), None)
        heads = (head.report.inventory.packages if head and head.report.inventory else None) or {}
        required, inventory = {each.name for each in self._policy.require_packages}, received.report.inventory
        if inventory is None:
            return received
        listed = (inventory.packages or {}).items()
        kept = {
            name: version
            for name, version in listed
            if name not in self._own_packages or name in heads or name in required
        }
        report = received.report.model_copy(update={"inventory": inventory.model_copy(update={"packages": kept})})
        return received._replace(report=report)

    def plans(self, now: float) -> dict[str, Plan]:
        """For each member that has been heard."""
        planner, with_caller = Planner(self.state(now)), Planner(self.state(now, Condition.CODE))
        self._plans = {}
        for member_id, (report, _) in self._reports.items():
            member = self.members[member_id]
            digest = report.inventory.digest if report.inventory else None
            own = Plan(time=now, code_paths=self._policy.code_paths, inventory_digest=digest)
            plan = own if member.is_caller else planner.plan(member, report, now)
            self._plans[member_id] = plan.model_copy(update={"code_questions": with_caller.code_questions(member)})
        return self._plans

    def verdicts(self, now: float) -> list[Verdict]:
        judged = (judge_condition(self.state(now, condition), condition) for condition in CONDITIONS)
        verdicts = [phrasing.for_nodes(verdict, self._failures) for verdict in judged]
        return [summary(verdicts), *verdicts]

    def unsettled(self, now: float) -> list[str]:
        """What more time may still change, in words. Call it after `plans`."""
        if self.awaited:
            return [f"an answer from {member.name}" for member in self.awaited]
        is_early = now - self._last_arrival < OBSERVING
        pending = (*UNSETTLED, reasons.NOT_OBSERVED) if is_early else UNSETTLED
        waits = [v.condition.value for v in self.verdicts(now)[1:] if any(f.reason in pending for f in v.findings)]
        for member_id, (report, _) in self._reports.items():
            plan = self._plans[member_id]
            is_dialling = not set(plan.targets) <= {edge.target for edge in report.edges or ()}
            if is_early and (is_dialling or len(report.worker_ports) < len(plan.borrow)):
                waits.append(Condition.PEERS.value)
            if report.scratch and report.scratch.usages is None:  # it is adding up what fills a disk
                waits.append(Condition.SCRATCH.value)
            if is_early and report.code and any(tree.outcome == "pending" for tree in report.code.trees):
                waits.append(Condition.CODE.value)
        return sorted(set(waits))
