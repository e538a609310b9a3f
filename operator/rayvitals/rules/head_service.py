"""The ports that KubeRay will give the head Service."""

from collections.abc import Iterator
from typing import NamedTuple

from rayvitals.checks.spec import reasons
from rayvitals.model.finding import Finding
from rayvitals.rules.fields import Field
from rayvitals.rules.groups import Group
from rayvitals.rules.ports import HEAD
from rayvitals.rules.subject import Subject

# For a head whose container declares none.
DEFAULTS = {"gcs-server": 6379, "dashboard": 8265, "client": 10001, "metrics": 8080, "serve": 8000}
FLAGS = {"dashboard": "dashboard-port", "client": "ray-client-server-port", "metrics": "metrics-export-port"}


class Port(NamedTuple):
    name: str
    number: int | None
    target: int | None  # in the pod
    field: Field  # absent for one of KubeRay's
    protocol: str = "TCP"


def check(subject: Subject) -> Iterator[Finding]:
    head = subject.head
    if not head.containers:
        return
    ports = _ports(head)
    yield from _duplicates(ports)
    yield from _missing(subject, ports)
    for port in ports:
        listens = head.whole_param(FLAGS[port.name], HEAD[FLAGS[port.name]]) if port.name in FLAGS else None
        if listens and port.target not in (None, listens):
            problem = f"Ray listens on {listens}, but the head Service's {port.name} port leads to {port.target}"
            fix = f"Make {FLAGS[port.name]} and the container port named {port.name} agree"
            is_needed = subject.kind != "RayCluster" and port.name == "dashboard"
            field = port.field or head.params[FLAGS[port.name]]
            yield field.finding(reasons.SERVICE_PORT_MISSING, problem, fix, is_sure=is_needed)


def _has_virtual_address(head: Group) -> bool:
    """A headless Service's name leads straight to the pod, on every port."""
    if custom := head.field["headService"]:
        return custom["spec"]["clusterIP"].text != "None"
    return head.field["serviceType"].text in ("NodePort", "LoadBalancer")


def _ports(head: Group) -> list[Port]:
    """KubeRay's own come first."""
    declared = {}
    for each in head.ray["ports"].items:
        number = each["containerPort"].number
        name = each["name"].text or f"{number}-port"
        declared[name] = Port(name, number, number, each["containerPort"])
    added = [name for name in DEFAULTS if not declared or (name == "metrics" and name not in declared)]
    custom = []
    for each in head.field["headService"]["spec"]["ports"].items:
        number, target = each["port"].number, each["targetPort"].value if _has_virtual_address(head) else None
        in_pod = None if isinstance(target, str) else target if isinstance(target, int) and target else number
        custom.append(Port(each["name"].text, number, in_pod, each["port"], each["protocol"].text or "TCP"))
    return [*(Port(name, DEFAULTS[name], DEFAULTS[name], Field(None)) for name in added), *declared.values(), *custom]


def _duplicates(ports: list[Port]) -> Iterator[Finding]:
    seen: dict[object, Port] = {}
    for port in ports:
        if port.field and (other := seen.get(port.name) or seen.get((port.number, port.protocol))):
            problem = f"KubeRay also gives the head Service {other.name}: {other.number}, so the API server refuses it"
            yield port.field.finding(reasons.PORT_CONFLICT, problem, "Remove this port, or change its name and number")
        seen |= {port.name: port, (port.number, port.protocol): port}


def _missing(subject: Subject, ports: list[Port]) -> Iterator[Finding]:
    head, names = subject.head, {port.name for port in ports}
    where, gcs = head.ray["ports"], head.whole_param("port", HEAD["port"])
    if gcs and subject.workers and _has_virtual_address(head) and gcs not in {port.number for port in ports}:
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
