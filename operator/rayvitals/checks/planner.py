"""What each probe is to do next."""

from rayvitals.checks.code import versions
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.data.planner import DataPlanner
from rayvitals.checks.network.mesh import Mesh
from rayvitals.model.addresses import is_loopback
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import DEFAULT_TEMP_DIR, Plan, Report
from rayvitals.protocol.sections.network import PortKind, Protocol, Target

# In a narrower range, the two ports that the probe borrows could be the ones that Ray runs out of.
MIN_WORKER_PORTS = 50
CANDIDATES = 16

Offer = tuple[PortKind, str, int, Protocol]  # with an address and a port


def worker_ports_to_listen_on(member: Member) -> tuple[tuple[int, ...], ...]:
    """One at each end of the worker range, since firewall rules often cover only its start."""
    ports = member.ray.worker_ports or ()
    if len(ports) < MIN_WORKER_PORTS:
        return ()
    return tuple(ports[:CANDIDATES]), tuple(ports[: -CANDIDATES - 1 : -1])


def ray_address(member: Member, report: Report | None) -> str:
    """Of a dual-stack pod's addresses, the one that Ray uses. A report can choose among them, but not add one."""
    advertised = report.wiring.advertised if report and report.wiring else None
    return advertised if advertised and advertised in member.addresses else member.addresses[0]


def _grpc(member: Member) -> Protocol:
    # A plain-text greeting to a TLS port would put an error in Ray's log every round.
    return "tcp" if member.ray.uses_tls else "grpc"


def ports_of(peer: Member, report: Report) -> list[Offer]:
    address = ray_address(peer, report)
    raylet_ports = report.wiring.raylet_ports if report.wiring else ()
    return [
        ("ephemeral", address, report.listener_port, "full-echo"),
        *(("worker", address, port, "echo") for port in report.worker_ports if port in (peer.ray.worker_ports or ())),
        *(("raylet", address, port, _grpc(peer)) for port in raylet_ports or _fixed_raylet_ports(peer)),
        *(("other-family", other, report.listener_port, "echo") for other in peer.addresses[:2] if other != address),
    ]


def offered_by(peer: Member, report: Report) -> list[Target]:
    """The ports of a pod that may be dialled: its probe's and its raylet's, and so never a job's."""
    return [Target(peer.id, *offer) for offer in ports_of(peer, report)]


def kinds_offered_by(peer: Member, report: Report) -> set[str]:
    return {kind for kind, *_ in ports_of(peer, report)}


def _fixed_raylet_ports(peer: Member) -> tuple[int, ...]:
    """For the image view, which cannot see the raylet."""
    return peer.ray.raylet_ports if peer.ready and not (peer.sidecar and peer.sidecar.live) else ()


def gcs_targets(state: ClusterState) -> list[Target]:
    head = state.head
    if not (head and head.addresses and head.ray.gcs_port):
        return []
    addresses: list[tuple[PortKind, str]] = [("gcs", ray_address(head, state.report_of(head)))]
    addresses += [("service", service.addresses[0]) for service in state.services[:1] if service.addresses]
    return [Target(head.id, kind, address, head.ray.gcs_port, _grpc(head)) for kind, address in addresses]


def needs_own_hostname(member: Member) -> bool:
    """A pod whose own address is loopback has no other for its name to resolve to."""
    return not any(map(is_loopback, member.addresses))


class Planner:
    """Built once for each state, then asked once for each report."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._mesh = Mesh(state)
        self._data = DataPlanner(state)
        self._code_questions = versions.questions(state)
        self._gcs = gcs_targets(state)

    def plan(self, member: Member, report: Report, now: float) -> Plan:
        state = self._state
        if state.paused:
            return Plan(time=now, paused=True)
        head_name = state.head_name_for(member)
        peers = [target for peer in self._mesh.peers(member, report) for target in self._targets(peer, report)]
        minimum = state.policy.scratch_min_free
        limits = sorted(member.storage_limits, key=lambda limit: -limit.size)
        return Plan(
            time=now,
            names=(head_name,) if head_name else (),
            check_hostname=bool(member.addresses) and needs_own_hostname(member),
            targets=(*self._gcs, *(peers or self._from_before_the_restart(member, report))),
            borrow=worker_ports_to_listen_on(member),
            endpoints=state.policy.endpoints,
            temp_dir=member.ray.temp_dir or (state.head and state.head.ray.temp_dir) or DEFAULT_TEMP_DIR,
            scratch_paths=state.policy.scratch_paths,
            spill_dirs=member.ray.spill_dirs or (state.head.ray.spill_dirs[:1] if state.head else ()),
            store_dir=member.ray.store_dir,
            counted={mount: limit.size for limit in limits for mount in limit.mounts},
            min_free=(minimum.size, minimum.share) if minimum else (0, 0.0),
            code_paths=state.policy.code_paths,
            code_questions=self.code_questions(member),
            data=self._data.plan(member, report, now),
            inventory_digest=report.inventory.digest if report.inventory else None,
        )

    def code_questions(self, member: Member) -> dict[str, tuple[int, ...]]:
        return self._code_questions.get(member.id, {})

    def _from_before_the_restart(self, member: Member, own_report: Report) -> list[Target]:
        """A new controller has no mesh yet. A pod left with no neighbour would turn the condition Unknown."""
        members, heard = self._state.members, self._state.reports
        working = (edge for edge in own_report.edges or () if edge.outcome == "ok" and not edge.is_to_gcs)
        return [
            edge.target
            for edge in working
            if edge.peer in members and edge.address in members[edge.peer].addresses
            if member.id not in heard or edge.peer not in heard
        ]

    def _targets(self, peer: Member, own_report: Report) -> list[Target]:
        if heard := self._state.report_of(peer):
            return offered_by(peer, heard)
        # A silent peer may be cut off. But a port that refuses has been given up, and a job may take it next.
        # And a frozen probe's backlog would fill, and then look like a firewall.
        return [
            edge.target
            for edge in own_report.edges or ()
            if edge.peer == peer.id and edge.address in peer.addresses and not edge.is_to_gcs
            if edge.outcome not in ("ok", "refused", "wrong-reply", "no-reply")
        ]
