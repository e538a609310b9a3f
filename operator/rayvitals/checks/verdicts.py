"""Runs the judges, and applies the rules that all conditions share."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator

from rayvitals.checks.common import coverage, unobserved
from rayvitals.checks.common.check import Check, OnError, reraise
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.registry import CHECKS
from rayvitals.model import reasons
from rayvitals.model.conditions import KUBERNETES, Condition, Severity, Status, Terms
from rayvitals.model.finding import Finding, Verdict
from rayvitals.model.text import few
from rayvitals.model.timing import DEAD_POD_RETENTION, Debounce

_MEASURED = {check.condition for check in CHECKS if any(section.may_wait for section in check.sections)}


def judge_cluster(state: ClusterState, on_error: OnError = reraise) -> list[Verdict]:
    """Returns a verdict for each condition, with Healthy first."""
    found: dict[Condition, list[Finding]] = {}
    for check in CHECKS:
        if (state.on_kubernetes or check.needs == "probes") and check.applies(state):
            try:
                found[check.condition] = _findings(check.scope(state), check)
            except Exception as error:
                on_error(check.condition, error)
                found[check.condition] = [internal_error(check.condition, error)]
            else:
                if check.condition in state.internal_errors:
                    found[check.condition].insert(0, state.internal_errors[check.condition])
    is_starting = any(pod.started_at is None and pod.is_active for pod in state.pods) or any(
        finding.reason is reasons.STARTING for findings in found.values() for finding in findings
    )
    if is_starting:
        caveat = Finding.of(reasons.REPORTING, f"{reasons.REPORTING.meaning}. {reasons.SOME_UNCHECKED}")
        found[reasons.PROBES] = [caveat if f.reason is reasons.REPORTING else f for f in found[reasons.PROBES]]
    verdicts = [_conclude(state, condition, findings, is_starting=is_starting) for condition, findings in found.items()]
    return with_summary(state, verdicts)


def errors_in_teardown(state: ClusterState) -> Iterator[tuple[Condition, Finding]]:
    """The errors in the last reports of a cluster's pods, which may have come after the cluster was deleted."""
    for check in CHECKS:
        for finding in check.in_teardown(state) if check.in_teardown and not state.paused else ():
            if finding.severity is Severity.ERROR and not _is_silenced(finding, state.policy.ignore):
                yield check.condition, finding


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
    return _has_work(findings) or _has_work(check.judge(state))


def _has_work(findings: Iterable[Finding]) -> bool:
    return any(finding.reason is not reasons.NOT_CONFIGURED for finding in findings)


def _is_silenced(finding: Finding, ignore: Collection[str]) -> bool:
    return finding.severity.is_fault and finding.reason.name in ignore


def with_ignored_silenced(findings: list[Finding], ignore: Collection[str], terms: Terms = KUBERNETES) -> list[Finding]:
    if silenced := [finding.reason.name for finding in findings if _is_silenced(finding, ignore)]:
        rest = [each for each in findings if each.severity is not Severity.OK and not _is_silenced(each, ignore)]
        return [*rest, Finding.of(reasons.FINDINGS_IGNORED, f"{terms.option}ignore silences {few(silenced)}")]
    return findings


def is_concern(finding: Finding) -> bool:
    """Whether Healthy repeats it."""
    is_notable = finding.severity is not Severity.OK or finding.reason is reasons.FINDINGS_IGNORED
    return is_notable and finding.reason not in reasons.OUT_OF_REACH


def is_calm(state: ClusterState, verdicts: Iterable[Verdict]) -> bool:
    """Whether no verdict would gain from fresher measurements. A silent pod is no reason to burden the others."""
    measured = [verdict for verdict in verdicts if verdict.condition in _MEASURED]
    concerns = {each.reason for verdict in measured for each in verdict.findings if is_concern(each)}
    is_held = any(words in verdict.uncovered for verdict in measured for words in reasons.HELD.values())
    return concerns <= {reasons.NO_REPORT} and not is_held and not any(check.is_borderline(state) for check in CHECKS)


def _without_transient(state: ClusterState, condition: Condition, findings: list[Finding]) -> list[Finding]:
    was_true = state.previous.get(condition) is Status.TRUE
    return [finding for finding in findings if not (was_true and finding.reason in reasons.TRANSIENT)]


def _with_dead_pods(state: ClusterState, condition: Condition, findings: list[Finding]) -> list[Finding]:
    """Dates the findings about pods that have died, and adds those that a controller before this one found."""
    died_at = {dead.member.name: dead.at for dead in state.dead_pods}
    alive = {pod.name for pod in state.pods if pod.is_active} if died_at else set()

    def dated(finding: Finding) -> Finding:
        if not finding.culprits or any(name in alive or name not in died_at for name in finding.culprits):
            return finding
        expires = max(died_at[name] for name in finding.culprits) + DEAD_POD_RETENTION.seconds
        return finding.model_copy(update={"expires": expires})

    told = {finding.detail for finding in findings}
    remembered = (each for each in state.remembered.get(condition, ()) if each.detail not in told)
    return [*map(dated, findings), *(each for each in remembered if state.now < (each.expires or 0))]


def _conclude(state: ClusterState, condition: Condition, findings: list[Finding], *, is_starting: bool) -> Verdict:
    gaps = [finding.detail for finding in findings if finding.reason is coverage.GAP]
    findings = [finding for finding in findings if finding.reason is not coverage.GAP]
    # Every condition says so for as long as any does, so that a new worker costs two writes.
    has_pods = condition not in (reasons.SPEC, reasons.PROBES) and _has_work(findings)
    held = {finding.reason for finding in findings if finding.reason is reasons.CONFIRMING}
    held |= {reasons.STARTING} if is_starting and has_pods else set()
    findings = _without_transient(state, condition, _with_dead_pods(state, condition, findings))
    findings = with_ignored_silenced(findings, state.policy.ignore, state.terms)
    if not state.on_kubernetes:
        findings = [each.with_fix(each.own_fix or each.reason.standalone_remedy) for each in findings]
    elif state.by_exec:
        findings = [each.with_fix(each.own_fix or each.reason.exec_remedy) for each in findings]
    return Verdict.of(
        condition, findings, [*(words for reason, words in reasons.HELD.items() if reason in held), *gaps]
    )


def with_summary(state: ClusterState, verdicts: list[Verdict]) -> list[Verdict]:
    concerns = [finding for verdict in verdicts for finding in verdict.findings if is_concern(finding)]
    findings = [*_without_transient(state, reasons.HEALTHY, concerns), Finding.of(reasons.ALL_PASSED)]
    return [Verdict.of(reasons.HEALTHY, findings, coverage.gaps(state, verdicts)), *verdicts]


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
