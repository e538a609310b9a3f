"""Head-only clusters whose Ray container only waits for SIGTERM, so that two cores can start dozens at once.

KubeRay makes the pods, and the webhook treats them as any other.
"""

import json

from harness.diagnosis import name_of
from harness.sandbox_ray import SandboxRay, is_ready
from sandbox import wait_for

WAIT = "trap 'exit 7' TERM; /bin/sleep 3600 & wait"
HOLD = "example.com/hold"
GRACE = 60


class LightRay(SandboxRay):
    def __init__(self, sandbox, namespace, name, annotations=None, container=None, **pod_spec):
        super().__init__(sandbox, namespace, name, workers=0)
        self.manifest["metadata"]["annotations"] = {
            f"rayvitals.io/{key}": value for key, value in (annotations or {}).items()
        }
        spec = self.manifest["spec"]["headGroupSpec"]["template"]["spec"]
        ray = spec["containers"][0]
        ray["resources"] = {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"memory": "2Gi"}}
        ray |= {"command": [WAIT], "readinessProbe": {"exec": {"command": ["/bin/true"]}, "periodSeconds": 10}}
        ray |= container or {}
        spec["containers"] += pod_spec.pop("others", [])
        spec |= {"terminationGracePeriodSeconds": GRACE, **pod_spec}


def heads(sandbox, clusters):
    """By their clusters' namespace and name."""
    wanted = {(each.namespace, each.name) for each in clusters}
    pods = json.loads(sandbox.read("/api/v1/pods?labelSelector=ray.io/node-type=head"))["items"]
    found = {(pod["metadata"]["namespace"], pod["metadata"]["labels"]["ray.io/cluster"]): pod for pod in pods}
    return {key: found[key] for key in wanted & found.keys()}


def start(sandbox, clusters):
    def all_ready():
        pods = heads(sandbox, clusters)
        unready = [
            each.name for each in clusters if not is_ready(pods.get((each.namespace, each.name), {"status": {}}))
        ]
        assert not unready
        return pods

    sandbox.apply(*(each.manifest for each in clusters))
    return wait_for("every pod to be Ready", all_ready, timeout=180, interval=1)


def end(sandbox, clusters):
    """Returns the pods as they ended. A finalizer keeps them to be read."""

    def change(kinds, verb, *flags):
        for namespace in {each.namespace for each in clusters}:
            pods = [pod for (where, _), pod in heads(sandbox, clusters).items() if where == namespace]
            names = map(name_of, pods) if kinds == "pods" else (c.name for c in clusters if c.namespace == namespace)
            sandbox.kubectl(verb, kinds, *names, f"--namespace={namespace}", *flags)

    def all_ended():
        pods = heads(sandbox, clusters)
        assert not [key for key, pod in pods.items() if pod["status"]["phase"] not in ("Succeeded", "Failed")]
        return pods

    change("pods", "patch", "--type=merge", f"--patch={json.dumps({'metadata': {'finalizers': [HOLD]}})}")
    try:
        change("rayclusters", "delete", "--wait=false")
        # A container that ignored SIGTERM would outlast this.
        return wait_for("every pod to end", all_ended, timeout=GRACE - 10, interval=1)
    finally:
        change("pods", "patch", "--type=merge", '--patch={"metadata": {"finalizers": null}}')


def has_probe(pod):
    return "rayvitals-probe" in [each["name"] for each in pod["spec"].get("initContainers", ())]


def life(pod):
    """What rayvitals must not change."""
    status = pod["status"]
    ray = next(each for each in status["containerStatuses"] if each["name"] == pod["spec"]["containers"][0]["name"])
    restarts = sum(
        each["restartCount"] for each in status["containerStatuses"] + status.get("initContainerStatuses", [])
    )
    return status["qosClass"], status["phase"], restarts, ray["state"]["terminated"]["exitCode"]
