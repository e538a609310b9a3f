"""Tells a failure that only the probe meets from one that Ray would meet too.

A cluster that is locked down opens just what Ray needs, and a probe also dials other ports, in other protocols.
"""

from functools import cached_property

from rayvitals.checks.common import wording
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.network import service_mesh
from rayvitals.checks.network.sections import EDGES, SETUP, Edge
from rayvitals.model.timing import SETTLING, Confirmation
from rayvitals.objects.pods import Member

FIRST_EPHEMERAL_PORT = 32768
# When a rule is lifted, some probes report that it works before others have stopped reporting that it fails.
STEADY = Confirmation(15)

# Each completes "Not covered: ". They name no pod, so that they are written once.
EPHEMERAL = "ephemeral ports, which are closed (Ray's own are pinned, but Ray Train, NCCL and Gloo need them)"
UNROUTED = {
    "raylet": "the raylet's ports, to which a proxy passes none of the probes' requests",
    "worker": "worker ports, to which a proxy passes none of the probes' requests",
}


class Exemptions:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._proxied: dict[str, bool] = {}
        self._policed: dict[object, bool] = {}

    def excuse(self, source: Member, edge: Edge) -> str | None:
        """None if a failed edge counts. Otherwise what goes unchecked, which is "" if Ray has no use for it at all."""
        peer = self._state.members.get(edge.peer)
        if peer is None or edge.outcome in ("ok", "large-lost", "other"):
            return None
        if peer is source:  # a pod dials its own ports only to show that they answer
            return None if edge.is_to_gcs else ""
        if edge.kind in ("ephemeral", "other-family"):
            return EPHEMERAL if self._has_pinned_ports(peer) and self._is_closed(source, peer, "ephemeral") else None
        if not (self.is_proxied(source) or self.is_proxied(peer)):
            return None
        if edge.kind == "gcs":  # a mesh knows the head by its Service, and that is what Ray dials
            own = self._state.facts_of(source, EDGES) or ()
            return "" if any(each.kind == "service" and each.outcome == "ok" for each in own) else None
        is_turned_away = edge.kind in UNROUTED and edge.outcome == "wrong-reply" and self._is_unlike_ray(peer, edge)
        return UNROUTED[edge.kind] if is_turned_away and self._is_closed(source, peer, edge.kind) else None

    @cached_property
    def unusual(self) -> set[str]:
        """The pods that can give a connection to another pod an excuse."""
        return {id_ for id_, pod in self._state.members.items() if self.is_proxied(pod) or self._has_pinned_ports(pod)}

    def is_proxied(self, member: Member) -> bool:
        if member.id not in self._proxied:
            self._proxied[member.id] = service_mesh.is_behind_proxy(member, self._state.report_of(member))
        return self._proxied[member.id]

    def _has_pinned_ports(self, peer: Member) -> bool:
        setup = self._state.facts_of(peer, SETUP)
        seen = [port for port in (setup.raylet_ports if setup else ()) if port < FIRST_EPHEMERAL_PORT]
        return len({*peer.ray.raylet_ports, *seen}) >= 2 and peer.ray.worker_ports != ()

    def _is_unlike_ray(self, peer: Member, edge: Edge) -> bool:
        """Whether a proxy that reads requests could pass Ray's and refuse this one."""
        host = service_mesh.host_of(peer, self._state.report_of(peer), self._state.namespace)
        return edge.protocol.endswith("echo") or (bool(edge.is_proxied) and host is None)

    def _is_closed(self, source: Member, peer: Member, kind: str) -> bool:
        """Whether such ports are closed by design. They are not if they work between pods that are set up alike."""
        # A firewall between nodes does not stand between the pods of one.
        places = (True,) if source.node != peer.node else (True, False)
        groups = {pair for is_across in places for pair in self._open.get((kind, is_across), ())}
        return not groups or ((source.group, peer.group) not in groups and self._is_restricted(source, peer))

    def _is_restricted(self, source: Member, peer: Member) -> bool:
        key = source.labels, peer.labels
        if key not in self._policed:
            self._policed[key] = bool(wording.policies(self._state, [source], [peer]))
        return self._policed[key] or self.is_proxied(source) or self.is_proxied(peer)

    @cached_property
    def _open(self) -> dict[tuple[str, bool], set[tuple[str, str]]]:
        """The pairs of groups between which a kind of port works, by kind and by whether it does so across nodes."""
        state = self._state
        # A policy takes a moment to reach a new pod.
        settled = {id_: member for id_, member in state.members.items() if not state.is_in_grace(member, SETTLING)}
        found: dict[tuple[str, bool], set[tuple[str, str]]] = {}
        for source, edges in state.observed(EDGES):
            for edge in edges if source.id in settled else ():
                peer = settled.get(edge.peer)
                is_steady = state.is_one_look or STEADY.is_met(edge.lasted)
                # An older probe's "ok" may be the proxy's own.
                is_proven = edge.is_proxied is not None or edge.protocol.endswith("echo")
                if peer and peer is not source and edge.outcome == "ok" and is_steady and is_proven:
                    found.setdefault((edge.kind, source.node != peer.node), set()).add((source.group, peer.group))
        return found
