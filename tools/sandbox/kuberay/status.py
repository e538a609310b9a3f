"""The status that KubeRay gives a RayCluster. Pure."""

from sandbox.kuberay.scaling import desired_workers, in_group


def next_status(cluster, pods, service, failure, now):
    """The stored status with KubeRay's part brought up to date. Others' conditions stay as they are."""
    status = dict(cluster.get("status", {}))
    head = next(iter(in_group(pods, "headgroup")), None)
    desired = sum(map(desired_workers, cluster["spec"].get("workerGroupSpecs", [])))
    all_ready = len(pods) == desired + 1 and all(map(_is_ready, pods))
    suspend = bool(cluster["spec"].get("suspend"))
    suspended = suspend and not pods

    # `ready` and RayClusterProvisioned latch: broken pods do not take them back.
    if suspended or all_ready:
        status["state"] = "suspended" if suspended else "ready"
    status["head"] = _head(head, service)
    status["desiredWorkerReplicas"] = desired
    workers = [pod for pod in pods if pod is not head]
    status["availableWorkerReplicas"] = sum(pod["status"].get("phase") == "Running" for pod in workers)
    status["readyWorkerReplicas"] = sum(map(_is_ready, workers))

    conditions = {condition["type"]: condition for condition in status.get("conditions", [])}
    was_provisioned = conditions.get("RayClusterProvisioned", {}).get("status") == "True"
    provisioned = not suspended and (all_ready or was_provisioned)
    verdicts = {
        "HeadPodReady": _head_verdict(head),
        "RayClusterProvisioned": (
            provisioned,
            "AllPodRunningAndReadyFirstTime" if provisioned else "RayClusterPodsProvisioning",
        ),
        "RayClusterSuspended": (suspended, "RayClusterSuspended"),
        "RayClusterSuspending": (suspend and not suspended, "RayClusterSuspending"),
    }
    if failure:
        verdicts["ReplicaFailure"] = (True, *failure)
    else:
        conditions.pop("ReplicaFailure", None)
    for kind, verdict in verdicts.items():
        conditions[kind] = _condition(conditions.get(kind, {}), now, kind, *verdict)
    return {**status, "conditions": list(conditions.values())}


def _head(pod, service):
    pod_ip = pod and pod["status"].get("podIP")
    service_ip = service["spec"]["clusterIP"]
    head = {
        "serviceName": service["metadata"]["name"],
        "serviceIP": pod_ip if service_ip == "None" else service_ip,
        "podName": pod and pod["metadata"]["name"],
        "podIP": pod_ip,
    }
    return {key: value for key, value in head.items() if value}


def _head_verdict(pod):
    if not pod:
        return False, "HeadPodNotFound"
    return (True, "HeadPodRunningAndReady") if _is_ready(pod) else (False, "ContainersNotReady")


def _is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def _condition(previous, now, kind, holds, reason, message="Set by the sandbox's stand-in for KubeRay"):
    since = previous["lastTransitionTime"] if previous.get("status") == str(holds) else now
    return {"type": kind, "status": str(holds), "reason": reason, "message": message, "lastTransitionTime": since}
