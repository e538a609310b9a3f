"""Runs the judges, and applies the rules that all conditions share."""

import dataclasses
from collections.abc import Callable, Iterable

from rayvitals.checks import code, data, images, packages, probes, processes, scratch, spec
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.network import dns, peers
from rayvitals.model import reasons
from rayvitals.model.conditions import Condition, Severity, Status
from rayvitals.model.finding import Finding, Verdict
from rayvitals.model.text import few

# A judge yields what is wrong, what it could not see, and last what to say if there is neither.
Judge = Callable[[ClusterState], Iterable[Finding]]

JUDGES: dict[Condition, Judge] = {
    Condition.PROBES: probes.judge,
    Condition.DNS: dns.judge,
    Condition.PEERS: peers.judge,
    Condition.IMAGES: images.judge,
    Condition.PACKAGES: packages.judge,
    Condition.CODE: code.judge,
    Condition.SCRATCH: scratch.judge,
    Condition.DATA: data.judge,
    Condition.PROCESSES: processes.judge,
    Condition.SPEC: spec.judge,
}
NEEDS_NO_PROBE = {Condition.IMAGES}

# These keep a condition from becoming True, but do not unsettle one that is: autoscaling is quiet.
PASSING = (reasons.STARTING, reasons.CONFIRMING)


def judge_cluster(state: ClusterState) -> list[Verdict]:
    found = {condition: _findings(state, condition) for condition in JUDGES}
    is_pending = any(pod.started_at is None and not pod.terminating and not pod.dead for pod in state.pods)
    if is_pending or any(finding.reason == reasons.STARTING for findings in found.values() for finding in findings):
        caveat = Finding.of(reasons.REPORTING, f"{reasons.REPORTING.meaning}. {reasons.SOME_UNCHECKED}")
        found[Condition.PROBES] = [caveat if f.reason == reasons.REPORTING else f for f in found[Condition.PROBES]]
    verdicts = [_conclude(state, condition, findings) for condition, findings in found.items()]
    return [summary(verdicts), *verdicts]


def judge_condition(state: ClusterState, condition: Condition) -> Verdict:
    return _conclude(state, condition, _findings(state, condition))


def _findings(state: ClusterState, condition: Condition) -> list[Finding]:
    if condition is Condition.SPEC:  # it needs no pod, and may be why there is none
        return list(JUDGES[condition](state))
    if state.suspended:
        return [Finding.of(reasons.SUSPENDED)]
    if state.paused and condition not in NEEDS_NO_PROBE:
        from_the_api = JUDGES[condition](dataclasses.replace(state, reports={}))
        return [Finding.of(reasons.PROBES_PAUSED), *(f for f in from_the_api if f.severity.is_fault)]
    findings = list(dict.fromkeys(JUDGES[condition](state)))
    if state.head is None:
        return [Finding.of(reasons.NO_HEAD), *findings]
    if state.head.id not in state.members:
        return [Finding.of(reasons.HEAD_STARTING), *findings]
    return findings


def _is_silenced(state: ClusterState, finding: Finding) -> bool:
    return finding.severity.is_fault and finding.reason.name in state.policy.ignore


def _conclude(state: ClusterState, condition: Condition, findings: list[Finding]) -> Verdict:
    if state.previous.get(condition) is Status.TRUE:
        findings = [finding for finding in findings if finding.reason not in PASSING]
    if silenced := [finding.reason.name for finding in findings if _is_silenced(state, finding)]:
        rest = [f for f in findings if f.severity is not Severity.OK and not _is_silenced(state, f)]
        findings = [*rest, Finding.of(reasons.FINDINGS_IGNORED, f"rayvitals.io/ignore silences {few(silenced)}")]
    return Verdict.of(condition, findings)


def summary(verdicts: list[Verdict]) -> Verdict:
    findings = [finding for verdict in verdicts for finding in verdict.findings]
    concerns = [f for f in findings if f.severity is not Severity.OK or f.reason == reasons.FINDINGS_IGNORED]
    return Verdict.of(Condition.HEALTHY, [*concerns, Finding.of(reasons.ALL_PASSED)])
