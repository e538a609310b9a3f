"""Chooses the peers that each pod connects to. Each has only a few, so its cost does not grow with the cluster."""

import itertools
import operator
from collections.abc import Iterable

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.common.wording import group_by
from rayvitals.checks.network.exemptions import Exemptions
from rayvitals.checks.network.sections import EDGES, TO_GCS
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import Report

NEIGHBOURS = 4
FOLLOW_UPS = 4
MAX_FULL_MESH = 32  # `rayvitals check` has no time to rotate, so up to this size it tries every pair
# The most peers that a pod connects to, or is connected to by, in one turn: neighbours, and three kinds of follow-up.
MAX_PEERS = NEIGHBOURS + 3 * FOLLOW_UPS


def ring(members: Iterable[Member]) -> list[Member]:
    """Orders the pods round-robin by node, so that adjacent pods are on different nodes."""
    return [member for hand in itertools.zip_longest(*_by_node(members).values()) for member in hand if member]


def _by_node(members: Iterable[Member]) -> dict[str, list[Member]]:
    return group_by(sorted(members, key=lambda member: (member.node, member.id)), lambda member: member.node)


def offsets(size: int, turn: int) -> set[int]:
    """A pod's neighbours on the ring: distance 1, and one that rotates. Each is taken both ways, to test both."""
    far_distances = size // 2 - 1
    distances = [1, 2 + turn % far_distances] if far_distances > 0 else [1]
    return {sign * distance % size for distance in distances for sign in (1, -1)} - {0}


def _failing_peers(member: Member, report: Report, exemptions: Exemptions) -> dict[str, int]:
    """The few peers that have been failing for longest, each with its duration in seconds."""
    failing = [edge for edge in report[EDGES] or () if edge.outcome != "ok" and edge.kind not in TO_GCS]
    if failing and (exemptions.unusual or any(edge.peer == member.id for edge in failing)):
        failing = [edge for edge in failing if exemptions.excuse(member, edge) is None]  # or they fill every place
    longest = {edge.peer: edge.lasted for edge in sorted(failing, key=operator.attrgetter("lasted"))}
    return dict(sorted(longest.items(), key=lambda each: (-each[1], each[0]))[:FOLLOW_UPS])


class Mesh:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._exemptions = Exemptions(state)
        self._ring = ring(
            member for member in state.members.values() if member.addresses and not state.is_stale(member)
        )
        self._positions = {member.id: position for position, member in enumerate(self._ring)}
        self._node_mates = {
            member.id: mate.id
            for pods in _by_node(self._ring).values()
            for member, mate in itertools.pairwise([*pods, pods[0]])
        }
        failures = sorted(
            (-lasted, member.id, peer)
            for member, report in state.reporting
            for peer, lasted in _failing_peers(member, report, self._exemptions).items()
        )
        self._failing_sources: dict[str, list[str]] = {}
        for _, source, peer in failures:
            if len(self._failing_sources.setdefault(peer, [])) < FOLLOW_UPS:
                self._failing_sources[peer].append(source)

    def peers(self, member: Member, report: Report) -> list[Member]:
        # A failing edge stays until it heals, or rotation would clear the finding. A few for each peer will do.
        failing = [peer for peer in _failing_peers(member, report, self._exemptions) if self._has_a_place(member, peer)]
        ids = {
            member.id,
            *failing,
            *self._failing_sources.get(member.id, ()),  # shows whether the other direction fails too
            *(self._node_mates.get(peer, peer) for peer in failing),  # shows whether the whole node fails
        }
        ids.update(self._with_stand_ins(self._neighbours(member), report, besides=ids))
        members = self._state.members
        return [members[id_] for id_ in sorted(ids - {member.id}) if id_ in members and members[id_].addresses]

    def _has_a_place(self, member: Member, peer: str) -> bool:
        sources = self._failing_sources.get(peer, [])
        return member.id in sources or len(sources) < FOLLOW_UPS

    def _with_stand_ins(self, neighbours: list[str], report: Report, besides: set[str]) -> list[str]:
        """After a restart, a new neighbour's ports are unknown until it reports. The pod keeps an old one meanwhile."""
        unheard = {each for each in neighbours if each not in self._state.reports}
        if not unheard:
            return neighbours
        dialled = {edge.peer for edge in report[EDGES] or () if not edge.is_to_gcs and edge.peer in self._positions}
        known = [each for each in neighbours if each in dialled or each not in unheard]
        return [*known, *sorted(dialled.difference(known, besides))][: len(neighbours)]

    def _neighbours(self, member: Member) -> list[str]:
        position, size = self._positions.get(member.id), len(self._ring)
        if position is None:
            return []
        if self._state.is_one_look and size <= MAX_FULL_MESH:
            return list(self._positions)
        turn = int(self._state.now // self._state.refresh_interval)
        return [self._ring[(position + offset) % size].id for offset in offsets(size, turn)]
