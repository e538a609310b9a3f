"""What a pod's spec and status say of its Ray container's health. It is kept for every pod, so it holds no raw text."""

import re
from dataclasses import dataclass

from rayvitals.model import quantity
from rayvitals.model.base import Json
from rayvitals.model.health import exits, obstacles
from rayvitals.model.health.exits import Exit
from rayvitals.model.health.obstacles import Obstacle
from rayvitals.model.health.status import PodStatus, seconds

GPU_RESOURCES = {"nvidia": r"nvidia\.com/(gpu(\.shared)?|mig-.+)", "amd": r"amd\.com/gpu"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Health:
    obstacle: Obstacle | None = None
    last_exit: Exit | None = None
    initialising: str | None = None  # the init container that Ray waits for
    running_since: float | None = None  # of the Ray container
    readiness_since: float | None = None  # when the pod last became ready, or unready
    gpu_vendors: tuple[str, ...] = ()


def read(pod: Json) -> Health:
    status = PodStatus(pod)
    return Health(
        obstacle=obstacles.read(status),
        last_exit=exits.read(status),
        initialising=next((each.name for each in status.unfinished_inits if not each.is_sidecar), None),
        running_since=status.ray.running_since,
        readiness_since=seconds(status.condition("Ready").get("lastTransitionTime")),
        gpu_vendors=_gpu_vendors(status.ray.spec),
    )


def _gpu_vendors(container: Json) -> tuple[str, ...]:
    limits = container.get("resources", {}).get("limits", {})
    return tuple(
        vendor
        for vendor, pattern in GPU_RESOURCES.items()
        if any(re.fullmatch(pattern, name) and quantity.parse(amount) for name, amount in limits.items())
    )
