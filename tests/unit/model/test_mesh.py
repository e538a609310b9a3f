import itertools
from collections import Counter

import pytest

from builders import NOW, Cluster
from rayvitals.model import mesh
from rayvitals.model.state import RaySettings


def targets(cluster, name, now=NOW):
    reports = {pod: received._replace(at=now) for pod, received in cluster.reports.items()}
    planner = mesh.Planner(cluster.set(now=now, reports=reports).state())
    return planner.plan(cluster.pods[name], cluster.reports[name].report).targets


@pytest.mark.parametrize("workers", [1, 2, 3, 10, 300])
def test_each_pod_dials_and_is_dialled_by_a_bounded_few(workers):
    edges = {name: received.report.edges for name, received in Cluster(workers).reports.items()}
    dialled = Counter(edge.peer for own in edges.values() for edge in own if not edge.is_gcs)
    assert dialled == dict.fromkeys(edges, min(workers, 3))
    for name, own in edges.items():
        assert [edge.peer for edge in own if edge.is_gcs] == ["head"]
        assert name not in [edge.peer for edge in own if not edge.is_gcs]


@pytest.mark.parametrize("size", [2, 3, 4, 5, 8, 101])
def test_rotation_reaches_every_other_pod(size):
    turns = range(7, 7 + size // 2)
    reached = {offset for turn in turns for offset in mesh.offsets(size, turn * mesh.ROTATION_SECONDS)}
    assert reached == set(range(1, size))


def test_next_door_neighbours_are_on_different_nodes():
    cluster = Cluster(11)
    for number, name in enumerate(cluster.pods):
        cluster.pod(name, node=f"node{number // 4}")
    assert all(one.node != other.node for one, other in itertools.pairwise(mesh.ring(cluster.pods.values())))


def test_a_failing_edge_stays_through_rotation_and_through_a_controller_restart():
    cluster = Cluster(30).fail("w1", "w20")
    for turn in range(20):
        assert "w20" in [target.peer for target in targets(cluster, "w1", NOW + turn * mesh.ROTATION_SECONDS)]
    assert "w20" in [target.peer for target in targets(cluster.silent("w20"), "w1")]
    assert "w20" not in [target.peer for target in targets(cluster.pod("w20", terminating=True), "w1")]


def test_a_tls_gcs_is_not_greeted_in_plain_text():
    assert targets(Cluster().pod("head", ray=RaySettings(uses_tls=True)), "w1")[0].protocol == "tcp"
