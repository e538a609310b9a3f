"""Resource arithmetic, as Kubernetes does it."""

from decimal import Decimal
from typing import Literal

from rayvitals.model import quantity
from rayvitals.model.base import Json

Side = Literal["requests", "limits"]
ZERO = Decimal(0)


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
    """The total for the pods that the spec asks for, and their number."""
    spec = cluster["spec"]
    groups = [(spec["headGroupSpec"], 1)]
    for group in spec.get("workerGroupSpecs") or ():
        replicas = max(group.get("replicas") or 0, group.get("minReplicas") or 0)
        groups.append((group, replicas * (group.get("numOfHosts") or 1)))
    total = sum((of_pod(group["template"]["spec"], side, resource) * count for group, count in groups), ZERO)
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
