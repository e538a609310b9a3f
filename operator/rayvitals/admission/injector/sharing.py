"""Whether the probe may share the pod's process namespace, which is how it sees the live Ray container."""

import re

from rayvitals.model import names
from rayvitals.model.base import Json

# Anyone else's container may need to be PID 1, or hold secrets that Ray code could then read.
KNOWN_CONTAINERS = {
    *("autoscaler", "ray-history-collector", "ray-job-submitter", "wait-for-tls-ip-san", "wait-gcs-ready"),
    names.SIDECAR,
}


def is_allowed(spec: Json, view: str) -> bool:
    """`spec` must show shareProcessNamespace as the user left it."""
    if view == "image" or spec.get("hostPID") or spec.get("shareProcessNamespace") is False:
        return False
    if view == "live" or spec.get("shareProcessNamespace"):
        return True
    ray, *others = spec["containers"] + spec.get("initContainers", [])
    return all(other["name"] in KNOWN_CONTAINERS for other in others) and _ends_in_ray_start(ray)


def _ends_in_ray_start(container: Json) -> bool:
    """A shell that stays on as Ray's parent ignores SIGTERM only as PID 1. Otherwise it dies, and takes Ray along."""
    script = ["", *container.get("command", ()), *container.get("args", ())][-1].replace("\\\n", " ")
    last = re.split(r";|&&|\n", script.strip().rstrip(";"))[-1].strip()
    starts_ray = re.match(r"(exec +)?(ray start\b|\$\{?KUBERAY_GEN_RAY_START_CMD\}?$)", last)
    return bool(starts_ray) and not re.search(r"[&|<>]", last)
