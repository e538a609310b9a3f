import json
import time

from harness.builders import Cluster, changed
from rayvitals.checks.packages.sections import INVENTORY
from rayvitals.controller.store import Store
from rayvitals.kube import resources
from rayvitals.model.timing import SHARING_WINDOW
from rayvitals.objects import pods
from support import specs

REPORT = Cluster().reports["w1"].report


def store_with_pod():
    store = Store()
    store.put(resources.RAY_CLUSTERS, specs.ray_cluster(), now=0)
    store.put(resources.PODS, specs.worker_pod(), now=0)
    store.receive("pod", REPORT, now=0)
    return store


def test_a_package_list_is_sent_once_and_asked_for_again_when_it_changes():
    store = store_with_pod()

    def brief(digest):
        return changed(REPORT, inventory=REPORT[INVENTORY].model_copy(update={"packages": None, "digest": digest}))

    assert store.receive("pod", brief(REPORT[INVENTORY].digest), now=1) == REPORT
    assert store.receive("pod", brief("other"), now=2)[INVENTORY] is None


def test_a_dead_pod_is_remembered_with_its_last_report_for_fifteen_minutes():
    store = store_with_pod()
    store.put(resources.PODS, {**specs.worker_pod(), "status": {"phase": "Failed"}}, now=100)
    store.remove("pod")
    assert [gone.report for gone in store.dead_pods("cluster", now=999.9)] == [REPORT]
    assert store.dead_pods("cluster", now=1000) == ()
    assert (store.reports, store.pods.of("cluster")) == ({}, ())


def test_a_pod_that_was_asked_to_leave_is_not_remembered():
    store, pod = store_with_pod(), specs.worker_pod()
    pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    store.put(resources.PODS, pod, now=1)
    store.put(resources.PODS, {**pod, "status": {"phase": "Failed"}}, now=2)
    assert store.dead_pods("cluster", now=3) == ()


def test_the_late_deletion_of_a_namespace_does_not_unlabel_its_namesake():
    store = Store()
    for uid in ("old", "new"):
        metadata = {"uid": uid, "name": "team", "labels": {"rayvitals.io/inject": "false"}}
        store.put(resources.NAMESPACES, {"metadata": metadata}, now=0)
    store.remove("old")
    assert store.inject_label("team") == "false"
    store.remove("new")
    assert store.inject_label("team") is None


def test_a_dead_pod_is_remembered_as_it_was_last_seen_live():
    store = store_with_pod()
    from_the_image = REPORT[INVENTORY].model_copy(update={"view": "image"})
    store.receive("pod", changed(REPORT, inventory=from_the_image, scratch=None), now=1)
    store.put(resources.PODS, {**specs.worker_pod(), "status": {"phase": "Failed"}}, now=2)
    assert [gone.report for gone in store.dead_pods("cluster", now=3)] == [REPORT]


def test_pods_that_are_alike_hold_one_copy_which_does_not_outlive_them_for_long():
    first, second = (pods.member(json.loads(json.dumps(specs.worker_pod()))) for _ in range(2))
    assert first.ray is second.ray
    assert first.labels[0] is second.labels[0]
    pods._first_of.cache.expire(time.monotonic() + SHARING_WINDOW)
    assert pods.member(specs.worker_pod()).ray is not first.ray
