"""DNSResolvable and PeersReachable. They share the probe's network check."""

from collections.abc import Iterator

from rayvitals.checks.common.check import Check, MetricSpec, MetricValue
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.network import dns, matrix, peers, planner, reasons
from rayvitals.checks.network.sections import EDGES, ENDPOINTS, HOSTNAME, LOOKUPS, SETUP
from rayvitals.model.timing import Confirmation
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import Report

DNS_LATENCY = MetricSpec("dns_latency_seconds", "The slowest look-up of the head's name, in the last round.", max)
PEER_LATENCY = MetricSpec("peer_latency_seconds", "The slowest TCP handshake with a peer, in the last round.", max)


def _lookup_times(_state: ClusterState, _member: Member, report: Report) -> Iterator[MetricValue]:
    return (MetricValue(DNS_LATENCY, each.took) for each in report[LOOKUPS] or () if each.took is not None)


def _round_trips(_state: ClusterState, member: Member, report: Report) -> Iterator[MetricValue]:
    edges = (edge for edge in report[EDGES] or () if edge.peer != member.id)
    return (MetricValue(PEER_LATENCY, edge.round_trip) for edge in edges if edge.round_trip)


DNS = Check(
    name="network",
    condition=reasons.DNS,
    judge=dns.judge,
    sections=(LOOKUPS, HOSTNAME, ENDPOINTS, SETUP),
    metrics=(DNS_LATENCY,),
    metric_values=_lookup_times,
)
PEERS = Check(
    name="network",
    condition=reasons.PEERS,
    judge=peers.judge,
    sections=(EDGES, ENDPOINTS, SETUP),
    planner=planner.NetworkPlanner,
    # Probes notice that a fault has healed up to a round apart. The last one's edge would look like a new fault.
    debounce=Confirmation(7),
    metrics=(PEER_LATENCY,),
    metric_values=_round_trips,
    is_busy=planner.is_dialling,
    diagram=matrix.as_text,
)
