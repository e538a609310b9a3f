"""Ray's ports: their ranges and conflicts, and the ports of the head Service."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from rayvitals.checks.spec import reasons
from rayvitals.model.finding import Finding
from rayvitals.rules import ray_start
from rayvitals.rules.fields import Field
from rayvitals.rules.subject import Group, Subject

MIN_PORT = 1024
NODE_DEFAULTS = {
    "dashboard-port": 8265,
    "dashboard-agent-listen-port": 52365,
    "metrics-export-port": 8080,
    "ray-client-server-port": 10001,
}
HEAD_DEFAULTS = {**NODE_DEFAULTS, "port": 6379}
SERVE_PORT = 8000
WORKER_RANGE = {"min-worker-port": 10002, "max-worker-port": 19999}
# The head Service's ports, if the Ray container declares none.
SERVICE_PORTS = {"gcs-server": 6379, "dashboard": 8265, "client": 10001, "metrics": 8080, "serve": 8000}
PORT_FLAGS = {"dashboard": "dashboard-port", "client": "ray-client-server-port", "metrics": "metrics-export-port"}


class ServicePort(NamedTuple):
    name: str
    number: int | None
    target: int | None  # in the pod
    field: Field  # absent for a port that KubeRay adds
    protocol: str = "TCP"


def check(subject: Subject) -> Iterator[Finding]:
    for group in subject.groups:
        yield from _bounds(group)
        yield from _conflicts(group, is_serving=subject.kind == "RayService")


def _worker_port_list(group: Group) -> list[int]:
    items = (group.param("worker-port-list") or "").split(",")
    return [int(item) for item in items if item.strip().isdecimal() and len(item) < 10]


def _bounds(group: Group) -> Iterator[Finding]:
    for name in (*WORKER_RANGE, "ray-client-server-port", "runtime-env-agent-port"):
        if 0 < (group.int_param(name) or 0) < MIN_PORT:
            yield group.params[name].finding(reasons.INVALID_PARAM, f"Ray takes no port below {MIN_PORT} here")
    listed, field = _worker_port_list(group), group.field["rayStartParams"]["worker-port-list"]
    if not all(MIN_PORT <= port < 2**16 for port in listed):
        yield field.finding(reasons.INVALID_PARAM, f"Ray takes ports from {MIN_PORT} to 65535")
    if len(set(listed)) < len(listed):
        yield field.finding(reasons.PORT_CONFLICT, "a port is listed twice", "List it once")
    low, high = (group.int_param(name, default) for name, default in WORKER_RANGE.items())
    if low and high and MIN_PORT <= high <= low:
        field = group.params.get("max-worker-port") or group.params["min-worker-port"]
        yield field.finding(reasons.INVALID_PARAM, f"max-worker-port ({high}) must be above min-worker-port ({low})")


def _worker_ports(group: Group) -> tuple[Container[int], str]:
    if "worker-port-list" in group.params:
        return set(_worker_port_list(group)), "worker-port-list"
    low, high = (group.int_param(name, default) for name, default in WORKER_RANGE.items())
    return (range(low, high + 1) if low is not None and high else ()), f"the worker ports, {low} to {high}"


def _conflicts(group: Group, *, is_serving: bool) -> Iterator[Finding]:
    defaults = HEAD_DEFAULTS if group.is_head else NODE_DEFAULTS
    worker_ports, described = _worker_ports(group)
    taken = {SERVE_PORT: "Serve's HTTP port"} if is_serving else {}
    # Ports left at their default go first, so that a conflict points at a parameter that the user wrote.
    for name in sorted(ray_start.PORTS, key=lambda name: name in group.params):
        port = group.int_param(name, defaults.get(name))
        if not port or (name == "port" and not group.is_head):
            continue
        if port in taken:
            is_sure = taken[port] in ray_start.PORTS  # Serve's port can be changed in the Serve config
            yield group.params[name].finding(reasons.PORT_CONFLICT, f"{taken[port]} is {port} too", is_sure=is_sure)
        elif port in worker_ports and name in group.params:
            yield group.params[name].finding(reasons.PORT_CONFLICT, f"it is one of {described}")
        elif port in worker_ports:
            bound = "min-worker-port" if port < WORKER_RANGE["min-worker-port"] else "max-worker-port"
            field = group.params.get("worker-port-list") or group.params[bound]
            yield field.finding(reasons.PORT_CONFLICT, f"{name} is {port}, which is one of {described}")
        taken[port] = name


def check_head_service(subject: Subject) -> Iterator[Finding]:
    head = subject.head
    if not head.containers:
        return
    ports = _service_ports(head)
    yield from _duplicates(ports)
    yield from _missing(subject, ports)
    for port in ports:
        flag = PORT_FLAGS.get(port.name, "")
        listens = head.int_param(flag, HEAD_DEFAULTS[flag]) if flag else None
        if listens and port.target not in (None, listens):
            problem = f"Ray listens on {listens}, but the head Service's {port.name} port leads to {port.target}"
            fix = f"Make {flag} and the container port named {port.name} agree"
            is_needed = subject.kind != "RayCluster" and port.name == "dashboard"
            field = port.field or head.params[flag]
            yield field.finding(reasons.SERVICE_PORT_MISSING, problem, fix, is_sure=is_needed)


def _has_cluster_ip(head: Group) -> bool:
    """Without one, the Service's name resolves to the pod, so every port is reachable."""
    if custom := head.field["headService"]:
        return custom["spec"]["clusterIP"].text != "None"
    return head.field["serviceType"].text in ("NodePort", "LoadBalancer")


