import dataclasses

import pytest

from harness.builders import LIMITS, Cluster
from rayvitals.checks.processes.sections import Gauge
from rayvitals.model.conditions import Status
from support import specs
from support.pod_histories import PROCESSES, WELL, cluster_with, container, ended, pod, running


def measured(of, used, **facts):
    gauges = (*LIMITS.gauges, Gauge(of=of, used=used, limit=100))
    return Cluster().report("w1", limits=dataclasses.replace(LIMITS, gauges=gauges, **facts))


def with_gpus(resource_name, devices, amount="1", view="live"):
    resource = pod(container(running(3000), ready=True))
    specs.ray(resource)["resources"]["limits"][resource_name] = amount
    return cluster_with(resource, view=view, gauges=LIMITS.gauges, devices=devices)


@pytest.mark.parametrize(
    ("of", "kind"), [("raylet", "OpenFiles"), ("gcs_server", "OpenFiles"), ("cgroup", "Pids"), ("nproc", "Pids")]
)
def test_thresholds(of, kind):
    assert measured(of, 79).outcome(PROCESSES) == WELL
    assert measured(of, 80).outcome(PROCESSES) == ("True", f"{kind}High", "w1")
    assert measured(of, 95).outcome(PROCESSES) == ("False", f"{kind}Exhausted", "w1")
    assert measured(of, 95).message(PROCESSES) == measured(of, 100).message(PROCESSES)


@pytest.mark.parametrize(
    ("told", "used", "reason"),
    [
        ("OpenFilesExhausted", 90, "OpenFilesExhausted"),
        ("OpenFilesExhausted", 89, "OpenFilesHigh"),
        ("OpenFilesHigh", 75, "OpenFilesHigh"),
        ("OpenFilesHigh", 74, "Running"),
    ],
)
def test_a_count_that_hovers_does_not_flap(told, used, reason):
    assert measured("raylet", used).set(last_faults=frozenset({(told, "w1")})).outcome(PROCESSES)[1] == reason


def test_a_refused_fork_shows_a_limit_that_is_out_of_sight():
    assert measured("cgroup", 1, fork_refused_ago=299).outcome(PROCESSES) == ("False", "PidsExhausted", "w1")
    assert measured("cgroup", 1, fork_refused_ago=300).outcome(PROCESSES) == WELL
    assert len({measured("cgroup", used, fork_refused_ago=0).message(PROCESSES) for used in (10, 85, 100)}) == 1


@pytest.mark.parametrize(
    ("resource", "device"), [("nvidia.com/gpu", "nvidia"), ("nvidia.com/mig-1g.5gb", "nvidia"), ("amd.com/gpu", "amd")]
)
def test_gpus_need_their_own_vendor_s_device(resource, device):
    assert with_gpus(resource, [device]).outcome(PROCESSES) == with_gpus(resource, ["dxg"]).outcome(PROCESSES) == WELL
    assert with_gpus(resource, [], amount="0").outcome(PROCESSES) == WELL
    assert with_gpus(resource, {"nvidia", "amd"} - {device}).outcome(PROCESSES) == ("False", "GPUNotVisible", "w1")
    assert with_gpus(resource, None).outcome(PROCESSES) == ("Unknown", "NotObserved", "w1")


def test_the_image_view_says_what_it_did_not_see():
    gpus, none = (with_gpus("nvidia.com/gpu", None, amount, view="image") for amount in "10")
    assert gpus.outcome(PROCESSES) == none.outcome(PROCESSES) == WELL
    assert "The GPUs of workers are not checked" in gpus.message(PROCESSES)
    assert "GPUs" not in none.message(PROCESSES)
    assert "In workers only the pod's status is seen" in none.message(PROCESSES)
    assert "only" not in Cluster().message(PROCESSES)


@pytest.mark.parametrize(
    ("blind", "reason"),
    [
        (lambda cluster: cluster.silent("w1"), "NoReport"),
        (lambda cluster: cluster.silent("w1").pod("w1", sidecar=None), "NoSidecar"),
        (lambda cluster: cluster.report("w1", limits=None), "NotObserved"),
        (lambda cluster: cluster.report("w1", limits=dataclasses.replace(LIMITS, gauges=())), "NotObserved"),
    ],
)
def test_an_unobserved_pod_is_never_true(blind, reason):
    assert blind(Cluster().was(Status.TRUE)).outcome(PROCESSES) == ("Unknown", reason, "w1")


def test_the_round_that_a_restart_costs_unsettles_nothing():
    cluster = cluster_with(pod(container(running(2), ended(lasted=3000), 1, ready=True))).report("w1", limits=None)
    assert cluster.outcome(PROCESSES) == ("Unknown", "Starting")
    assert cluster.was(Status.TRUE).outcome(PROCESSES) == WELL
    assert cluster.later(60).outcome(PROCESSES) == ("Unknown", "NotObserved", "w1")
