"""Explains why something was not observed. Every judge hands its unobserved pods here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rayvitals.checks.common import wording
from rayvitals.checks.common.state import REPORT_LIFETIME, ClusterState
from rayvitals.model import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import Reason
from rayvitals.model.text import few
from rayvitals.objects.pods import Member


def starting(members: Iterable[Member]) -> Iterator[Finding]:
    """The messages name no pod: the set changes by the second, and each change would be a status write."""
    kinds = {member.is_head for member in members}
    if True in kinds:
        yield Finding.of(reasons.HEAD_STARTING)
    if False in kinds:
        yield Finding.of(reasons.STARTING)


def explain(state: ClusterState, unseen: Iterable[Member], subject: str) -> Iterator[Finding]:
    """`subject` completes "The probe could not observe"."""
    young = []
    pods: dict[tuple[Reason, str], list[str]] = defaultdict(list)
    for member in unseen:
        if member.sidecar and state.age_of(member) < REPORT_LIFETIME:
            young.append(member)
        else:
            pods[_cause(state, member, subject)].append(member.name)
    for (reason, what), names in pods.items():
        yield Finding.of(reason, f"{few(names)}: {what}", names)
    yield from starting(young)


def _cause(state: ClusterState, member: Member, subject: str) -> tuple[Reason, str]:
    if member.sidecar is None:
        if member.skipped_because:
            return reasons.INJECTION_SKIPPED, f"no probe, because {member.skipped_because}"
        return reasons.NO_SIDECAR, "no probe"
    if state.report_of(member):
        return reasons.NOT_OBSERVED, f"the probe could not observe {subject}"
    if member.sidecar.ca != state.ca:
        return reasons.CA_REPLACED, "the probe trusts a certificate authority that has been replaced"
    return reasons.NO_REPORT, f"no report for over a minute{wording.policies(state, [member])}"
