"""Findings about the way to the head's GCS: what keeps a worker in `wait-gcs-ready`."""

from collections.abc import Iterator

from rayvitals.checks.common import wording
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.network import reasons
from rayvitals.checks.network.evidence import Dial, Evidence
from rayvitals.checks.network.sections import EDGES
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import NO_ENDPOINTS
from rayvitals.model.text import few
from rayvitals.objects.pods import Member


def is_down(state: ClusterState, evidence: Evidence, head: Member) -> bool:
    if not any(dial.edge.kind == "gcs" for dial in evidence.failed):
        return False
    if evidence.outcome_on_head:
        return evidence.outcome_on_head == "refused"
    outcomes = {edge.outcome for _, edges in state.observed(EDGES) for edge in edges if edge.kind == "gcs"}
    return outcomes == {"refused"} or not head.ray_running


def not_listening(head: Member) -> Finding:
    return Finding.of(
        reasons.GCS_NOT_LISTENING, f"Nothing listens on port {head.ray.gcs_port} of {head.name}", [head.name]
    )


def blocked(state: ClusterState, dials: list[Dial]) -> Finding:
    head, sources = dials[0].peer, [dial.source for dial in dials]
    who = few(map(wording.placed, sources))
    detail = f"{who} cannot connect to the GCS on port {head.ray.gcs_port} of {wording.placed(head)}"
    detail += wording.policies(state, sources, [head])
    return Finding.of(reasons.HEAD_UNREACHABLE, detail, [source.name for source in sources])


def through_service(state: ClusterState, evidence: Evidence, head: Member, failed: list[Dial]) -> Iterator[Finding]:
    """The Service is to blame only for pods that reach the GCS directly."""
    if not any(dial.edge.kind == "service" for dial in failed):
        return
    direct = {dial.source.id for dial in evidence.working if dial.edge.kind == "gcs"}
    sources = [dial.source for dial in failed if dial.edge.kind == "service" and dial.source.id in direct]
    if not sources:
        return
    service, port = state.services[0], head.ray.gcs_port
    names = [source.name for source in sources]
    if service.has_endpoints is False:
        yield Finding.of(NO_ENDPOINTS, f"The head Service {service.name} has no endpoints", [head.name])
    elif port not in service.ports:
        yield Finding.of(
            reasons.SERVICE_LACKS_PORT, f"The head Service {service.name} does not have the GCS port, {port}"
        )
    elif names == [head.name]:
        yield Finding.of(reasons.HAIRPIN_BLOCKED, f"{wording.placed(head)} cannot reach its own Service", names)
    else:
        who = few(map(wording.placed, sources))
        yield Finding.of(
            reasons.SERVICE_UNREACHABLE, f"{who} can reach the head, but not through {service.name}", names
        )
