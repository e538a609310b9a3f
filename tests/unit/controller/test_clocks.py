"""A node or an API server whose clock is wrong neither costs a pod its grace, nor prolongs it."""

import pytest

from harness.builders import NOW, Cluster
from rayvitals.controller.store import Store
from rayvitals.kube import resources
from support.pod_histories import PROCESSES, ago, container, ended, pod, running, waiting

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
    cluster.report("w1", limits=cluster.facts("w1", "limits").model_copy(update={"view": "starting"}))
    return cluster.outcome(PROCESSES)[1]


@pytest.mark.parametrize("is_live", [True, False], ids=["watched", "listed"])
@pytest.mark.parametrize("api_behind", SKEWS[1:4])
@pytest.mark.parametrize("node_behind", SKEWS)
def test_a_new_pod_gets_its_five_minutes_and_no_more(node_behind, api_behind, is_live):
    store, resource = Store(), starting_pod(0, node_behind, api_behind)
    store.put(resources.PODS, resource, NOW, api_behind=api_behind, is_live=is_live)
    assert (reason_after(295, store), reason_after(305, store)) == ("Starting", "RayNotStarted")

    store.changed.clear()
    store.put(resources.PODS, resource, NOW + 300, api_behind=api_behind + 1)
    assert (reason_after(305, store), store.changed) == ("RayNotStarted", set())


@pytest.mark.parametrize("node_behind", SKEWS[2:])
def test_a_restarted_controller_gives_an_old_pod_no_new_grace(node_behind):
    store = Store()
    store.put(resources.PODS, starting_pod(3600, node_behind), NOW)
    assert reason_after(0, store) == "RayNotStarted"


@pytest.mark.parametrize("node_behind", SKEWS)
def test_a_container_that_restarts_after_its_node_s_clock_was_set_gets_a_new_grace(node_behind):
    store, resource = Store(), starting_pod(3600)
    store.put(resources.PODS, resource, NOW)
    resource["status"]["containerStatuses"][0] |= container(
        running(node_behind), ended(at=node_behind + 1, lasted=3000), 1
    )
    store.put(resources.PODS, resource, NOW, is_live=True)
    assert (reason_after(295, store), reason_after(305, store)) == ("Starting", "RayNotStarted")


@pytest.mark.parametrize("node_behind", SKEWS)
def test_a_probe_that_restarts_earns_no_new_grace(node_behind):
    store, resource = Store(), starting_pod(0, node_behind)
    store.put(resources.PODS, resource, NOW, is_live=True)
    resource["status"]["initContainerStatuses"][0] |= container(running(node_behind - 200), restarts=1)
    store.put(resources.PODS, resource, NOW + 200, is_live=True)
    assert store.pods.get("pod").started_at == NOW


@pytest.mark.parametrize("api_behind", SKEWS)
def test_a_pod_s_wait_for_its_image_is_timed_by_the_controller_s_clock(api_behind):
    store, resource = Store(), pod(container(waiting("ErrImagePull")), age=api_behind)
    store.put(resources.PODS, resource, NOW, api_behind=api_behind, is_live=True)
    assert (reason_after(40, store), reason_after(50, store)) == ("Starting", "ImagePullFailed")
