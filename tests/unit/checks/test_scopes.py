"""A fault is planted in a simulated network, the probes follow their real plans, and one finding must name it."""

import random
from collections import Counter

import pytest

from harness.builders import NOW, Cluster
from rayvitals.checks.network import connections, mesh, scopes
from rayvitals.objects import netpolicy
from rayvitals.objects.pods import Sidecar
from rayvitals.objects.raypod import RaySettings

PEERS = "PeersReachable"
SIZES = [2, 3, 4, 5, 9, 16, 33, 100, 2000]


def only_fault(cluster):
    (fault,) = cluster.verdicts()[PEERS].faults
    return fault


def named(cluster):
    fault = only_fault(cluster)
    return fault.reason.name, *fault.culprits


def scattered(size, seed):
    """Pods fall on the nodes unevenly, and the mesh is at some point of its rotation."""
    chance = random.Random(f"{size}/{seed}")
    cluster, nodes = Cluster(size - 1), chance.randint(3, max(3, size // 3))
    for name in list(cluster.pods):
        cluster.pod(name, node=f"node{chance.randint(1, nodes)}")
    return cluster.later(chance.randrange(100_000)).dial(), chance


def trials(*, least):
    return pytest.mark.parametrize(
        ("size", "seed"), [(size, seed) for size in SIZES if size >= least for seed in range(1 if size > 100 else 8)]
    )


@trials(least=3)
def test_a_planted_pod_fault_is_the_one_named(size, seed):
    cluster, chance = scattered(size, seed)
    victim = chance.choice(list(cluster.pods))
    assert named(cluster.block(lambda a, b, _: victim in (a.name, b.name))) == ("PodUnreachable", victim)


@trials(least=2)
def test_a_planted_link_fault_is_the_one_named_once_the_mesh_tries_it(size, seed):
    cluster, chance = scattered(size, seed)
    one = chance.choice(list(cluster.pods))
    other = chance.choice([edge.peer for edge in cluster.facts(one, "edges") if not edge.is_to_gcs])
    cluster.block(lambda a, b, _: {a.name, b.name} == {one, other})
    assert named(cluster) == ("PeerUnreachable", *sorted((one, other)))
    message = cluster.message(PEERS)
    assert cluster.later(30).block(lambda a, b, _: {a.name, b.name} == {one, other}, rounds=1).message(PEERS) == message


@trials(least=9)
def test_a_planted_node_fault_is_the_one_named(size, seed):
    cluster, chance = scattered(size, seed)
    sizes = Counter(pod.node for pod in cluster.pods.values())
    node = chance.choice(sorted(name for name, pods in sizes.items() if pods > 1))
    cluster.block(lambda a, b, _: (a.node == node) != (b.node == node))
    if len(sizes) > 2:
        assert named(cluster) == ("NodeUnreachable", node)
    else:  # with two nodes, nothing tells which is at fault
        assert named(cluster) == ("NodePairUnreachable", *sorted(sizes))


@pytest.mark.parametrize(
    ("is_blocked", "reason", "words"),
    [
        (
            lambda a, b, to: {a.node, b.node} == {"node1", "node2"},
            "NodePairUnreachable",
            "between node node1 and node node2, on every port",
        ),
        (
            lambda a, b, to: (a.node, b.node) == ("node2", "node3"),
            "NodePairUnreachable",
            "from node node2 to node node3,",
        ),
        (lambda a, b, to: b.name == "w5", "PodUnreachable", "fail to w5 (node node2),"),
        (lambda a, b, to: a.name == "w5", "PodUnreachable", "fail from w5 (node node2),"),
        (lambda a, b, to: "node3" in (a.node, b.node), "NodeUnreachable", "to and from node node3,"),
        (lambda a, b, to: b.group == "gpu", "GroupUnreachable", "fail to group gpu,"),
        (
            lambda a, b, to: {a.node, b.node} == {"node2", "node3"} and to.port >= 32768,
            "NodePairUnreachable",
            "between node node2 and node node3, on the raylet's ports and ephemeral ports only",
        ),
        (
            lambda a, b, to: to.port not in (6379, 8265, *range(10002, 10020)),
            "PortsBlocked",
            "between all pods, on the raylet's ports, part of the worker range (port 19999) and ephemeral ports only",
        ),
        (lambda a, b, to: to.kind == "worker", "PortsBlocked", "between all pods, on worker ports only"),
    ],
)
def test_the_finding_says_where_in_which_direction_and_on_which_ports(is_blocked, reason, words):
    cluster = Cluster(15, nodes=4)
    for name in ("w2", "w7", "w9"):
        cluster.pod(name, group="gpu")
    fault = only_fault(cluster.block(is_blocked))
    assert fault.reason.name == reason
    assert words in fault.message


def test_a_fault_across_nodes_is_told_from_one_between_all_pods():
    cluster = Cluster(5, nodes=3).later(30).block(lambda a, b, _: a.node != b.node)
    assert "between all nodes" in only_fault(cluster).message


def test_two_faults_are_two_findings_and_many_scattered_links_are_one():
    two = Cluster(30).block(lambda a, b, _: bool({a.name, b.name} & {"w5", "w20"}))
    assert [(f.reason.name, *f.culprits) for f in two.verdicts()[PEERS].faults] == [
        ("PodUnreachable", "w20"),
        ("PodUnreachable", "w5"),
    ]

    cluster = Cluster(60)
    ring = [member.name for member in mesh.ring(cluster.pods.values())]
    links = [set(ring[start : start + 2]) for start in range(0, 60, 10)]
    assert "and 3 more" in only_fault(cluster.block(lambda a, b, _: {a.name, b.name} in links)).message


def test_lost_full_size_packets_are_localised_like_any_fault():
    cluster = Cluster(11, nodes=4)
    cluster.block(
        lambda a, b, to: to.protocol == "full-echo" and (a.node == "node2") != (b.node == "node2"), "large-lost"
    )
    assert named(cluster) == ("MTUBlackHole", "node2")


def test_a_dual_stack_pod_is_dialled_where_ray_is_and_the_other_family_is_only_a_warning():
    cluster = Cluster().pod("w1", addresses=("10.0.0.2", "fd00::2")).wiring("w1", advertised="fd00::2")
    assert cluster.block(lambda a, b, to: to.address == "10.0.0.2").outcome(PEERS) == (
        "True",
        "OtherFamilyUnreachable",
        "w1",
    )
    assert named(cluster.block(lambda a, b, to: to.address == "fd00::2")) == ("PodUnreachable", "w1")


def policy(name, selector, **rules):
    spec = {"podSelector": selector, "policyTypes": [direction.title() for direction in rules], **rules}
    return netpolicy.parse({"metadata": {"name": name}, "spec": spec})


def test_only_policies_that_limit_the_failing_direction_of_those_pods_are_suspects():
    gpu = {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["gpu"]}]}
    policies = (
        policy("gpu-ingress", gpu, ingress=[]),
        policy("gpu-egress", gpu, egress=[]),
        policy("web", {"matchLabels": {"app": "web"}}, ingress=[], egress=[]),
    )
    cluster = Cluster().pod("w1", labels=(("tier", "gpu"),)).set(network_policies=policies)
    assert "Suspect the NetworkPolicy gpu-ingress." in cluster.block(lambda a, b, _: b.name == "w1").message(PEERS)
    assert "Suspect" not in cluster.set(network_policies=(*policies, policy("open", {}, ingress=[{}]))).message(PEERS)
    assert "Suspect the NetworkPolicy gpu-egress. Read `kubectl" in cluster.silent("w1").message("ProbesReporting")


