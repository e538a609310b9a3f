"""The declared endpoints. DNSResolvable and PeersReachable each take the outcomes that are theirs."""

from collections.abc import Iterator, Mapping

from rayvitals.checks.common import grace, unobserved, wording
from rayvitals.checks.common.state import ClusterState
from rayvitals.model import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import Reason

Outcomes = Mapping[str, tuple[Reason, str]]

OF_RESOLVING: Outcomes = {
    "no-such-name": (reasons.ENDPOINT_NOT_FOUND, "{host} does not resolve"),
    "no-answer": (reasons.ENDPOINT_NOT_FOUND, "the resolver gives no answer for {host}"),
}
OF_CONNECTING: Outcomes = {
    "refused": (reasons.ENDPOINT_UNREACHABLE, "port {port} of {host} refuses connections"),
    "timeout": (reasons.ENDPOINT_UNREACHABLE, "port {port} of {host} does not answer"),
    "unreachable": (reasons.ENDPOINT_UNREACHABLE, "port {port} of {host} does not answer"),
    "link-local": (reasons.ENDPOINT_NOT_DIALLED, "{host} resolves to a link-local address"),
    **dict.fromkeys(OF_RESOLVING, (reasons.ENDPOINT_NOT_DIALLED, "{host} does not resolve")),
}


def findings(state: ClusterState, outcomes: Outcomes) -> Iterator[Finding]:
    if not state.policy.endpoints:
        return
    faults, unseen, settling = [], [], []
    for member, report in state.reporting:
        seen = {(each.host, each.port): each.outcome for each in report.endpoints or ()}
        for host, port in state.policy.endpoints:
            outcome = seen.get((host, port))
            if outcome is None:
                unseen.append(member)
            elif outcome in outcomes and state.age_of(member) < grace.NETWORK_GRACE:
                settling.append(member)
            elif outcome in outcomes:
                reason, template = outcomes[outcome]
                faults.append((member, (reason, template.format(host=host, port=port))))
    yield from wording.on_pods(faults)
    yield from unobserved.explain(state, unseen, "the declared endpoints")
    yield from unobserved.starting(settling)
