"""PeersReachable: every pod reaches the head's GCS and its ring neighbours."""

from collections.abc import Iterator
from typing import NamedTuple

from rayvitals.judges import gaps
from rayvitals.model import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.report import Edge, Report
from rayvitals.model.state import ClusterState, Member
from rayvitals.model.text import few

# A reply needs the other process to get CPU time, which a busy Ray can deny it for a while.
NO_REPLY_PATIENCE = 30
# A probe's last report and its death can be this close together.
ALIVE_MARGIN = 2
# What a report says may have been seen this long before it was sent.
ROUND = 6


class Failure(NamedTuple):
    source: Member
    peer: Member
    edge: Edge


def judge(state: ClusterState) -> Iterator[Finding]:
    failures = []
    for failure in _failures(state):
        if excuses := list(_excuses(state, failure)):
            yield from excuses
        else:
            failures.append(failure)
    blocked = [failure for failure in failures if failure.edge.outcome != "no-reply"]
    yield from _gcs_findings(state, [failure for failure in blocked if failure.edge.is_gcs])
    yield from _peer_findings([failure for failure in blocked if not failure.edge.is_gcs])
    if mute := [failure for failure in failures if failure.edge.outcome == "no-reply"]:
        listeners = few(f"{'the GCS' if edge.is_gcs else 'the probe'} of {peer.name}" for _, peer, edge in mute)
        yield Finding.of(reasons.NO_REPLY, f"Connections get no reply from {listeners}", [f.peer.name for f in mute])
    yield from _gaps(state)
    yield Finding.of(reasons.REACHABLE)


def _failures(state: ClusterState) -> Iterator[Failure]:
    for source, report in state.reporting:
        for edge in report.edges or ():
            peer = state.members.get(edge.peer)
            if edge.outcome != "ok" and peer and _is_current(state, peer, edge):
                yield Failure(source, peer, edge)


def _is_current(state: ClusterState, peer: Member, edge: Edge) -> bool:
    if edge.address not in peer.addresses:
        return False
    if edge.is_gcs:
        return peer.is_head and edge.port == peer.ray.gcs_port
    heard = state.reports.get(peer.id)
    return heard is not None and heard.report.listener_port == edge.port


def _excuses(state: ClusterState, failure: Failure) -> Iterator[Finding]:
    source, peer, edge = failure
    if edge.is_gcs and edge.outcome == "refused" and gaps.is_ray_starting(state, peer):
        yield from gaps.starting([peer])
    elif young := [member for member in (source, peer) if state.age_of(member) < gaps.NETWORK_GRACE]:
        yield from gaps.starting(young)
    elif not _is_confirmed(state, failure):
        yield Finding.of(reasons.CONFIRMING)


def _is_confirmed(state: ClusterState, failure: Failure) -> bool:
    source, peer, edge = failure
    if edge.outcome == "no-reply":
        return edge.lasted >= NO_REPLY_PATIENCE
    if edge.outcome != "refused":
        return edge.outcome != "untried"
    # A firewall refuses, and so does a port whose process has died. Only a later report from the peer tells which.
    seen_at = state.reports[source.id].at
    if not edge.is_gcs:
        return state.reports[peer.id].at > seen_at - edge.lasted + ALIVE_MARGIN
    own = _own_gcs_edge(state, peer)
    if own is None or own.outcome != "ok":
        return edge.lasted > ALIVE_MARGIN  # the head may have come up since the round
    heard_at = state.reports[peer.id].at
    return heard_at > seen_at - edge.lasted + ROUND and heard_at - own.lasted < seen_at - ROUND


def _own_gcs_edge(state: ClusterState, head: Member) -> Edge | None:
    report = state.report_of(head)
    return next((edge for edge in report.edges or () if edge.is_gcs), None) if report else None


def _is_gcs_down(state: ClusterState, failures: list[Failure]) -> bool:
    head = failures[0].peer
    own = _own_gcs_edge(state, head)
    if own:
        return own.outcome == "refused"
    outcomes = {edge.outcome for _, report in state.reporting for edge in report.edges or () if edge.is_gcs}
    return outcomes == {"refused"} or not head.ray_running


def _placed(member: Member) -> str:
    return f"{member.name} (node {member.node})"


def _gcs_findings(state: ClusterState, failures: list[Failure]) -> Iterator[Finding]:
    if not failures:
        return
    head, port = failures[0].peer, failures[0].edge.port
    if _is_gcs_down(state, failures):
        yield Finding.of(reasons.GCS_NOT_LISTENING, f"Nothing listens on port {port} of {head.name}", [head.name])
    else:
        sources = [failure.source for failure in failures]
        detail = f"{few(map(_placed, sources))} cannot connect to the GCS on port {port} of {_placed(head)}"
        yield Finding.of(reasons.HEAD_UNREACHABLE, detail, [source.name for source in sources])


def _peer_findings(failures: list[Failure]) -> Iterator[Finding]:
    """Pairs have no direction here: the two ends report seconds apart, and the message must not change."""
    pairs = {tuple(sorted((source, peer), key=lambda member: member.name)) for source, peer, _ in failures}
    if not pairs:
        return
    in_every_pair = set.intersection(*map(set, pairs))
    if len(in_every_pair) == 1:
        culprit = in_every_pair.pop()
        detail = f"Connections fail between {_placed(culprit)} and several other pods"
        yield Finding.of(reasons.PEER_UNREACHABLE, detail, [culprit.name])
    else:
        links = few((" and ".join(map(_placed, pair)) for pair in pairs), separator="; ")
        culprits = [member.name for pair in pairs for member in pair]
        yield Finding.of(reasons.PEER_UNREACHABLE, f"Connections fail between {links}", culprits)


def _gaps(state: ClusterState) -> Iterator[Finding]:
    head = state.head
    if head and head.ray.gcs_port is None:
        detail = f"{head.name}: the shell works out the GCS port, so it is not dialled"
        yield Finding.of(reasons.NOT_OBSERVED, detail, [head.name])
        return
    # A pod learns of a new neighbour with its next plan, so only settled ones must have been dialled.
    settled = {member.id for member, _ in state.reporting if state.age_of(member) >= gaps.NETWORK_GRACE}

    def has_dialled(member: Member, report: Report | None) -> bool:
        edges = [edge for edge in (report.edges if report else None) or () if edge.outcome != "untried"]
        has_neighbour = len(settled) > (member.id in settled) or (not member.is_head and len(state.reporting) > 1)
        gcs = any(edge.is_gcs and head and edge.peer == head.id for edge in edges)
        return gcs and (not has_neighbour or any(not edge.is_gcs for edge in edges))

    unobserved = [member for member in state.members.values() if not has_dialled(member, state.report_of(member))]
    yield from gaps.explain(state, unobserved, "connections to the head and to a neighbour")
