"""Real faults in a real Ray cluster: each is named, and clears when it is healed."""

import contextlib
import copy

from rig.diagnosis import CHECKED, name_of
from sandbox import RAY_IMAGE, wait_for


def assert_names(ray, condition, reason, *culprits):
    """The condition names these pods and no other worker, and Healthy and the metrics agree with it."""
    message = ray.wait_for(condition, "False", reason, timeout=120)["message"]
    names = set(map(name_of, culprits))
    assert {name for name in names | set(map(name_of, ray.workers)) if name in message} == names, message
    assert ray.conditions()["Healthy"]["status"] == "False"
    metrics = ray.metrics()
    assert ({"condition": condition, "status": "false"}, 1) in ray.samples(metrics, "rayvitals_condition")
    assert ({"condition": condition, "reason": reason, "severity": "error"}, 1) in ray.samples(
        metrics, "rayvitals_findings"
    )
    wait_for("its Event", lambda: ("Warning", reason) in [(event["type"], event["reason"]) for event in ray.events()])
    return message


def test_a_healthy_cluster_runs_tasks_and_raises_nothing(ray):
    pods = ray.pods()
    assert len({pod["spec"]["nodeName"] for pod in pods}) == 3
    assert ray.run_task_on_every_node() == sorted(map(name_of, pods))
    assert {name: each["status"] for name, each in ray.conditions().items()} == dict.fromkeys(CHECKED, "True")
    assert [event["message"] for event in ray.events() if event["type"] != "Normal"] == []
    assert "only the image" not in ray.conditions()["PackagesConsistent"]["message"]
    assert "rayvitals.io/Healthy" in ray.kubectl("describe", "raycluster", ray.name)


def test_kuberay_s_conditions_survive_and_a_steady_cluster_causes_no_write(ray):
    def kuberay_s():
        return {kind: each["status"] for kind, each in ray.all_conditions().items() if "/" not in kind}.items()

    wait_for(
        "KubeRay's conditions", lambda: kuberay_s() >= {"HeadPodReady": "True", "RayClusterProvisioned": "True"}.items()
    )
    theirs, writes = kuberay_s(), len(ray.status_writes())
    ray.wait_for_evaluations(ray.metrics, seconds=35)  # the mesh rotates every 30
    assert len(ray.status_writes()) == writes > 0

    ray.annotate("scratch-min-free", "1Ti")
    ray.wait_for("Healthy", "False")
    assert kuberay_s() == theirs
    ray.annotate("scratch-min-free", None)


def test_a_cut_between_two_workers(ray):
    one, other = ray.workers
    with ray.cut(one, other):
        assert name_of(ray.head) not in assert_names(ray, "PeersReachable", "PeerUnreachable", one, other)
    ray.wait_until_healthy()


def test_a_package_installed_in_one_running_pod(ray):
    culprit = ray.workers[0]
    with ray.package_installed(culprit):
        assert "left-pad is 1.0" in assert_names(ray, "PackagesConsistent", "PackageMismatch", culprit)
    ray.wait_until_healthy()


def test_a_full_temp_directory(ray):
    culprit = ray.workers[1]
    with ray.filled(culprit):
        assert "/tmp/ray" in assert_names(ray, "ScratchAvailable", "ScratchFull", culprit)
    ray.wait_until_healthy()


def test_a_worker_cut_off_from_dns_can_still_report_it(ray):
    culprit = ray.workers[0]
    resolver = ray.exec(culprit, "grep", "nameserver", "/etc/resolv.conf").split()[1]
    with ray.kube.cut(culprit["status"]["podIP"], resolver, 53):
        assert_names(ray, "DNSResolvable", "ResolverUnreachable", culprit)
    ray.wait_until_healthy()


def test_a_blocked_gcs_port(ray):
    culprit = ray.workers[1]
    with ray.cut(culprit, ray.head, port=6379):
        assert_names(ray, "PeersReachable", "HeadUnreachable", culprit, ray.head)
    ray.wait_until_healthy()


@contextlib.contextmanager
def extra_group(ray, replicas, change):
    """Its pods never get as far as a running Ray, which keeps the test short."""
    group = copy.deepcopy(ray.manifest["spec"]["workerGroupSpecs"][0]) | {"groupName": "extra", "replicas": replicas}
    change(group["template"]["spec"])
    ray.patch_spec("workerGroupSpecs/-", group)

    def pods():
        found = [pod for pod in ray.workers if pod["metadata"]["labels"]["ray.io/group"] == "extra"]
        return len(found) == replicas and all("nodeName" in pod["spec"] for pod in found) and found

    try:
        yield wait_for("the extra group's pods", pods)
    finally:
        ray.patch_spec("workerGroupSpecs", ray.manifest["spec"]["workerGroupSpecs"])
        ray.kubectl("delete", "pods", "--selector=ray.io/group=extra")


def test_one_tag_that_is_another_image_on_one_node(ray):
    tag = RAY_IMAGE + "-moving"
    for node, marker in (("node1", "old"), ("node2", "old"), ("node3", "new")):
        ray.kube.publish_ray_variant(tag, node, marker)

    def use_the_tag(spec):
        spec["containers"][0]["image"] = tag
        spec["initContainers"] = [{**spec["containers"][0], "name": "hold", "command": ["sleep", "infinity"]}]
        del spec["initContainers"][0]["readinessProbe"]

    with extra_group(ray, 3, use_the_tag) as pods:
        (culprit,) = [pod for pod in pods if pod["spec"]["nodeName"] == "node3"]
        wait_for("all three to be compared", lambda: "on the rest" in ray.conditions()["ImagesConsistent"]["message"])
        assert_names(ray, "ImagesConsistent", "ImageMismatch", culprit)
    ray.wait_until_healthy()


def test_a_worker_with_another_ray_that_lives_for_a_second(ray):
    def change_the_version(spec):
        version_file = "/opt/venv/lib/python3*/site-packages/ray/_version.py"
        spec["containers"][0]["command"] = [f"sed -i 's/^version = .*/version = \"2.0.1\"/' {version_file}"]

    with extra_group(ray, 1, change_the_version) as (culprit,):
        assert "Ray is 2.0.1" in assert_names(ray, "PackagesConsistent", "RayVersionMismatch", culprit)
    ray.wait_until_healthy()
