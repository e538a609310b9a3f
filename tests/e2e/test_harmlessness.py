"""Whatever happens to rayvitals, Ray pods start and stay Ready."""

from rig.diagnosis import name_of
from rig.sandbox_ray import is_ready
from sandbox import wait_for


def test_killing_the_probe_from_the_ray_container_restarts_no_container(ray):
    pod = ray.workers[0]

    def starts():
        log = ray.kubectl("logs", name_of(pod), "--container=rayvitals-probe")
        return log.count('"message": "reporting"')

    before = starts()
    ray.exec(pod, "pkill", "-KILL", "-f", "PROBE_LOADER")
    wait_for("the probe to report again", lambda: starts() > before)
    now = ray.kube.get("pod", name_of(pod), namespace=ray.namespace)
    assert is_ready(now)
    assert now["status"]["initContainerStatuses"][0]["restartCount"] == 0
    ray.wait_until_healthy()


def test_with_the_operator_scaled_to_zero_new_pods_start_and_become_ready(alone, ray):
    def operator(*args):
        return ray.kube.kubectl("--namespace=rayvitals", *args)

    old, kept = ray.workers
    operator("scale", "deployments", "--all", "--replicas=0")
    try:
        wait_for("the operator to be gone", lambda: not operator("get", "pods", "--output=name"))
        ray.kubectl("delete", "pod", name_of(old))
        ray.wait_for_pods()
        (new,) = [pod for pod in ray.workers if name_of(pod) != name_of(kept)]
        assert [container["name"] for container in new["spec"]["initContainers"]] == ["wait-gcs-ready"]
        assert name_of(new) in ray.run_task_on_every_node()
    finally:
        operator("scale", "deployment/rayvitals-controller", "--replicas=1")
        operator("scale", "deployment/rayvitals-webhook", "--replicas=2")

    message = ray.wait_for("ProbesReporting", "Unknown", "NoSidecar", timeout=180)["message"]
    assert message.startswith(f"{name_of(new)}: no probe.")
    operator("rollout", "status", "deployment/rayvitals-webhook")
    ray.kubectl("delete", "pod", name_of(new))
    ray.wait_for_pods()
    ray.wait_until_healthy()
