"""Sorts the connections that the probes tried into working, failed, not yet confirmed, and of no concern to Ray."""

import dataclasses
import itertools
import operator
from collections.abc import Iterable, Iterator
from functools import cached_property

from rayvitals.checks.common import unobserved
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.network import planner, reasons
from rayvitals.checks.network.exemptions import STEADY, Exemptions
from rayvitals.checks.network.sections import EDGES, Edge, Target
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import CONFIRMING
from rayvitals.model.timing import SETTLING, Confirmation
from rayvitals.objects.pods import Member

# After this, every probe that a fault affects has reported it, so the first finding names the right culprit.
SETTLED = Confirmation(8)
# A reply needs the other process to get CPU time, which a busy Ray can deny it for a while.
BAD_REPLY = {"no-reply": Confirmation(30), "wrong-reply": Confirmation(15)}
# What a report says may have been seen this long before it was sent.
ROUND = 6
SILENCE = 20  # two reports
DROPPED = ("timeout", "unreachable")
WAITS_FOR_GCS = "wait-gcs-ready"  # KubeRay's init container


@dataclasses.dataclass(slots=True)
class Connection:
    source: Member
    peer: Member
    edge: Edge
    pair: tuple[str, str]  # of their ids


class Connections:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self.failed: list[Connection] = []
        self.deferred: list[Finding] = []
        self.failing_pairs: set[tuple[str, str]] = set()  # pairs with an edge that is not ok, confirmed or not
        self.unchecked: set[str] = set()
        self.exemptions = Exemptions(state)
        self._own_gcs = next((edge for edge in state.facts_of(state.head, EDGES) or () if edge.kind == "gcs"), None)
        self._gcs_ports = [(to.kind, to.address, to.port, to.protocol) for to in planner.gcs_targets(state)]
        self._offered: dict[str, set[planner.Offer]] = {}
        self._young = {id_ for id_, member in state.members.items() if state.is_in_grace(member, SETTLING)}
        for source, peer, edges in self._by_pair(are_ok=False):
            self._sort(source, peer, edges)
        has_settled = any(SETTLED.is_met(self._seconds_failing(conn)) for conn in self.failed)
        if self.failed and not (has_settled or self._is_one_cut_link() or self._was_told()):
            self.failed, self.deferred = [], [*self.deferred, Finding.of(CONFIRMING)]

    def _sort(self, source: Member, peer: Member, edges: Iterable[Edge]) -> None:
        pair, offered = (source.id, peer.id), self._offers(peer)
        is_plain = source is not peer and self._plain.issuperset(pair)
        for edge in edges:
            is_certain = is_plain and edge.outcome in DROPPED
            if not is_certain and (excuse := self.exemptions.excuse(source, edge)) is not None:
                self.unchecked.update(filter(None, [excuse]))
            elif (edge.kind, edge.address, edge.port, edge.protocol) in offered:
                self.failing_pairs.add(pair)
                conn = Connection(source, peer, edge, pair)
                if is_certain:
                    self.failed.append(conn)
                elif (deferred := self._why_deferred(conn)) is not None:
                    self.deferred += deferred
                else:
                    self.failed.append(self._seen_past_proxy(conn))

    @cached_property
    def _plain(self) -> set[str]:
        """The pods between which a dropped connection has no excuse, and needs no confirming. There can be 80,000.

        It is a short cut through `Exemptions.excuse` and `_why_deferred`, and a test compares the two ways.
        """
        pods = (each for each in self._state.members.values() if each.ready)
        not_attached = {each.id for each in pods if not (each.sidecar and each.sidecar.is_attached)}
        return not_attached - self._young - self.exemptions.unusual

    @cached_property
    def working(self) -> list[Connection]:
        """Computed on demand: there are many, and they matter only when another connection has failed."""
        by_pair = self._by_pair(are_ok=True)
        return [
            Connection(source, peer, edge, (source.id, peer.id)) for source, peer, edges in by_pair for edge in edges
        ]

    @property
    def outcome_on_head(self) -> str | None:
        return self._own_gcs.outcome if self._own_gcs and self._own_gcs.outcome != "other" else None

    def _by_pair(self, *, are_ok: bool) -> Iterator[tuple[Member, Member, Iterable[Edge]]]:
        members = self._state.members
        for source, report in self._state.reporting:
            edges = [edge for edge in report[EDGES] or () if (edge.outcome == "ok") is are_ok]
            for peer_id, to_peer in itertools.groupby(edges, operator.attrgetter("peer")):
                if peer := members.get(peer_id):
                    yield source, peer, to_peer

    @cached_property
    def _answering(self) -> set[Target]:
        edges = (conn.edge for conn in self.working if STEADY.is_met(conn.edge.lasted))
        return {edge.target for edge in edges if edge.is_proxied is not None}

    def _seen_past_proxy(self, conn: Connection) -> Connection:
        """A proxy accepts, and is then silent, where the network drops. The port is not frozen if it answers others."""
        source, edge = conn.source, conn.edge
        if edge.outcome == "no-reply" and self.exemptions.is_proxied(source) and edge.target in self._answering:
            return dataclasses.replace(conn, edge=dataclasses.replace(edge, outcome="timeout"))
        return conn

    def _offers(self, peer: Member) -> set[planner.Offer]:
        """The addresses and ports that the peer has now. A failure to reach any other proves nothing."""
        if (offered := self._offered.get(peer.id)) is None:
            received = self._state.reports.get(peer.id)
            own = planner.ports_of(peer, received.report) if received and peer.addresses else []
            offered = self._offered[peer.id] = {*own, *(self._gcs_ports if peer is self._state.head else ())}
        return offered

    def _is_one_cut_link(self) -> bool:
        """Whether two pods have each lost the other, in a round in which they reached a third. No more is to come."""
        dropped = {conn.pair for conn in self.failed if conn.edge.outcome in DROPPED and not conn.edge.is_to_gcs}
        ends = {source for source, _ in dropped}
        is_mutual = len(ends) == 2 and dropped == set(itertools.permutations(ends))
        if not is_mutual or self.deferred or dropped != self.failing_pairs:
            return False
        nodes = {self._state.members[end].node for end in ends}
        # Another pair between the same nodes may have failed too, and not said so yet.
        others = [conn for conn in self.working if conn.pair not in dropped and conn.source is not conn.peer]
        if any({conn.source.node, conn.peer.node} == nodes for conn in others):
            return False
        return ends <= {conn.source.id for conn in others}

    def _was_told(self) -> bool:
        """So that a link that was told at once is not taken back when the fault proves wider."""
        return any(self._state.was_reported(reasons.PEER_UNREACHABLE, conn.source.name) for conn in self.failed)

    def _seconds_failing(self, conn: Connection) -> float:
        return self._state.now - self._state.reports[conn.source.id].at + conn.edge.lasted

    def _why_deferred(self, conn: Connection) -> Iterable[Finding] | None:
        source, peer, edge = conn.source, conn.peer, conn.edge
        if edge.outcome == "other":
            return unobserved.explain(self._state, [source], "every connection in terms that the controller knows")
        needs_ray = edge.kind == "service" or (edge.kind in ("gcs", "raylet") and edge.outcome != "timeout")
        if needs_ray and self._state.is_ray_starting(peer):
            return unobserved.starting([peer])
        if source.id in self._young or peer.id in self._young:
            return unobserved.starting(member for member in (source, peer) if member.id in self._young)
        if source is not peer and (waiting := [end for end in (source, peer) if self._awaits_proxy(end, conn)]):
            return unobserved.starting(waiting)
        return None if self._is_confirmed(conn) else [Finding.of(CONFIRMING)]

    def _awaits_proxy(self, member: Member, conn: Connection) -> bool:
        """A mesh's proxy may start only with the Ray container, which can be long after the probe."""
        if member.ready or not self.exemptions.is_proxied(member):
            return False
        if container := member.health.initialising:
            return not (container == WAITS_FOR_GCS and conn.edge.is_to_gcs)
        since = member.health.running_since
        return self._state.is_ray_starting(member) and (since is None or SETTLING.covers(self._state.now - since))

    def _is_confirmed(self, conn: Connection) -> bool:
        source, peer, edge = conn.source, conn.peer, conn.edge
        is_to_probe = not edge.is_to_gcs and edge.kind != "raylet"
        if is_to_probe and peer.sidecar and peer.sidecar.is_attached and not self._could_answer(conn):
            return False
        if edge.outcome in BAD_REPLY:
            return BAD_REPLY[edge.outcome].is_met(edge.lasted)
        if edge.outcome != "refused":
            return edge.outcome != "untried"
        # A firewall refuses, and so does a port whose process has died. Only a later report from the peer tells which.
        reports = self._state.reports
        source_at = reports[source.id].at
        if not edge.is_to_gcs:
            return reports[peer.id].at > source_at - edge.lasted + ROUND
        if self._own_gcs is None or self._own_gcs.outcome != "ok":
            return edge.lasted > 0  # the head may have come up since the round
        peer_at = reports[peer.id].at
        return peer_at > source_at - edge.lasted + ROUND and peer_at - self._own_gcs.lasted < source_at - ROUND

    def _could_answer(self, conn: Connection) -> bool:
        """Whether an attached probe has said since the failure began, and lately, that it has CPU to answer with."""
        theirs, source_at = self._state.reports[conn.peer.id], self._state.reports[conn.source.id].at
        return not theirs.report.is_starved and theirs.at > source_at - min(conn.edge.lasted - ROUND, SILENCE)
