"""Runs the judges, and applies the rules that all conditions share."""

import dataclasses
from collections.abc import Iterable

from rayvitals.checks.common import unobserved
from rayvitals.checks.common.check import Check, OnError, reraise
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.registry import CHECKS
from rayvitals.model import reasons
from rayvitals.model.conditions import Condition, Severity, Status
from rayvitals.model.finding import Finding, Verdict
from rayvitals.model.text import few
from rayvitals.model.timing import Debounce


def judge_cluster(state: ClusterState, on_error: OnError = reraise) -> list[Verdict]:
    """Returns a verdict for each condition, with Healthy first."""
    found: dict[Condition, list[Finding]] = {}
    for check in CHECKS:
        if state.on_kubernetes or check.needs == "probes":
            try:
                found[check.condition] = _findings(check.scope(state), check)
            except Exception as error:
                on_error(check.condition, error)
                found[check.condition] = [internal_error(check.condition, error)]
            else:
                if check.condition in state.internal_errors:
                    found[check.condition].insert(0, state.internal_errors[check.condition])
    is_pending = any(pod.started_at is None and pod.is_active for pod in state.pods)
    if is_pending or any(finding.reason is reasons.STARTING for findings in found.values() for finding in findings):
        caveat = Finding.of(reasons.REPORTING, f"{reasons.REPORTING.meaning}. {reasons.SOME_UNCHECKED}")
        found[reasons.PROBES] = [caveat if f.reason is reasons.REPORTING else f for f in found[reasons.PROBES]]
    return with_summary(state, [_conclude(state, condition, findings) for condition, findings in found.items()])


def internal_error(subject: str, error: Exception) -> Finding:
    """The finding for a bug. It names only the exception's class, whose text may quote a report or keep changing."""
    detail = f"{subject} could not be judged, because of a bug in rayvitals ({type(error).__name__})"
    return Finding.of(reasons.INTERNAL_ERROR, detail)


def _findings(state: ClusterState, check: Check) -> list[Finding]:
    if check.needs == "spec":  # the spec may be the reason why there is no pod
        return list(check.judge(state))
    if state.suspended:
        return [Finding.of(reasons.SUSPENDED)]
    if state.paused and check.needs == "probes":
        from_the_api = check.judge(dataclasses.replace(state, reports={}))
        return [Finding.of(reasons.PROBES_PAUSED), *(f for f in from_the_api if f.severity.is_fault)]
    explained, unread = unobserved.unread(state, check)
    findings = list(dict.fromkeys(check.judge(dataclasses.replace(state, explained=explained) if explained else state)))
    if unread and _is_configured(state, check, findings):
        # Lasting reasons come first, so that a condition's reason does not change whenever a worker starts.
        findings = sorted([*findings, *unread], key=lambda f: f.reason in reasons.TRANSIENT)
    if state.head is None:
        return [Finding.of(reasons.NO_HEAD), *findings]
    if state.head.id not in state.members:
        return [Finding.of(reasons.HEAD_STARTING), *findings]
    return findings


def _is_configured(state: ClusterState, check: Check, findings: list[Finding]) -> bool:
    """Whether the check needs any pod. NotConfigured may only mean that the unread pods were left out, so ask again."""

    def has_work(found: Iterable[Finding]) -> bool:
        return any(finding.reason is not reasons.NOT_CONFIGURED for finding in found)

    return has_work(findings) or has_work(check.judge(state))


def _is_silenced(state: ClusterState, finding: Finding) -> bool:
    return finding.severity.is_fault and finding.reason.name in state.policy.ignore


def _without_transient(state: ClusterState, condition: Condition, findings: list[Finding]) -> list[Finding]:
    was_true = state.previous.get(condition) is Status.TRUE
    return [finding for finding in findings if not (was_true and finding.reason in reasons.TRANSIENT)]


def _conclude(state: ClusterState, condition: Condition, findings: list[Finding]) -> Verdict:
    findings = _without_transient(state, condition, findings)
    if silenced := [finding.reason.name for finding in findings if _is_silenced(state, finding)]:
        rest = [f for f in findings if f.severity is not Severity.OK and not _is_silenced(state, f)]
        findings = [*rest, Finding.of(reasons.FINDINGS_IGNORED, f"{state.terms.option}ignore silences {few(silenced)}")]
    if not state.on_kubernetes:
        findings = [each.model_copy(update={"own_fix": each.reason.standalone_remedy}) for each in findings]
    return Verdict.of(condition, findings)


def with_summary(state: ClusterState, verdicts: list[Verdict]) -> list[Verdict]:
    concerns, uncovered = [], []
    for verdict in verdicts:
        for finding in verdict.findings:
            if finding.reason in reasons.OUT_OF_REACH:
                uncovered.append(f"{verdict.condition} ({finding.reason.name})")
            elif finding.severity is not Severity.OK or finding.reason is reasons.FINDINGS_IGNORED:
                concerns.append(finding)
    findings = [*_without_transient(state, reasons.HEALTHY, concerns), Finding.of(reasons.ALL_PASSED)]
    return [dataclasses.replace(Verdict.of(reasons.HEALTHY, findings), uncovered=few(uncovered)), *verdicts]


class Debouncer:
    """Delays a new message on a condition that stays False, for checks that set `debounce`. One per cluster."""

    def __init__(self) -> None:
        self._debounces: dict[Condition, Debounce[Verdict]] = {}

    def apply(self, state: ClusterState, verdicts: list[Verdict]) -> list[Verdict]:
        by_condition = {verdict.condition: verdict for verdict in verdicts[1:]}
        for check in CHECKS:
            if check.debounce:
                new = by_condition[check.condition]
                debounce = self._debounces.setdefault(check.condition, Debounce(check.debounce, new))
                old = debounce.value
                is_reworded = old.status is new.status is Status.FALSE and old.message != new.message
                by_condition[check.condition] = debounce.offer(new, state.now, needs_confirming=is_reworded)
        return with_summary(state, list(by_condition.values()))
