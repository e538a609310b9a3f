"""PeersReachable: pods reach the head and each other, on the ports that Ray and training use."""

from collections.abc import Iterator

from rayvitals.checks.common import coverage, unobserved, wording
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.network import endpoints, paths, planner, pod_setup, reasons
from rayvitals.checks.network.connections import BAD_REPLY, Connection, Connections
from rayvitals.checks.network.sections import EDGES, SETUP
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import NO_ENDPOINTS, NOT_OBSERVED
from rayvitals.model.text import few
from rayvitals.model.timing import SETTLING
from rayvitals.objects.pods import Member


def judge(state: ClusterState) -> Iterator[Finding]:
    # A pod's own set-up first: where it is wrong, failing connections are the consequence.
    yield from pod_setup.findings(state)
    connections = Connections(state)
    yield from _connection_findings(state, connections)
    yield from endpoints.findings(state, endpoints.OF_CONNECTING)
    yield from _gaps(state)
    yield from connections.deferred
    yield from map(coverage.gap, _unchecked(state, connections))
    yield _all_is_well(state)


def _connection_findings(state: ClusterState, connections: Connections) -> Iterator[Finding]:
    head = state.head
    failed = connections.failed
    if head and _is_gcs_down(state, connections, head):
        detail = f"Nothing listens on port {head.ray.gcs_port} of {head.name}"
        yield Finding.of(reasons.GCS_NOT_LISTENING, detail, [head.name])
        failed = [conn for conn in failed if not conn.edge.is_to_gcs]

    def is_inconclusive(conn: Connection) -> bool:
        # Where even the head's own pod gets a strange reply, the GCS may speak TLS that the spec does not show.
        speaks_otherwise = conn.edge.protocol == "grpc" and connections.outcome_on_head == "wrong-reply"
        return conn.edge.outcome == "no-reply" or (conn.edge.outcome == "wrong-reply" and speaks_otherwise)

    unresponsive = sorted(
        {conn.peer.name for conn in failed if conn.edge.outcome in BAD_REPLY and is_inconclusive(conn)}
    )
    failed = [conn for conn in failed if not is_inconclusive(conn)] if unresponsive else failed
    yield from paths.findings(state, connections, [conn for conn in failed if conn.edge.kind != "service"])
    if head:
        yield from _service_findings(state, connections, head, failed)
    if unresponsive:
        yield Finding.of(
            reasons.NO_REPLY, f"Connections to {few(unresponsive)} are accepted, but get no proper reply", unresponsive
        )


def _is_gcs_down(state: ClusterState, connections: Connections, head: Member) -> bool:
    if not any(conn.edge.kind == "gcs" for conn in connections.failed):
        return False
    if connections.outcome_on_head:
        return connections.outcome_on_head == "refused"
    outcomes = {edge.outcome for _, edges in state.observed(EDGES) for edge in edges if edge.kind == "gcs"}
    return outcomes - {"other"} == {"refused"} or not head.ray_running


def _service_findings(
    state: ClusterState, connections: Connections, head: Member, failed: list[Connection]
) -> Iterator[Finding]:
    """Findings about the head Service. It is to blame only for pods that do reach the GCS directly."""
    if not any(conn.edge.kind == "service" for conn in failed):
        return
    direct = {conn.source.id for conn in connections.working if conn.edge.kind == "gcs"}
    sources = [conn.source for conn in failed if conn.edge.kind == "service" and conn.source.id in direct]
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
        yield Finding.of(reasons.HAIRPIN_BLOCKED, f"{wording.name_with_node(head)} cannot reach its own Service", names)
    else:
        who = few(map(wording.name_with_node, sources))
        yield Finding.of(
            reasons.SERVICE_UNREACHABLE, f"{who} can reach the head, but not through {service.name}", names
        )


def _gaps(state: ClusterState) -> Iterator[Finding]:
    head = state.head
    if head and head.ray.gcs_port is None:
        why = "the shell works out the GCS port" if state.on_kubernetes else "the GCS port is not known"
        detail = f"{head.name}: {why}, so it is not dialled"
        yield Finding.of(NOT_OBSERVED, detail, [head.name])
        return
    # A pod learns of a new neighbour with its next plan, so only settled ones must have been dialled.
    settled = {member.id for member, _ in state.reporting if not state.is_in_grace(member, SETTLING)}

    def is_observed(member: Member) -> bool:
        report = state.report_of(member)
        if report is None or report[SETUP] is None:
            return False
        edges = [edge for edge in report[EDGES] or () if edge.outcome != "untried"]
        has_neighbour = len(settled) > (member.id in settled) or (not member.is_head and len(state.reporting) > 1)
        tried_gcs = any(edge.kind == "gcs" and head and edge.peer == head.id for edge in edges)
        return tried_gcs and (not has_neighbour or any(not edge.is_to_gcs and edge.peer != member.id for edge in edges))

    unseen = [member for member in state.members.values() if not is_observed(member)]
    yield from unobserved.explain(state, unseen, "connections to the head and to a neighbour")


def _unchecked(state: ClusterState, connections: Connections) -> Iterator[str]:
    yield from sorted(connections.unchecked)
    older = (member for member, setup in state.observed(SETUP) if not setup.answers_grpc)
    if any(map(connections.exemptions.is_proxied, older)):
        yield "whether Ray answers behind the mesh's proxy, which older probes cannot tell (new pods get newer ones)"
    if proxied := endpoints.silent(state, only_proxied=True):
        yield f"whether anything is behind the proxy that accepts connections to {few(proxied)}"


def _all_is_well(state: ClusterState) -> Finding:
    """The finding for a healthy network. It names the kinds of port that were not tested, so as not to overclaim."""
    untested: dict[str, set[str]] = {"worker": set(), "raylet": set()}
    for member, report in state.reporting:
        if member.ready and member.addresses and not state.is_in_grace(member, SETTLING):
            offered = {kind for kind, *_ in planner.ports_of(member, report)}
            if member.ray.worker_ports == ():  # they are ephemeral
                offered.add("worker")
            for kind in untested.keys() - offered:
                untested[kind].add(member.group)
    caveats = [f"{paths.PORT_CLASSES[kind]} in {few(groups)}" for kind, groups in untested.items() if groups]
    detail = f"{state.terms.pod.title()}s reach the head and each other"
    if silent := endpoints.silent(state):
        detail += f". Connections to {few(silent)} are accepted, though no greeting shows by what"
    return Finding.of(reasons.REACHABLE, detail + (f". Not tested: {'; '.join(caveats)}" if caveats else ""))
