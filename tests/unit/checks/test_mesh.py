import itertools
import random
from collections import Counter

import pytest

from harness.builders import NOW, Cluster, edge_to
from rayvitals.checks.network import mesh
from rayvitals.checks.network.planner import offered_by
from rayvitals.checks.network.sections import EDGES
from rayvitals.checks.planner import Planner
from rayvitals.model.timing import REFRESH_INTERVAL
from rayvitals.objects.raypod import RaySettings

SIZES = [*range(2, 12), *random.Random(1).sample(range(12, 300), 4), 2000]
PORTS_PER_PEER = 5  # one ephemeral, two of the worker range, two of the raylet


def plan(cluster, name):
    return Planner(cluster.state()).plan(cluster.pods[name], cluster.reports[name].report, NOW)


def peers(cluster, name):
    return {target.peer for target in plan(cluster, name)["targets"] if not target.is_to_gcs}


def connections(cluster):
    """For each pod, how many it makes in a round, and how many it takes besides those to the GCS."""
    edges = {name: received.report[EDGES] for name, received in cluster.reports.items()}
    taken = Counter(edge.peer for own in edges.values() for edge in own if not edge.is_to_gcs)
    return {name: len(own) for name, own in edges.items()}, taken


@pytest.mark.parametrize("size", SIZES)
def test_every_pod_is_probed_each_round_and_connections_are_bounded(size):
    chance = random.Random(size)
    cluster = Cluster(size - 1, nodes=chance.randint(1, size)).later(chance.randrange(100_000)).dial()
    made, taken = connections(cluster)
    assert taken.keys() == cluster.pods.keys()
    assert max(made.values()) <= mesh.NEIGHBOURS * PORTS_PER_PEER + 1
    assert max(taken.values()) <= mesh.NEIGHBOURS * PORTS_PER_PEER
    pairs = {
        (name, edge.peer)
        for name, (report, _) in cluster.reports.items()
        for edge in report[EDGES]
        if not edge.is_to_gcs
    }
    assert pairs == {(peer, name) for name, peer in pairs if peer != name}


@pytest.mark.parametrize("size", [size for size in SIZES if size < 300])
def test_connections_stay_bounded_while_everything_fails_and_the_mesh_turns(size):
    cluster = Cluster(size - 1, nodes=random.Random(size).randint(1, size))
    for _ in range(5):
        made, taken = connections(cluster.later(REFRESH_INTERVAL).block(lambda *_: True, rounds=1))
        assert max(made.values()) <= mesh.MAX_PEERS * PORTS_PER_PEER + 1
        assert max(taken.values()) <= mesh.MAX_PEERS * PORTS_PER_PEER


def test_rotation_reaches_every_pair_in_half_a_turn_for_each_pod():
    chance = random.Random(2)
    for size in [*range(2, 100), *chance.sample(range(100, 2000), 50), 2000]:
        start = chance.randrange(10**8)
        turns = range(start, start + max(1, size // 2 - 1))
        assert set().union(*(mesh.offsets(size, turn) for turn in turns)) == set(range(1, size))


def test_next_door_neighbours_are_on_different_nodes():
    ring = mesh.ring(Cluster(11, nodes=3).pods.values())
    assert all(one.node != other.node for one, other in itertools.pairwise(ring))


def test_a_failing_edge_stays_and_is_dialled_back_until_its_pod_goes():
    cluster = Cluster(30).fail("w1", "w20")
    for _ in range(20):
        assert "w20" in peers(cluster.later(REFRESH_INTERVAL), "w1")
        assert "w1" in peers(cluster, "w20")
    assert "w20" in peers(cluster.silent("w20"), "w1")  # as after a controller restart
    assert "w20" not in peers(cluster.pod("w20", terminating=True), "w1")


def test_a_port_that_a_job_could_hold_is_never_dialled():
    cluster = Cluster(1).report("w1", worker_ports=(10002, 29500)).wiring("w1", advertised="10.9.9.9")
    dialled = {(target.address, target.port) for target in plan(cluster, "head")["targets"] if target.peer == "w1"}
    assert dialled == {("10.0.0.2", port) for port in (40002, 10002, 35001, 35002)}


@pytest.mark.parametrize("outcome", ["refused", "no-reply"])
def test_a_dead_or_frozen_probe_is_left_alone(outcome):
    assert peers(Cluster(1).fail("head", "w1", outcome).silent("w1"), "head") == set()


def test_ports_are_taken_from_both_ends_of_a_range_that_can_spare_them():
    def listened_on(ports):
        return [each[0] for each in plan(Cluster(1).pod("w1", ray=RaySettings(worker_ports=ports)), "w1")["borrow"]]

    assert listened_on(range(20000, 20101)) == [20000, 20100]
    assert listened_on(range(10002, 10020)) == listened_on(()) == listened_on(None) == []


def test_a_tls_cluster_is_not_greeted_in_plain_text():
    cluster = Cluster(1).pod("head", ray=RaySettings(uses_tls=True))
    assert {target.protocol for target in plan(cluster, "w1")["targets"] if target.kind in ("gcs", "raylet")} == {"tls"}


@pytest.mark.parametrize("unheard", [("head", "w1", "w2"), ("head", "w2"), ("w1",)])
def test_a_pod_keeps_its_neighbours_until_a_restarted_controller_has_a_mesh(unheard):
    cluster = Cluster(workers=2)
    report = cluster.reports["w1"].report
    plan = Planner(cluster.silent(*unheard).set(listening_since=NOW - 5).state()).plan(cluster.pods["w1"], report, 0)
    assert set(plan["targets"]) == {edge.target for edge in report[EDGES]}


def test_after_a_restart_a_pod_turns_to_a_new_neighbour_only_when_that_has_reported():
    cluster = Cluster(30).dial()
    old, new = peers(cluster, "w1"), peers(cluster.later(REFRESH_INTERVAL), "w1")
    one, other = new - old
    cluster.set(listening_since=NOW + REFRESH_INTERVAL - 5)
    half_way = peers(cluster.silent(one), "w1")
    assert (half_way - old, len(half_way)) == ({other}, mesh.NEIGHBOURS)
    assert peers(cluster.silent(*cluster.pods.keys() - {"w1", one}), "w1") == old


@pytest.mark.parametrize(("name", "extra"), [("w1", "w1"), ("w15", "head")])
def test_the_pod_itself_or_a_failing_peer_takes_no_old_neighbours_place(name, extra):
    cluster = Cluster(30).dial()
    old, edges = peers(cluster, name), cluster.facts(name, "edges")
    target = offered_by(cluster.pods[extra], cluster.reports[extra].report)[0]
    cluster.report(name, edges=(*edges, edge_to(target, outcome="ok" if extra == name else "timeout")))
    cluster.later(REFRESH_INTERVAL).set(listening_since=NOW + REFRESH_INTERVAL - 5)
    assert extra not in old
    assert peers(cluster.silent(*cluster.pods.keys() - {name}), name) == old | ({extra} - {name})


def test_a_peer_that_stays_silent_after_a_restart_is_dropped_like_any_stale_one():
    cluster = Cluster(workers=2).silent("w2").set(listening_since=NOW - 61)
    assert {target.peer for target in plan(cluster, "w1")["targets"]} == {"head"}