def _service_ports(head: Group) -> list[ServicePort]:
    """The ports that KubeRay adds come first."""
    declared = {}
    for each in head.ray["ports"].items:
        number = each["containerPort"].number
        name = each["name"].text or f"{number}-port"
        declared[name] = ServicePort(name, number, number, each["containerPort"])
    added = [name for name in SERVICE_PORTS if not declared or (name == "metrics" and name not in declared)]
    custom = []
    for each in head.field["headService"]["spec"]["ports"].items:
        number, target = each["port"].number, each["targetPort"].value if _has_cluster_ip(head) else None
        in_pod = None if isinstance(target, str) else target if isinstance(target, int) and target else number
        custom.append(ServicePort(each["name"].text, number, in_pod, each["port"], each["protocol"].text or "TCP"))
    return [
        *(ServicePort(name, SERVICE_PORTS[name], SERVICE_PORTS[name], Field(None)) for name in added),
        *declared.values(),
        *custom,
    ]


def _duplicates(ports: list[ServicePort]) -> Iterator[Finding]:
    seen: dict[object, ServicePort] = {}
    for port in ports:
        if port.field and (other := seen.get(port.name) or seen.get((port.number, port.protocol))):
            problem = f"KubeRay also gives the head Service {other.name}: {other.number}, so the API server refuses it"
            yield port.field.finding(reasons.PORT_CONFLICT, problem, "Remove this port, or change its name and number")
        seen |= {port.name: port, (port.number, port.protocol): port}


def _missing(subject: Subject, ports: list[ServicePort]) -> Iterator[Finding]:
    head, names = subject.head, {port.name for port in ports}
    where, gcs = head.ray["ports"], head.int_param("port", HEAD_DEFAULTS["port"])
    if gcs and subject.workers and _has_cluster_ip(head) and gcs not in {port.number for port in ports}:
        problem = f"the head Service will have an address of its own, but not port {gcs}, which workers dial"
        others = "" if where.items else ", and dashboard, client and serve too, since a list replaces KubeRay's"
        yield where.finding(reasons.SERVICE_PORT_MISSING, problem, f"Add {{name: gcs, containerPort: {gcs}}}{others}")
    if subject.kind != "RayCluster" and "dashboard" not in names:
        problem = f'KubeRay reaches the cluster of a {subject.kind} by the port named "dashboard"'
        yield where.finding(reasons.SERVICE_PORT_MISSING, problem, "Add {name: dashboard, containerPort: 8265}")
    has_serve = any(name.partition("-")[0] == "serve" for name in names) or subject.root["spec"]["serveService"]
    if subject.kind == "RayService" and not has_serve:
        problem = 'KubeRay makes the Serve Service from the port named "serve"'
        yield where.finding(reasons.SERVICE_PORT_MISSING, problem, "Add {name: serve, containerPort: 8000}")
