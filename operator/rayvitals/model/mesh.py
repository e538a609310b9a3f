"""Who probes whom. Each pod dials the head and a few ring neighbours, so its cost does not grow with the cluster."""

import itertools
from collections import defaultdict
from collections.abc import Iterable

from rayvitals.model.report import Plan, Report, Target
from rayvitals.model.state import ClusterState, Member

ROTATING_NEIGHBOURS = 2
ROTATION_SECONDS = 30
MAX_FAILING_KEPT = 4


def ring(members: Iterable[Member]) -> list[Member]:
    """Deals the pods out node by node, so that next-door neighbours are on different nodes."""
    by_node = defaultdict(list)
    for member in sorted(members, key=lambda member: (member.node, member.id)):
        by_node[member.node].append(member)
    return [member for hand in itertools.zip_longest(*by_node.values()) for member in hand if member]


def offsets(size: int, now: float) -> list[int]:
    """The next pod always; the others in turn, until every pair has been tried."""
    others = size - 2
    turn = int(now // ROTATION_SECONDS) * ROTATING_NEIGHBOURS
    rotating = {2 + (turn + step) % others for step in range(min(ROTATING_NEIGHBOURS, others))}
    return [1, *sorted(rotating)] if size > 1 else []


class Planner:
    """Built once for each state, then asked once for each report."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._ring = ring(member for member, _ in state.reporting if member.addresses)
        self._positions = {member.id: position for position, member in enumerate(self._ring)}

    def plan(self, member: Member, report: Report) -> Plan:
        state = self._state
        if state.paused:
            return Plan(paused=True)
        head_name = state.head_name_for(member)
        return Plan(
            names=(head_name,) if head_name else (),
            targets=(*self._gcs(), *self._peers(member, report)),
            temp_dir=member.ray.temp_dir or (state.head and state.head.ray.temp_dir) or Plan().temp_dir,
            scratch_paths=state.policy.scratch_paths,
            inventory_digest=report.inventory.digest if report.inventory else None,
        )

    def _gcs(self) -> list[Target]:
        head = self._state.head
        if not (head and head.addresses and head.ray.gcs_port):
            return []
        # A plain-text greeting to a TLS port would put an error in the GCS's log every round.
        protocol = "tcp" if head.ray.uses_tls else "grpc"
        return [Target(peer=head.id, address=head.addresses[0], port=head.ray.gcs_port, protocol=protocol)]

    def _peers(self, member: Member, report: Report) -> list[Target]:
        # A failing edge stays until it heals, or rotation would clear the finding.
        failing = [edge for edge in report.edges or () if edge.outcome != "ok" and not edge.is_gcs]
        failing.sort(key=lambda edge: (-edge.lasted, edge.peer))
        ports = {edge.peer: edge.port for edge in failing[:MAX_FAILING_KEPT]}
        targets = []
        for peer_id in sorted({*ports, *self._neighbours(member)}):
            peer = self._state.members.get(peer_id)
            if peer and peer.addresses:
                heard = self._state.report_of(peer)
                port = heard.listener_port if heard else ports[peer_id]
                targets.append(Target(peer=peer_id, address=peer.addresses[0], port=port, protocol="echo"))
        return targets

    def _neighbours(self, member: Member) -> list[str]:
        position, size = self._positions.get(member.id), len(self._ring)
        if position is None:
            return []
        return [self._ring[(position + offset) % size].id for offset in offsets(size, self._state.now)]
