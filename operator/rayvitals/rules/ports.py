"""Ray's ports, against one another."""

from collections.abc import Container, Iterator

from rayvitals.checks.spec import reasons
from rayvitals.model.finding import Finding
from rayvitals.rules import flags
from rayvitals.rules.groups import Group
from rayvitals.rules.subject import Subject

LOWEST = 1024
EVERY_NODE = {
    "dashboard-port": 8265,
    "dashboard-agent-listen-port": 52365,
    "metrics-export-port": 8080,
    "ray-client-server-port": 10001,
}
HEAD = {**EVERY_NODE, "port": 6379}
SERVE_PORT = 8000
WORKER_RANGE = {"min-worker-port": 10002, "max-worker-port": 19999}


def check(subject: Subject) -> Iterator[Finding]:
    for group in subject.groups:
        yield from _bounds(group)
        yield from _conflicts(group, is_serving=subject.kind == "RayService")


def _listed(group: Group) -> list[int]:
    items = (group.param("worker-port-list") or "").split(",")
    return [int(item) for item in items if item.strip().isdecimal() and len(item) < 10]


def _bounds(group: Group) -> Iterator[Finding]:
    for name in (*WORKER_RANGE, "ray-client-server-port", "runtime-env-agent-port"):
        if 0 < (group.whole_param(name) or 0) < LOWEST:
            yield group.params[name].finding(reasons.INVALID_PARAM, f"Ray takes no port below {LOWEST} here")
    if not all(LOWEST <= port < 2**16 for port in _listed(group)):
        yield group.params["worker-port-list"].finding(reasons.INVALID_PARAM, f"Ray takes ports from {LOWEST} to 65535")
    if len(set(_listed(group))) < len(_listed(group)):
        yield group.params["worker-port-list"].finding(reasons.PORT_CONFLICT, "a port is listed twice", "List it once")
    low, high = (group.whole_param(name, default) for name, default in WORKER_RANGE.items())
    if low and high and LOWEST <= high <= low:
        field = group.params.get("max-worker-port") or group.params["min-worker-port"]
        yield field.finding(reasons.INVALID_PARAM, f"max-worker-port ({high}) must be above min-worker-port ({low})")


def _worker_ports(group: Group) -> tuple[Container[int], str]:
    if "worker-port-list" in group.params:
        return set(_listed(group)), "worker-port-list"
    low, high = (group.whole_param(name, default) for name, default in WORKER_RANGE.items())
    return (range(low, high + 1) if low is not None and high else ()), f"the worker ports, {low} to {high}"


def _conflicts(group: Group, *, is_serving: bool) -> Iterator[Finding]:
    defaults = HEAD if group.is_head else EVERY_NODE
    worker_ports, described = _worker_ports(group)
    taken = {SERVE_PORT: "Serve's HTTP port"} if is_serving else {}
    # Defaults first, so that the one to blame is one that was written.
    for name in sorted(flags.PORTS, key=lambda name: name in group.params):
        port = group.whole_param(name, defaults.get(name))
        if not port or (name == "port" and not group.is_head):
            continue
        if port in taken:
            is_sure = taken[port] in flags.PORTS  # Serve's can be moved in its own config
            yield group.params[name].finding(reasons.PORT_CONFLICT, f"{taken[port]} is {port} too", is_sure=is_sure)
        elif port in worker_ports and name in group.params:
            yield group.params[name].finding(reasons.PORT_CONFLICT, f"it is one of {described}")
        elif port in worker_ports:
            bound = "min-worker-port" if port < WORKER_RANGE["min-worker-port"] else "max-worker-port"
            field = group.params.get("worker-port-list") or group.params[bound]
            yield field.finding(reasons.PORT_CONFLICT, f"{name} is {port}, which is one of {described}")
        taken[port] = name
