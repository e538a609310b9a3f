"""A node or an API server whose clock is wrong neither costs a pod its grace, nor prolongs it."""

import dataclasses

import pytest

from harness.builders import NOW, Cluster, changed
from rayvitals.controller.store import Store
from rayvitals.kube import resources
from support import specs
from support.pod_histories import PROCESSES, ago, container, ended, oom_killed, pod, running, waiting

SKEWS = [-86400, -600, 0, 600, 86400]  # seconds behind the controller


def starting_pod(age, node_behind=0, api_behind=0):
    """Its Ray container has run for all its life, with no raylet."""
    resource = pod(container(running(age + node_behind)), age=age + node_behind)
    resource["metadata"]["creationTimestamp"] = ago(age + api_behind)
    resource["status"]["conditions"][0]["lastTransitionTime"] = ago(age + api_behind)
    resource["status"]["initContainerStatuses"][1] |= container(ended(0, at=age + node_behind, reason="Completed"))
    return resource


def reason_after(seconds, store):
    cluster = Cluster().later(seconds)
    member = store.pods.get("pod")
    cluster.pod("w1", started_at=member.started_at, health=member.health, ready=False, ray_running=member.ray_running)
    cluster.report("w1", limits=dataclasses.replace(cluster.facts("w1", "limits"), view="starting"))
    return cluster.outcome(PROCESSES)[1]


@pytest.mark.parametrize("api_behind", SKEWS[1:4])
@pytest.mark.parametrize("node_behind", SKEWS)
def test_a_new_pod_gets_its_five_minutes_and_no_more(node_behind, api_behind):
    store, resource = Store(), starting_pod(0, node_behind, api_behind)
    store.put(resources.PODS, resource, NOW, api_behind=api_behind)
    assert (reason_after(295, store), reason_after(305, store)) == ("Starting", "RayNotStarted")

    store.changed.clear()
    store.put(resources.PODS, resource, NOW + 300, api_behind=api_behind + 1)
    assert (reason_after(305, store), store.changed) == ("RayNotStarted", set())


@pytest.mark.parametrize("node_behind", SKEWS)
def test_a_sidecar_s_times_are_converted_too(node_behind):
    store, resource = Store(), starting_pod(0, node_behind)
    resource["status"]["initContainerStatuses"][0] |= container(running(node_behind), ended(at=node_behind, lasted=0))
    store.put(resources.PODS, resource, NOW)
    sidecar = store.pods.get("pod").health.holdups[0]
    assert (sidecar.running_since, sidecar.last_exit.at) == (NOW, NOW)


@pytest.mark.parametrize("node_behind", [-86400, 0, 600, 86400])
def test_a_restarted_controller_gives_an_old_pod_no_new_grace(node_behind):
    store = Store()
    store.put(resources.PODS, starting_pod(3600, node_behind), NOW)
    assert reason_after(0, store) == "RayNotStarted"


@pytest.mark.parametrize("node_behind", SKEWS)
def test_a_container_that_restarts_after_its_node_s_clock_was_set_gets_a_new_grace(node_behind):
    store, resource = Store(), starting_pod(3600)
    store.put(resources.PODS, resource, NOW)
    store.receive("pod", changed(Cluster().reports["w1"].report, clock_offset=-node_behind), NOW)
    resource["status"]["containerStatuses"][0] |= container(
        running(node_behind), ended(at=node_behind + 1, lasted=3000), 1
    )
    store.put(resources.PODS, resource, NOW)
    assert (reason_after(295, store), reason_after(305, store)) == ("Starting", "RayNotStarted")


@pytest.mark.parametrize("node_behind", SKEWS)
def test_a_probe_that_restarts_earns_no_new_grace(node_behind):
    store, resource = Store(), starting_pod(0, node_behind)
    store.put(resources.PODS, resource, NOW)
    resource["status"]["initContainerStatuses"][0] |= container(running(node_behind - 200), restarts=1)
    store.put(resources.PODS, resource, NOW + 200)
    assert store.pods.get("pod").started_at == NOW


@pytest.mark.parametrize("api_behind", SKEWS)
def test_a_pod_s_wait_for_its_image_is_timed_by_the_controller_s_clock(api_behind):
    store, resource = Store(), pod(container(waiting("ErrImagePull")), age=api_behind)
    store.put(resources.PODS, resource, NOW, api_behind=api_behind)
    assert (reason_after(40, store), reason_after(50, store)) == ("Starting", "ImagePullFailed")


@pytest.mark.parametrize("node_behind", [-86400, 0, 86400])
def test_news_that_comes_late_is_not_taken_for_recent(node_behind):
    store, resource = Store(), starting_pod(3600, node_behind)
    store.put(resources.PODS, resource, NOW)
    then = 1800 + node_behind
    resource["status"]["containerStatuses"][0] |= container(running(then), oom_killed(at=then + 1), 5, ready=True)
    store.put(resources.PODS, resource, NOW)
    assert Cluster().pod("w1", health=store.pods.get("pod").health).outcome(PROCESSES) == ("True", "Running")


@pytest.mark.parametrize("watch_delay", [0.3, 3])
@pytest.mark.parametrize("node_behind", [-600, -1, 0, 1, 600])
def test_pods_that_are_replaced_at_once_are_a_crash_loop_at_the_third_death(node_behind, watch_delay):
    store, told = Store(), []
    store.put(resources.RAY_CLUSTERS, specs.ray_cluster(), NOW)
    for number, age in enumerate((720, 480, 240)):
        resource = starting_pod(age, node_behind)
        resource["metadata"]["uid"], resource["spec"]["restartPolicy"] = f"pod{number}", "Never"
        store.put(resources.PODS, resource, NOW - age + watch_delay)
        resource["status"]["containerStatuses"][0] |= container(ended(at=age - 240 + node_behind, lasted=240))
        store.put(resources.PODS, resource, now := NOW - age + 240 + watch_delay)
        cluster = Cluster().later(now - NOW).set(dead_pods=store.dead_pods("cluster", now))
        told.append(cluster.outcome(PROCESSES)[1])
    assert told == ["Running", "Running", "RayCrashLooping"]
