"""Pods as the API shows them when their containers wait, run or have ended. Times are seconds before NOW."""

from datetime import UTC, datetime

from harness.builders import NOW, Cluster
from rayvitals.checks.common.state import DeadPod
from rayvitals.checks.processes.sections import LIMITS
from rayvitals.objects import pods
from support import specs

PROCESSES = "ProcessesHealthy"
WELL = ("True", "Running")


def ago(seconds):
    return datetime.fromtimestamp(NOW - seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def running(since):
    return {"running": {"startedAt": ago(since)}}


def waiting(reason="CrashLoopBackOff", message=""):
    return {"waiting": {"reason": reason, "message": message}}


def ended(code=1, log="", at=5, lasted=3, reason="Error"):
    times = {"startedAt": ago(at + lasted), "finishedAt": ago(at)}
    return {"terminated": {"exitCode": code, "reason": reason, "message": log, **times}}


def oom_killed(**times):
    return ended(137, reason="OOMKilled", **times)


def container(state, last=None, restarts=0, ready=False):
    return {"state": state, "lastState": last or {}, "restartCount": restarts, "ready": ready}


def pod(ray=None, *, init=None, probe=None, age=3600, ready_since=None, head=False, **status):
    """`init` is the status of an init container named fetch, which runs after the probe."""
    resource = specs.injected(specs.head_pod() if head else specs.worker_pod())
    resource["metadata"]["creationTimestamp"] = ago(age)
    spec = resource["spec"]
    spec["nodeName"] = "node1"
    spec["initContainers"][1:] = [{"name": "fetch", "image": "git:2"}]
    ray = ray or container(waiting("PodInitializing"))
    readiness = {"type": "Ready", "status": str(ray["ready"]), "lastTransitionTime": ago(ready_since or age)}
    resource["status"] = {
        "startTime": ago(age),
        "conditions": [{"type": "PodScheduled", "status": "True", "lastTransitionTime": ago(age)}, readiness],
        "containerStatuses": [{"name": specs.ray(resource)["name"], **ray}],
        "initContainerStatuses": [
            {"name": "rayvitals-probe", **(probe or container(running(age), ready=True))},
            {"name": "fetch", **(init or container(ended(0, at=age - 3, reason="Completed")))},
        ],
        **status,
    }
    return resource


def member(resource, name):
    resource["metadata"] |= {"name": name, "uid": name}
    return pods.member(resource)


def cluster_with(resource, name="w1", cluster=None, view=None, **limits):
    """The pod takes the place of a healthy one. Its probe sees a raylet only while it is ready."""
    cluster = cluster or Cluster()
    pod = cluster.pods[name] = member(resource, name)
    if view or not pod.ready:
        view = view or ("starting" if pod.ray_running else "image")
        cluster.report(name, limits=LIMITS.validate({"view": view, **limits}))
    return cluster


def with_deaths(*ends, cluster=None, **status):
    """Workers under restartPolicy Never, each made 2 s before its Ray container started."""
    cluster = cluster or Cluster()
    for end in ends:
        started, at = (
            datetime.fromisoformat(end["terminated"][key]).timestamp() for key in ("startedAt", "finishedAt")
        )
        resource = pod(container(end), age=NOW - started + 2, **status)
        resource["spec"]["restartPolicy"] = "Never"
        cluster.dead_pods.append(DeadPod(member(resource, f"dead{len(cluster.dead_pods)}"), None, at))
    return cluster
