"""Sizes the sidecar so that the pod is admitted, classed and scheduled as it would be without it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Decimal

from rayvitals.admission.injector import amounts
from rayvitals.admission.injector.amounts import ZERO, Side
from rayvitals.admission.injector.context import Obstacle, Surroundings, Unsafe
from rayvitals.model import quantity
from rayvitals.model.base import Json

CPU = quantity.parse("50m")  # with 10m, a busy Ray starves it
MEMORY_REQUEST = quantity.parse("32Mi")
MEMORY_LIMIT = quantity.parse("64Mi")
MEMORY_LIMIT_FOR_OBJECT_STORES = quantity.parse("384Mi")
# Set only where a rule demands a limit. Of anything else, such as a GPU, the sidecar takes an explicit zero.
LIMITS_ON_DEMAND = {"cpu": quantity.parse("100m"), "ephemeral-storage": quantity.parse("64Mi")}
# A LimitRange may raise the request this far. Beyond it, the probe is not worth its price.
MOST = {"cpu": quantity.parse("250m"), "memory": quantity.parse("512Mi"), "ephemeral-storage": quantity.parse("1Gi")}

GANG_SCHEDULERS = ("volcano", "yunikorn", "kai-scheduler", "scheduler-plugins")
GANG_MARKS = {
    "kueue.x-k8s.io/queue-name",
    "kueue.x-k8s.io/workload",
    "ray.io/gang-scheduling-enabled",
    "scheduling.k8s.io/group-name",
    "scheduling.x-k8s.io/pod-group",
    "yunikorn.apache.org/task-group-name",
}


@dataclass
class Size:
    requests: dict[str, Decimal] = field(default_factory=dict)
    limits: dict[str, Decimal] = field(default_factory=dict)

    def amount(self, side: Side, resource: str) -> Decimal:
        return (self.requests if side == "requests" else self.limits).get(resource, ZERO)

    def give_up(self, side: Side, resource: str) -> None:
        """An explicit zero satisfies a quota and counts for nothing. As a limit, it means none."""
        self.requests[resource] = ZERO
        if side == "limits":
            self.limits[resource] = ZERO

    def as_resources(self) -> Json:
        sides = {"requests": self.requests, "limits": self.limits}
        return {side: {r: quantity.render(a) for r, a in sorted(held.items())} for side, held in sides.items() if held}


def resources(pod: Json, surroundings: Surroundings) -> Json:
    spec = pod["spec"]
    containers = [*spec["containers"], *spec.get("initContainers", ())]
    qos = amounts.qos_class(containers)
    rules = [rule for limit_range in surroundings.limit_ranges for rule in limit_range["spec"].get("limits") or ()]

    is_gang = _is_gang_scheduled(pod, surroundings.cluster)
    # Under pod-level resources the sidecar shares the pod's, which its own might overrun.
    size = Size()
    if qos != "BestEffort" and not spec.get("resources"):
        size = _wanted(surroundings, rules, is_guaranteed=qos == "Guaranteed")
    if is_gang:
        size.requests = dict.fromkeys(size.requests, ZERO)
    if qos != "Guaranteed":
        for _, side, resource in list(_tight_quotas(size, spec, surroundings)):
            size.give_up(side, resource)
    _obey_container_rules(size, [rule for rule in rules if rule["type"] == "Container"])

    if is_gang and (any(size.requests.values()) or (size.limits and qos == "Guaranteed")):
        obstacle = "the Guaranteed QoS class" if qos == "Guaranteed" else "the namespace's LimitRange"
        raise Unsafe(
            Obstacle.RESOURCES, f"the gang scheduler needs it to request nothing, which {obstacle} does not allow"
        )
    if spec.get("resources") and size.requests:
        raise Unsafe(Obstacle.RESOURCES, "the namespace's LimitRange would make it overrun the pod-level resources")
    if not spec.get("resources") and amounts.qos_class([*containers, {"resources": size.as_resources()}]) != qos:
        raise Unsafe(
            Obstacle.RESOURCES, f"under the namespace's LimitRange it would change the pod's QoS class from {qos}"
        )
    _check_pod_rules(size, spec, [rule for rule in rules if rule["type"] == "Pod"])
    for name, side, resource in _tight_quotas(size, spec, surroundings):
        raise Unsafe(
            Obstacle.RESOURCES, f"the ResourceQuota {name} may need the {side}.{resource} that it would have to take"
        )
    return size.as_resources()


def _wanted(surroundings: Surroundings, rules: list[Json], *, is_guaranteed: bool) -> Size:
    limits = {"memory": MEMORY_LIMIT_FOR_OBJECT_STORES if surroundings.policy.declares_object_uris else MEMORY_LIMIT}
    if is_guaranteed:
        return Size({**limits, "cpu": CPU}, {**limits, "cpu": CPU})
    if _cpu_limit_is_demanded(rules, surroundings):
        limits["cpu"] = LIMITS_ON_DEMAND["cpu"]
    return Size({"cpu": CPU, "memory": MEMORY_REQUEST}, limits)


def _is_gang_scheduled(pod: Json, cluster: Json) -> bool:
    """They size the gang from the templates, and YuniKorn drops the reservation of a pod that turns out larger."""
    marks = {key for of in (pod, cluster) for kind in ("labels", "annotations") for key in of["metadata"].get(kind, ())}
    return pod["spec"].get("schedulerName", "").startswith(GANG_SCHEDULERS) or bool(marks & GANG_MARKS)


def _bounds(rules: list[Json], bound: str, resource: str) -> list[Decimal]:
    return [quantity.parse(rule[bound][resource]) for rule in rules if resource in rule.get(bound, ())]


def _demands_limit(rules: list[Json], resource: str) -> bool:
    return any(_bounds(rules, bound, resource) for bound in ("default", "max", "maxLimitRequestRatio"))


def _cpu_limit_is_demanded(rules: list[Json], surroundings: Surroundings) -> bool:
    in_quota = any("limits.cpu" in quota["spec"].get("hard", ()) for quota in surroundings.quotas)
    return in_quota or _demands_limit(rules, "cpu")


def _obey_container_rules(size: Size, rules: list[Json]) -> None:
    """Whatever is left unset would be filled with the namespace's defaults, which are sized for real workloads."""
    bounds = ("default", "defaultRequest", "min", "max", "maxLimitRequestRatio")
    for resource in {resource for rule in rules for bound in bounds for resource in rule.get(bound, ())}:
        request = max([size.requests.get(resource, ZERO), *_bounds(rules, "min", resource)])
        if resource in size.limits or _demands_limit(rules, resource):
            limit = max(size.limits.get(resource, LIMITS_ON_DEMAND.get(resource, ZERO)), request)
            ceiling = min([limit, *_bounds(rules, "max", resource)])
            if ceiling < (limit if resource == "memory" else request):
                raise Unsafe(Obstacle.RESOURCES, f"the namespace's LimitRange allows a container too little {resource}")
            size.limits[resource] = ceiling
            step = Decimal("0.001") if resource == "cpu" else Decimal(1)
            for ratio in _bounds(rules, "maxLimitRequestRatio", resource):
                if not ceiling:
                    raise Unsafe(Obstacle.RESOURCES, f"the namespace's LimitRange would make it take some {resource}")
                request = max(request, (ceiling / ratio).quantize(step, ROUND_CEILING))
        if request > MOST.get(resource, ZERO):
            raise Unsafe(
                Obstacle.RESOURCES,
                f"the namespace's LimitRange would make it request {quantity.render(request)} of {resource}",
            )
        size.requests[resource] = request


