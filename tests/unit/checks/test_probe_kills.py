"""Ray containers that the kubelet kills for a failed probe. The exit codes and log lines are from real kubelets."""

import dataclasses

import pytest

from harness.builders import LIMITS, NOW, Cluster, changed
from rayvitals.checks.common.state import DeadPod
from rayvitals.model.conditions import Status
from support import specs
from support.pod_histories import (
    PROCESSES,
    WELL,
    cluster_with,
    container,
    ended,
    member,
    oom_killed,
    pod,
    running,
    waiting,
)

BANNER = "Subprocesses exit with SIGTERM will be treated as graceful, thus NOT reported.\n"
DRAINED = BANNER + "Node 482e received SIGTERM. Draining for up to 30.0 seconds before shutting down local processes.\n"
QUICK = {"initialDelaySeconds": 15, "periodSeconds": 5, "failureThreshold": 4}  # it can fail after 30 s
KILLED = ("False", "KilledForFailedProbe", "w1")


def probed(status, cpu=None, probes=None, **fields):
    """Without `probes` it has KubeRay's liveness probe, which can fail after 625 s. SIGKILL follows after 5 s."""
    resource = pod(status, **fields)
    ray = specs.ray(resource)
    if probes is not None:
        del ray["livenessProbe"]
        ray |= probes
    ray["resources"]["limits"] |= {"cpu": cpu} if cpu else {}
    return resource


def looping(end, cpu=None, probes=None, **limits):
    probes = {"livenessProbe": QUICK} if probes is None else probes
    return cluster_with(probed(container(waiting(), end, 2), cpu, probes), **limits).was(Status.TRUE)


@pytest.mark.parametrize(
    ("end", "reason"),
    [
        (ended(143, lasted=30), "KilledForFailedProbe"),
        (ended(137, lasted=35), "KilledForFailedProbe"),
        (ended(1, DRAINED, lasted=30), "KilledForFailedProbe"),
        (ended(1, BANNER, lasted=30), "KilledForFailedProbe"),
        (ended(143, lasted=27), "RayCrashLooping"),
        (ended(137, lasted=32), "RayCrashLooping"),
        (ended(1, lasted=35), "RayCrashLooping"),
        (ended(1, BANNER + "Remaining processes will be killed.", lasted=35), "RayCrashLooping"),
        (oom_killed(lasted=35), "OutOfMemory"),
    ],
)
def test_a_kill_is_told_from_an_exit(end, reason):
    assert looping(end).outcome(PROCESSES) == ("False", reason, "w1")


@pytest.mark.parametrize(
    ("kinds", "lasted", "words"),
    [
        ([], 30, "exits with code 143"),
        (["startup"], 30, "failing its startup probe"),
        (["startup"], 200, "exits with code 143"),
        (["startup", "liveness"], 30, "failing its startup or liveness probe"),
        (["startup", "liveness"], 200, "failing its liveness probe"),
    ],
)
def test_only_a_probe_that_can_have_failed_is_named(kinds, lasted, words):
    probes = {f"{kind}Probe": QUICK for kind in kinds}
    assert words in looping(ended(143, lasted=lasted), probes=probes).message(PROCESSES)


@pytest.mark.parametrize(("lasted", "expected"), [(640, KILLED), (5000, WELL)])
def test_kuberay_s_patient_probe_makes_a_loop_too(lasted, expected):
    resource = probed(container(waiting(), ended(1, DRAINED, lasted=lasted), 2), age=9000, ready_since=5)
    assert cluster_with(resource).was(Status.TRUE).outcome(PROCESSES) == expected


@pytest.mark.parametrize(
    ("cpu", "throttled", "reason", "words"),
    [
        ("50m", 50, "CPUStarved", "probe, while its CPU limit of 50m throttles it heavily"),
        ("50m", 49, "KilledForFailedProbe", "probe. Read"),
        ("50m", None, "KilledForFailedProbe", "probe. Its CPU limit, 50m, may be too low"),
        ("1", None, "KilledForFailedProbe", "probe. Read"),
        (None, None, "KilledForFailedProbe", "probe. Read"),
    ],
)
def test_cpu_is_blamed_only_on_evidence(cpu, throttled, reason, words):
    cluster = looping(ended(143, lasted=30), cpu, throttled_percent_before=throttled)
    assert cluster.outcome(PROCESSES)[1] == reason
    assert words in cluster.message(PROCESSES)


def test_throttling_alone_is_no_fault_and_explains_no_exit():
    assert Cluster().report("w1", limits=dataclasses.replace(LIMITS, throttled_percent=99)).outcome(PROCESSES) == WELL
    assert "CPU" not in looping(ended(lasted=30), "50m", throttled_percent_before=99).message(PROCESSES)


def test_the_next_run_s_start_is_no_evidence():
    resource = probed(container(running(20), ended(143, at=30, lasted=640), 3), "1")
    assert cluster_with(resource, throttled_percent=99, throttled_percent_before=0).outcome(PROCESSES) == KILLED


def test_one_kill_is_a_warning_if_the_pod_was_unready_before_it():
    def after(unready_since, *, ready=False):
        status = container(running(10), ended(1, DRAINED, at=10, lasted=3000), 1, ready=ready)
        return cluster_with(probed(status, ready_since=unready_since)).was(Status.TRUE)

    warned = ("True", "RestartedAfterFailedProbe", "w1")
    assert after(560).outcome(PROCESSES) == warned
    assert after(10).outcome(PROCESSES) == WELL
    recovered = after(1, ready=True).set(last_faults={warned[1:]})
    assert (recovered.outcome(PROCESSES), recovered.later(900).outcome(PROCESSES)) == (warned, WELL)


@pytest.mark.parametrize(("ends", "status"), [([10], "True"), ([1310, 660, 10], "False")])
def test_replaced_pods_are_explained_by_their_last_reports(ends, status):
    cluster = Cluster()
    report = changed(cluster.reports["w1"].report, limits=dataclasses.replace(LIMITS, throttled_percent=90))
    for at in ends:
        resource = probed(container(ended(143, at=at, lasted=640)), "50m", age=at + 642)
        cluster.dead_pods.append(DeadPod(member(resource, f"dead{at}"), report, NOW - at))
    assert cluster.outcome(PROCESSES)[:2] == (status, "CPUStarved")