@pytest.mark.parametrize("seed", range(40))
def test_the_short_cuts_for_large_faults_change_no_verdict(seed, monkeypatch):
    chance = random.Random(seed)
    cluster = Cluster(chance.randint(2, 12), nodes=chance.randint(1, 5))
    oddities = [
        {"group": "other"},
        {"ready": False},
        {"started_at": NOW - 5},
        {"ray": RaySettings(raylet_ports=(1, 2))},
    ]
    oddities += [{"labels": (("security.istio.io/tlsMode", "istio"),)}, {"sidecar": Sidecar(container="a")}]
    for name in chance.sample(sorted(cluster.pods), 2):
        cluster.pod(name, **chance.choice(oddities))
    faults = [
        lambda source, peer, to: True,
        lambda source, peer, to: source.node != peer.node,
        lambda source, peer, to: to.kind == "ephemeral",
        lambda source, peer, to: "w1" in (source.id, peer.id),
        lambda source, peer, to: source.node == "node1",
        lambda source, peer, to: source.group != peer.group,
    ]
    cluster.block(chance.choice(faults), chance.choice(["timeout", "unreachable"]))
    quick = cluster.verdicts()[PEERS]
    monkeypatch.setattr(scopes, "_in_common", lambda *_: set())
    monkeypatch.setattr(connections.Connections, "_plain", set())
    assert cluster.verdicts()[PEERS] == quick
