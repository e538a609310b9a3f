"""PeersReachable: pods reach the head and each other, on the ports that Ray and training use."""

from collections.abc import Iterator

from rayvitals.checks.common import unobserved
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.network import endpoints, gcs, paths, planner, pod_setup, reasons
from rayvitals.checks.network.evidence import Dial, Evidence
from rayvitals.checks.network.sections import EDGES, SETUP
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import NOT_OBSERVED
from rayvitals.model.text import few
from rayvitals.model.timing import SETTLING
from rayvitals.objects.pods import Member


def judge(state: ClusterState) -> Iterator[Finding]:
    # A pod's own set-up first: where it is wrong, failing connections are the consequence.
    yield from pod_setup.findings(state)
    evidence = Evidence(state)
    yield from _connections(state, evidence)
    yield from endpoints.findings(state, endpoints.OF_CONNECTING)
    yield from _gaps(state)
    yield from evidence.deferred
    yield _all_is_well(state)


def _connections(state: ClusterState, evidence: Evidence) -> Iterator[Finding]:
    head = state.head
    failed = evidence.failed
    if head and gcs.is_down(state, evidence, head):
        yield gcs.not_listening(head)
        failed = [dial for dial in failed if not dial.edge.is_to_gcs]

    def is_inconclusive(dial: Dial) -> bool:
        # Where even the head's own pod gets a strange reply, the GCS may speak TLS that the spec does not show.
        speaks_otherwise = dial.edge.protocol == "grpc" and evidence.outcome_on_head == "wrong-reply"
        return dial.edge.outcome == "no-reply" or (dial.edge.outcome == "wrong-reply" and speaks_otherwise)

    unresponsive = sorted({dial.peer.name for dial in failed if is_inconclusive(dial)})
    failed = [dial for dial in failed if not is_inconclusive(dial)]
    yield from paths.findings(state, evidence, [dial for dial in failed if dial.edge.kind != "service"])
    if head:
        yield from gcs.through_service(state, evidence, head, failed)
    if unresponsive:
        yield Finding.of(
            reasons.NO_REPLY, f"Connections to {few(unresponsive)} are accepted, but get no proper reply", unresponsive
        )


def _gaps(state: ClusterState) -> Iterator[Finding]:
    head = state.head
    if head and head.ray.gcs_port is None:
        detail = f"{head.name}: the shell works out the GCS port, so it is not dialled"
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
        return tried_gcs and (not has_neighbour or any(not edge.is_to_gcs for edge in edges))

    unseen = [member for member in state.members.values() if not is_observed(member)]
    yield from unobserved.explain(state, unseen, "connections to the head and to a neighbour")


def _all_is_well(state: ClusterState) -> Finding:
    """The finding for a healthy network. It names the kinds of port that were not tested, so as not to overclaim."""
    untested: dict[str, set[str]] = {"worker": set(), "raylet": set()}
    for member, report in state.reporting:
        if member.ready and member.addresses and not state.is_in_grace(member, SETTLING):
            offered = planner.kinds_offered_by(member, report)
            if member.ray.worker_ports == ():  # they are ephemeral
                offered.add("worker")
            for kind in untested.keys() - offered:
                untested[kind].add(member.group)
    caveats = [f"{paths.PORT_CLASSES[kind]} in {few(groups)}" for kind, groups in untested.items() if groups]
    detail = f"{state.terms.pod.title()}s reach the head and each other"
    return Finding.of(reasons.REACHABLE, detail + (f". Not tested: {'; '.join(caveats)}" if caveats else ""))
