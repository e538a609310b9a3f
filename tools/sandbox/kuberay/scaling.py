"""Which pods of a RayCluster to make and which to delete. Pure."""

from sandbox.kuberay.pods import REPLICA_INDEX, head_pod, worker_pod


def desired_workers(group):
    if group.get("suspend"):
        return 0
    replicas = max(group.get("replicas", 0), group.get("minReplicas", 0))
    return min(replicas, group.get("maxReplicas", replicas))


def plan(cluster, pods):
    """The pods to create, and those to delete. As in KubeRay, a terminating pod holds its place."""
    if cluster["spec"].get("suspend"):
        return [], _not_terminating(pods)
    to_create = [] if in_group(pods, "headgroup") else [head_pod(cluster)]
    to_delete = [pod for pod in pods if _is_dead(pod)]
    for group in cluster["spec"].get("workerGroupSpecs", []):
        named = group.get("scaleStrategy", {}).get("workersToDelete", [])
        members = in_group(pods, group["groupName"])
        to_delete += [pod for pod in members if pod["metadata"]["name"] in named and pod not in to_delete]
        wanted = desired_workers(group)
        taken = {pod["metadata"]["labels"].get(REPLICA_INDEX) for pod in members}
        free = [index for index in range(wanted) if str(index) not in taken]
        to_create += [worker_pod(cluster, group, index) for index in free[: max(wanted - len(members), 0)]]
        # An autoscaler names the workers that should go.
        if group.get("suspend") or not cluster["spec"].get("enableInTreeAutoscaling"):
            to_delete += [pod for pod in _not_terminating(members) if pod not in to_delete][wanted:]
    return to_create, _not_terminating(to_delete)


def in_group(pods, name):
    return [pod for pod in pods if pod["metadata"]["labels"].get("ray.io/group") == name]


def _not_terminating(pods):
    return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def _is_dead(pod):
    ray = pod["spec"]["containers"][0]["name"]
    states = {status["name"]: status["state"] for status in pod["status"].get("containerStatuses", [])}
    stays_down = pod["spec"]["restartPolicy"] == "Never" and "terminated" in states.get(ray, {})
    return stays_down or pod["status"].get("phase") in ("Failed", "Succeeded")