def _check_pod_rules(size: Size, spec: Json, rules: list[Json]) -> None:
    for resource in size.requests:
        request = amounts.of_pod(spec, "requests", resource) + size.amount("requests", resource)
        limit = amounts.of_pod(spec, "limits", resource) + size.amount("limits", resource)
        too_large = any(max(request, limit) > most for most in _bounds(rules, "max", resource))
        if too_large or any(limit > request * ratio for ratio in _bounds(rules, "maxLimitRequestRatio", resource)):
            raise Unsafe(Obstacle.RESOURCES, f"it would take the pod past the namespace's LimitRange for {resource}")


def _tight_quotas(size: Size, spec: Json, surroundings: Surroundings) -> Iterator[tuple[str, Side, str]]:
    """Where the sidecars could take what a quota holds for this pod, or for one that the cluster makes later."""
    for quota in surroundings.quotas:
        for key, value in quota["spec"].get("hard", {}).items():
            side: Side = "limits" if key.startswith("limits.") else "requests"
            resource = key.removeprefix(f"{side}.")
            if not (ours := size.amount(side, resource)):
                continue
            hard, own = quantity.parse(value), amounts.of_pod(spec, side, resource)
            used = quantity.parse(quota.get("status", {}).get("used", {}).get(key, 0))
            whole_cluster, pods = amounts.of_cluster(surroundings.cluster, side, resource)
            # A quota too small for the pod alone has a scope that leaves the pod out, or refuses it anyway.
            if own <= hard < max(used + own + ours, whole_cluster + ours * pods):
                yield quota["metadata"]["name"], side, resource
