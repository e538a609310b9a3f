"""Ray's ports: against one another, and against the head Service's."""

from collections.abc import Container, Iterator

from rayvitals.model import reasons
from rayvitals.model.finding import Finding
from rayvitals.rules import flags
from rayvitals.rules.fields import Field
from rayvitals.rules.groups import Group
from rayvitals.rules.subject import Subject

LOWEST = 1024
EVERY_NODE = {"dashboard-port": 8265, "dashboard-agent-listen-port": 52365, "metrics-export-port": 8080}
HEAD = {**EVERY_NODE, "port": 6379, "ray-client-server-port": 10001}
WORKER_RANGE = {"min-worker-port": 10002, "max-worker-port": 19999}
# The head Service's ports when the head's container declares none, and the flag that each must agree with.
SERVICE_PORTS = {"gcs-server": 6379, "dashboard": 8265, "client": 10001, "metrics": 8080, "serve": 8000}
SERVED_FLAGS = {"dashboard": "dashboard-port", "client": "ray-client-server-port", "metrics": "metrics-export-port"}


def check(subject: Subject) -> Iterator[Finding]:
    for group in subject.groups:
        yield from _too_low(group)
        yield from _conflicts(group)
    if subject.head.containers:
        yield from _head_service(subject)


def _listed(group: Group) -> list[int]:
    items = (group.param("worker-port-list") or "").split(",")
    return [int(item) for item in items if item.strip().isdecimal() and len(item) < 10]


def _too_low(group: Group) -> Iterator[Finding]:
    for name in (*WORKER_RANGE, "ray-client-server-port", "runtime-env-agent-port"):
        if 0 < (group.whole_param(name) or 0) < LOWEST:
            yield group.params[name].finding(reasons.INVALID_PARAM, f"Ray takes no port below {LOWEST} here")
    if not all(LOWEST <= port < 2**16 for port in _listed(group)):
        yield group.params["worker-port-list"].finding(reasons.INVALID_PARAM, f"Ray takes ports from {LOWEST} to 65535")
    low, high = (group.whole_param(name, default) for name, default in WORKER_RANGE.items())
    if low and high and LOWEST <= high <= low:
        field = group.params.get("max-worker-port") or group.params["min-worker-port"]
        yield field.finding(reasons.INVALID_PARAM, f"max-worker-port ({high}) must be above min-worker-port ({low})")


def _worker_ports(group: Group) -> tuple[Container[int], str]:
    if "worker-port-list" in group.params:
        return set(_listed(group)), "worker-port-list"
    low, high = (group.whole_param(name, default) for name, default in WORKER_RANGE.items())
    return (range(low, high + 1) if low is not None and high else ()), f"the worker ports, {low} to {high}"


def _conflicts(group: Group) -> Iterator[Finding]:
    defaults = HEAD if group.is_head else EVERY_NODE
    worker_ports, described = _worker_ports(group)
    taken: dict[int, str] = {}
    # Defaults first, so that the one to blame is one that was written.
    for name in sorted(flags.PORTS, key=lambda name: name in group.params):
        port = group.whole_param(name, defaults.get(name))
        if not port or (name == "port" and not group.is_head):
            continue
        if port in taken:
            yield group.params[name].finding(reasons.PORT_CONFLICT, f"{taken[port]} is {port} too")
        elif port in worker_ports and name in group.params:
            yield group.params[name].finding(reasons.PORT_CONFLICT, f"it is one of {described}")
        elif port in worker_ports:
            bound = "min-worker-port" if port < WORKER_RANGE["min-worker-port"] else "max-worker-port"
            field = group.params.get("worker-port-list") or group.params[bound]
            yield field.finding(reasons.PORT_CONFLICT, f"{name} is {port}, which is one of {described}")
        taken[port] = name


def _head_service(subject: Subject) -> Iterator[Finding]:
    head, custom = subject.head, subject.head.field["headService"]
    declared = [(each["name"].text, each["containerPort"]) for each in head.ray["ports"].items]
    added = [(each["name"].text, each["port"]) for each in custom["spec"]["ports"].items]
    ports = {name: field.number for name, field in declared + added}
    ports = ports if declared else SERVICE_PORTS | ports
    numbers = {field.number for _, field in declared + added} | set(ports.values())
    where = head.ray["ports"]

    gcs = head.whole_param("port", HEAD["port"])
    if gcs and gcs not in numbers and subject.workers and _has_virtual_address(head):
        problem = f"the head Service will have an address of its own, but not port {gcs}, which workers dial"
        yield where.finding(reasons.SERVICE_PORT_MISSING, problem, f"Add {{name: gcs-server, containerPort: {gcs}}}")
    needs_dashboard = subject.kind != "RayCluster"
    if needs_dashboard and "dashboard" not in ports:
        problem = f'KubeRay reaches the cluster of a {subject.kind} by the port named "dashboard"'
        yield where.finding(reasons.SERVICE_PORT_MISSING, problem, "Add {name: dashboard, containerPort: 8265}")
    has_serve = any(name.partition("-")[0] == "serve" for name in ports) or subject.root["spec"]["serveService"]
    if subject.kind == "RayService" and not has_serve:
        problem = 'KubeRay makes the Serve Service from the port named "serve"'
        yield where.finding(reasons.SERVICE_PORT_MISSING, problem, "Add {name: serve, containerPort: 8000}")
    for name, flag in SERVED_FLAGS.items():
        listens = head.whole_param(flag, HEAD[flag])
        if listens and ports.get(name) not in (None, listens):
            field: Field = dict(declared + added).get(name) or head.params[flag]
            problem = f"Ray listens on {listens}, but the head Service's {name} port will be {ports[name]}"
            fix = f"Make {flag} and the container port named {name} agree"
            yield field.finding(
                reasons.SERVICE_PORT_MISSING, problem, fix, is_sure=needs_dashboard and name == "dashboard"
            )


def _has_virtual_address(head: Group) -> bool:
    """A headless Service's name leads straight to the pod, on every port."""
    if custom := head.field["headService"]:
        return custom["spec"]["clusterIP"].text != "None"
    return head.field["serviceType"].text in ("NodePort", "LoadBalancer")
