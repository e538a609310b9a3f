import pytest

from harness.builders import Cluster
from rayvitals.checks.network.sections import Endpoint

PEERS = "PeersReachable"
REACHABLE = ("True", "Reachable")


@pytest.mark.parametrize(
    ("advertised", "is_local", "is_wrong"),
    [("10.9.9.9", False, True), ("127.0.0.1", True, True), ("192.168.7.7", True, False), ("w1.ray.test", False, False)],
)
def test_ray_must_advertise_an_address_that_leads_to_the_pod(advertised, is_local, is_wrong):
    cluster = Cluster().wiring("w1", advertised=advertised, advertised_is_local=is_local)
    assert cluster.outcome(PEERS) == (("False", "WrongAdvertisedAddress", "w1") if is_wrong else REACHABLE)


@pytest.mark.parametrize(
    ("library", "choice", "matches"),
    [
        ("NCCL", "eth", True),
        ("NCCL", "ib,eth0", True),
        ("NCCL", "^docker,lo", True),
        ("NCCL", "=eth0", True),
        ("NCCL", "^=eth", True),
        ("NCCL", "=eth", False),
        ("NCCL", "ens", False),
        ("NCCL", "^eth,lo", False),
        ("GLOO", "eth0", True),
        ("GLOO", "eth", False),
        ("GLOO", "eth0,eth1", False),
    ],
)
def test_interface_choices_are_read_as_each_library_reads_them(library, choice, matches):
    cluster = Cluster().wiring("w1", interface_choices={f"{library}_SOCKET_IFNAME": choice})
    assert cluster.outcome(PEERS) == (REACHABLE if matches else ("False", "InterfaceNotFound", "w1"))


def test_a_missing_interface_on_the_head_alone_is_a_warning():
    cluster = Cluster().wiring("head", interface_choices={"NCCL_SOCKET_IFNAME": "ib0"})
    assert cluster.outcome(PEERS) == ("True", "InterfaceNotFound", "head")


@pytest.mark.parametrize(
    ("proxies", "no_proxy", "grpc", "expected"),
    [
        ("HTTP_PROXY", "", False, ("True", "ClusterTrafficProxied", "w1")),
        ("http_proxy", ".cluster.local", False, ("True", "ClusterTrafficProxied", "w1")),
        ("http_proxy", "uster.local 10.0.0.0/8", False, ("True", "ClusterTrafficProxied", "w1")),
        ("http_proxy", "*.svc.cluster.local 10.0.0.0/8", False, REACHABLE),
        ("http_proxy", "*", True, REACHABLE),
        ("https_proxy", "", False, REACHABLE),
        ("https_proxy", "", True, ("False", "GRPCProxied", "w1")),
    ],
)
def test_proxies_count_only_if_they_would_catch_cluster_traffic(proxies, no_proxy, grpc, expected):
    cluster = Cluster().wiring("w1", proxies=(proxies,), no_proxy=tuple(no_proxy.split()), grpc_uses_proxy=grpc)
    assert cluster.outcome(PEERS) == expected


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        ([0, 4, -0.5], REACHABLE),
        ([90, 90, 91], REACHABLE),  # only the controller's is off
        ([90, 90, 0], ("True", "ClockSkew", "node3")),
        ([-60, 0], ("True", "ClockSkew", "node1")),
        ([0, 60], ("True", "ClockSkew", "node2")),
    ],
)
def test_the_clock_that_is_apart_from_the_others_is_named(offsets, expected):
    cluster = Cluster(len(offsets) - 1)
    for name, offset in zip(list(cluster.pods), offsets, strict=True):
        cluster.report(name, clock_offset=offset)
    assert cluster.outcome(PEERS) == expected


@pytest.mark.parametrize(
    ("outcome", "dns", "peers"),
    [
        ("ok", ("True", "Resolved"), REACHABLE),
        ("refused", ("True", "Resolved"), ("False", "EndpointUnreachable", "head")),
        ("no-such-name", ("False", "EndpointNotFound", "head"), ("Unknown", "EndpointNotDialled", "head")),
        ("link-local", ("True", "Resolved"), ("Unknown", "EndpointNotDialled", "head")),
        (None, ("Unknown", "NotObserved", "head"), ("Unknown", "NotObserved", "head")),
    ],
)
def test_declared_endpoints(outcome, dns, peers):
    seen = (Endpoint(host="redis.infra", port=6379, outcome=outcome),) if outcome else ()
    cluster = Cluster(0).annotated({"endpoints": "redis.infra:6379"}).report("head", endpoints=seen)
    assert (cluster.outcome("DNSResolvable"), cluster.outcome(PEERS)) == (dns, peers)
