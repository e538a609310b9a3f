"""Parses a RayCluster's conditions back into verdicts. They are the only source, so a user needs only `get`."""

import dataclasses
import re
from collections.abc import Mapping
from typing import NamedTuple

from rayvitals.checks.registry import CONDITIONS, REASONS
from rayvitals.cli import report
from rayvitals.model import names, reasons, text
from rayvitals.model.base import Json
from rayvitals.model.conditions import Condition, Reason, Severity, Status
from rayvitals.model.finding import Finding, Verdict
from rayvitals.objects import clusters, stamp

MAX_MESSAGE = 2000
POD_PREFIX = 50  # KubeRay truncates the part of a pod's name before its role to this length
_KNOWN = {reason.name: reason for reason in REASONS}


class Diagnosis(NamedTuple):
    namespace: str
    name: str
    verdicts: list[Verdict]
    is_current: bool = True  # judged under the present spec and annotations
    has_opted_out: bool = False
    is_scaling_up: bool = False  # some of the workers that it wants have not been checked
    is_suspended: bool = False
    is_deleting: bool = False  # so its conditions are no longer updated
    since: str = ""  # Healthy's last transition

    @property
    def severity(self) -> Severity:
        """Unknown if the conditions are out of date, unless they show an error: an old pass says nothing now."""
        found = report.severity(self.verdicts)
        return found if (self.is_current or found is Severity.ERROR) and not self.is_deleting else Severity.UNKNOWN


def diagnosis(resource: Json, owners_annotations: Mapping[str, str] | None) -> Diagnosis:
    """`owners_annotations` is None if they cannot be read."""
    cluster = clusters.ray_cluster(resource)
    stored = {each["type"]: each for each in cluster.conditions}
    _, own, owners = stamp.split(stored.get(reasons.SPEC.type, {}).get("message", ""))
    is_current = (
        all(each.get("observedGeneration") == cluster.generation for each in stored.values())
        and own == stamp.digest(cluster.annotations)
        and (owners_annotations is None or owners == stamp.digest(owners_annotations))
    )
    healthy, status = stored.get(reasons.HEALTHY.type, {}), resource.get("status", {})
    inject = {**cluster.annotations, **(owners_annotations or {})}.get(names.INJECT, "")
    verdicts = [_verdict(each, stored[each.type], healthy, cluster.name) for each in CONDITIONS if each.type in stored]
    return Diagnosis(
        cluster.namespace,
        cluster.name,
        [_with_hidden_finding(verdict, verdicts[0]) for verdict in verdicts],
        is_current,
        has_opted_out=inject.strip().lower() == "false",
        is_scaling_up=reasons.SOME_UNCHECKED in stored.get(reasons.PROBES.type, {}).get("message", "")
        or status.get("availableWorkerReplicas", 0) < status.get("desiredWorkerReplicas", 0),
        is_suspended=cluster.suspended,
        is_deleting=cluster.deleting,
        since=healthy.get("lastTransitionTime", ""),
    )


def _with_hidden_finding(verdict: Verdict, healthy: Verdict) -> Verdict:
    """A condition that is out of reach for one pod only names a warning about another, which Healthy has in full."""
    if verdict.worst.reason in reasons.OUT_OF_REACH and healthy.worst.reason.name in verdict.also.split(", "):
        return dataclasses.replace(verdict, findings=(*verdict.findings, healthy.worst))
    return verdict


def _reason(condition: Condition, name: str, healthy: Json) -> Reason:
    """Looks up a reason. An unknown one, from a newer operator, is a warning if Healthy carries it too."""
    is_on_healthy = condition is not reasons.HEALTHY and healthy.get("reason") == name
    severity = Severity.WARNING if is_on_healthy else Severity.OK
    return _KNOWN.get(name) or Reason(name, severity)


def _verdict(condition: Condition, stored: Json, healthy: Json, cluster_name: str) -> Verdict:
    reason = _reason(condition, text.one_line(stored["reason"], 100), healthy)
    if_true = Severity.WARNING if reason.severity.is_fault else Severity.OK
    severity = {Status.FALSE: Severity.ERROR, Status.TRUE: if_true}.get(stored["status"], Severity.UNKNOWN)
    message = text.one_line(stamp.split(stored.get("message", ""))[0], MAX_MESSAGE)
    message, _, uncovered = message.partition(" Not covered: ")
    message, _, also = message.partition(" Also: ")
    detail, fix = message.removesuffix("."), ""
    if reason.remedy and detail.endswith(f". {reason.remedy}"):
        detail = detail.removesuffix(f". {reason.remedy}")
    elif reason in reasons.SPEC.reasons and severity.is_fault and ". " in detail:
        detail, _, fix = detail.rpartition(". ")
    pods = re.findall(
        rf"(?<![\w-]){re.escape(cluster_name[:POD_PREFIX])}[\w.-]*?-(?:head|worker)-[a-z0-9]{{5}}\b", detail
    )
    finding = Finding(reason=reason, severity=severity, detail=detail, culprits=tuple(sorted(set(pods))), own_fix=fix)
    return Verdict(condition, (finding,), also.removesuffix("."), uncovered.removesuffix("."))
