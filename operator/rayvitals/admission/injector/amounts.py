"""Resource arithmetic, as Kubernetes does it."""

from decimal import Decimal
from typing import Literal

from rayvitals.model import quantity
from rayvitals.model.base import Json
from rayvitals.objects import raypod

Side = Literal["requests", "limits"]
ZERO = Decimal(0)

# What KubeRay adds to the templates.
AUTOSCALER = {"resources": {"limits": {"cpu": "500m", "memory": "512Mi"}}}
SUBMITTER = {"resources": {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}}


def of_container(container: Json, side: Side, resource: str) -> Decimal:
    resources = container.get("resources") or {}
    # A limit with no request becomes the request. That has happened to a pod by now, but not to a template.
    amounts = {**(resources.get("limits") or {}), **(resources.get(side) or {})}
    return quantity.parse(amounts.get(resource, 0))


def of_pod(spec: Json, side: Side, resource: str) -> Decimal:
    running, peak = ZERO, ZERO
    for container in spec.get("initContainers") or ():
        amount = of_container(container, side, resource)
        peak = max(peak, running + amount)
        running += amount if container.get("restartPolicy") == "Always" else ZERO
    return max(peak, running + sum(of_container(container, side, resource) for container in spec["containers"]))


def of_cluster(cluster: Json, side: Side, resource: str) -> tuple[Decimal, int]:
    """The most that the cluster may come to, and its number of Ray pods then."""
    spec = cluster["spec"]
    autoscaling = spec.get("enableInTreeAutoscaling")
    groups = [(spec["headGroupSpec"], 1)]
    for group in spec.get("workerGroupSpecs") or ():
        counts = ("replicas", "minReplicas", "maxReplicas") if autoscaling else ("replicas", "minReplicas")
        groups.append((group, max(group.get(count) or 0 for count in counts) * (group.get("numOfHosts") or 1)))
    total = sum((of_pod(group["template"]["spec"], side, resource) * count for group, count in groups), ZERO)
    if autoscaling:
        options = spec.get("autoscalerOptions") or {}
        total += of_container(options if options.get("resources") else AUTOSCALER, side, resource)
    if raypod.controlling_owner(cluster, "RayJob"):
        total += of_container(SUBMITTER, side, resource)
    return total, sum(count for _, count in groups)


def qos_class(containers: list[Json]) -> str:
    pairs = [
        (of_container(container, "requests", resource), of_container(container, "limits", resource))
        for container in containers
        for resource in ("cpu", "memory")
    ]
    if all(request == limit > 0 for request, limit in pairs):
        return "Guaranteed"
    return "Burstable" if any(request or limit for request, limit in pairs) else "BestEffort"
