"""Whatever happens to rayvitals, Ray pods start and stay Ready."""

import base64
import contextlib
import json
import os
import signal
from datetime import UTC, datetime, timedelta

import jsonpointer
import pytest

from harness.diagnosis import name_of
from harness.sandbox_ray import is_ready
from rayvitals.serving import pki
from sandbox import cgroups, wait_for
from support import light_pods
from support.light_pods import LightRay, has_probe, life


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


def operator_pods(sandbox, component):
    return sandbox.get("pods", namespace="rayvitals", selector=f"app.kubernetes.io/component={component}")["items"]


@contextlib.contextmanager
def frozen(sandbox):
    statuses = [pod["status"]["containerStatuses"][0] for pod in operator_pods(sandbox, "webhook")]
    groups = [cgroups.of_container(status["containerID"].partition("://")[2]) for status in statuses]
    with contextlib.ExitStack() as stack:
        for pid in (int(pid) for group in groups for pid in (group / "cgroup.procs").read_text().split()):
            os.kill(pid, signal.SIGSTOP)
            stack.callback(os.kill, pid, signal.SIGCONT)
        yield


@contextlib.contextmanager
def patched(sandbox, name, path, value):
    """As Helm's own field, so that a later upgrade meets no conflict."""

    def put(value):
        patch = json.dumps([{"op": "replace", "path": path, "value": value}])
        sandbox.kubectl("patch", name, "--type=json", "--field-manager=helm", f"--patch={patch}")

    before = jsonpointer.resolve_pointer(json.loads(sandbox.kubectl("get", name, "--output=json")), path)
    put(value)
    try:
        yield
    finally:
        put(before)


@contextlib.contextmanager
def with_an_expired_certificate(sandbox):
    """The webhook would renew it at once, so the API server is made to trust an authority that has expired."""
    expired = pki.renewed({}, ["any"], datetime.now(UTC) - timedelta(days=4000))[pki.CA_CERT]
    verbs = "/rules/{}/verbs".format(len(sandbox.get("clusterrole", "rayvitals-webhook")["rules"]) - 1)
    with (
        patched(sandbox, "clusterrole/rayvitals-webhook", verbs, ["get"]),
        patched(
            sandbox,
            "mutatingwebhookconfiguration/rayvitals",
            "/webhooks/0/clientConfig/caBundle",
            base64.b64encode(expired).decode(),
        ),
    ):
        yield


BREAKAGES = {
    "slow": frozen,
    "raising": lambda sandbox: patched(sandbox, "clusterrole/rayvitals-webhook", "/rules/0/verbs", ["watch"]),
    "expired": with_an_expired_certificate,
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_with_a_broken_webhook_a_pod_starts_and_ends_as_it_would_without_one(alone, sandbox, breakage):
    sandbox.create_namespace("broken-webhook")
    ray = LightRay(sandbox, "broken-webhook", breakage)
    with BREAKAGES[breakage](sandbox):
        light_pods.start(sandbox, [ray])
    (pod,) = light_pods.end(sandbox, [ray]).values()
    assert not has_probe(pod)
    assert life(pod) == ("Burstable", "Failed", 0, 7)
