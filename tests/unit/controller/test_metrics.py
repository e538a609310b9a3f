import dataclasses

import pytest

from harness.builders import GIB, HEAD_NAME, Cluster, disk
from rayvitals.checks.network.sections import Lookup
from rayvitals.checks.scratch.sections import Trend
from rayvitals.checks.verdicts import judge_cluster
from rayvitals.controller.evaluator import Evaluation
from rayvitals.controller.metrics import ClusterMetrics
from rayvitals.objects import clusters
from support import specs


def scraped(cluster, per_pod=True):
    """By the name and the values of the labels that are not the cluster's."""
    evaluation = Evaluation(clusters.ray_cluster(specs.ray_cluster()), judge_cluster(cluster.state()), cluster.state())
    return {
        (sample.name.removeprefix("rayvitals_"), *list(sample.labels.values())[2:]): sample.value
        for family in ClusterMetrics({"uid": evaluation}, per_pod=per_pod).collect()
        for sample in family.samples
    }


def test_the_cluster_s_figure_is_its_worst_pod_s():
    filling = disk(used=75, trends=[Trend(span=40, earlier=GIB, later=2 * GIB)])
    cluster = Cluster().disks("w1", filling).report("w2", lookups=[Lookup(name=HEAD_NAME, outcome="ok", took=0.3)])
    edges = cluster.facts("w3", "edges")
    cluster.report("w3", edges=[dataclasses.replace(edge, round_trip=0.01 * n) for n, edge in enumerate(edges[:3])])
    series = scraped(cluster)
    assert series["scratch_headroom_bytes", "ray"] == series["pod_scratch_headroom_bytes", "w1", "ray"] == 20 * GIB
    assert series["pod_scratch_headroom_ratio", "w2", "ray"] == pytest.approx(0.85)
    assert series["scratch_time_to_full_seconds", "ray"] == 20
    assert ("pod_scratch_time_to_full_seconds", "w2", "ray") not in series
    assert (series["dns_latency_seconds",], series["peer_latency_seconds",]) == (0.3, 0.02)


def test_coverage_and_no_figure_for_a_pod_that_is_silent_or_gone():
    cluster = Cluster(workers=5).reported("w1", 61).silent("w2", "w3").age("w2", 5).pod("w3", sidecar=None).died("w4")
    series = scraped(cluster)
    assert [series["probes", state] for state in ("reporting", "starting", "silent", "absent")] == [2, 1, 1, 1]
    assert {key[1] for key in series if key[0].startswith("pod_")} == {"head", "w5"}


def test_the_series_grow_with_the_pods_and_not_at_all_without_the_per_pod_ones():
    one, ten, hundred = (len(scraped(Cluster(workers))) for workers in (1, 10, 100))
    assert hundred - ten == 10 * (ten - one) > 0
    assert len(scraped(Cluster(1), per_pod=False)) == len(scraped(Cluster(100), per_pod=False))
