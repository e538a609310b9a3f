"""The `ray start` command line that KubeRay writes for a group."""

import math
import re

from kubernetes.utils.quantity import parse_quantity

METRICS_PORT = 8080
SHELL = ("/bin/bash", "-c", "--")
_TAKE_A_BOOLEAN = ("include-dashboard", "include-log-monitor", "log-color")


def start_params(group, defaults):
    """The group's rayStartParams, completed from the defaults and its Ray container's resources."""
    resources = group["template"]["spec"]["containers"][0].get("resources") or {}
    limits, requests = resources.get("limits") or {}, resources.get("requests") or {}
    gpus = [limits[name] for name in sorted(limits) if re.search(r"gpu$|^nvidia\.com/mig-", name)]
    amounts = {
        "num-cpus": _whole(limits.get("cpu", 0)) or _whole(requests.get("cpu", 0)),
        "memory": _whole(limits.get("memory", 0)),
        "num-gpus": _whole(gpus[0]) if gpus else 0,
    }
    params = {
        "metrics-export-port": METRICS_PORT,
        "dashboard-agent-listen-port": 52365,
        **{flag: amount for flag, amount in amounts.items() if amount},
        **defaults,
        **(group.get("rayStartParams") or {}),
        "block": "true",
    }
    return {flag: str(value) for flag, value in params.items()}


def ray_start(params, *, head):
    """The doubled and trailing spaces are KubeRay's, and whatever parses the line must cope with them."""
    flags = ""
    for flag, value in sorted(params.items()):
        if flag in _TAKE_A_BOOLEAN or value.lower() not in ("true", "false"):
            flags += f" --{flag}={value} "
        elif value.lower() == "true":
            flags += f" --{flag} "
    return f"ray start --head {flags}" if head else f"ray start {flags}"


def set_command(container, start):
    """Run the user's command and then Ray, unless the user's command starts Ray itself."""
    own = "".join(f" {word} " for key in ("command", "args") for word in container.get(key) or [])
    if "ray start" not in own:
        script = f"ulimit -n ${{RAY_START_ULIMIT_OPEN_FILES:-65536}}; {start}"
        container.update(command=list(SHELL), args=[f"{own} && {script}" if own else script])


def _whole(quantity):
    return math.ceil(parse_quantity(quantity))
