"""DNS, the host's network, and the addresses that Ray is given."""

import re
from collections.abc import Iterator

from rayvitals.checks.spec import reasons
from rayvitals.model import addresses
from rayvitals.model.finding import Finding
from rayvitals.rules.groups import Group
from rayvitals.rules.subject import Subject

HOST_AND_PORT = re.compile(r"(?P<host>[\w.-]{1,253}|\[[0-9a-fA-F:]{2,45}\]):(?P<port>\d{1,5})")


def check(subject: Subject) -> Iterator[Finding]:
    for group in subject.groups:
        yield from _dns(subject, group)
        yield from _head_address(subject, group)
        yield from _own_address(subject, group)
        yield from _variables(group)
    yield from _host_ports(subject)
    yield from _dashboard(subject)


def _is_local(host: str) -> bool:
    return host == "localhost" or addresses.is_loopback(host)


def _dns(subject: Subject, group: Group) -> Iterator[Finding]:
    pod, policy = group.pod, group.pod["dnsPolicy"]
    is_on_host = pod["hostNetwork"].is_true
    resolvers = (addresses.parse(each.text) for each in pod["dnsConfig"]["nameservers"].items)
    aliases = (name.text for alias in pod["hostAliases"].items for name in alias["hostnames"].items)
    has_own = any(not (each and each.is_global) for each in resolvers) or any("-svc" in name for name in aliases)
    if has_own or (group.is_head and not subject.autoscales):  # only the autoscaler looks a name up
        return
    if policy.text in ("Default", "None") or (is_on_host and policy.text != "ClusterFirstWithHostNet"):
        cause = "with hostNetwork, the pod" if policy.text in ("", "ClusterFirst") else "the pod"
        needed = "the API server" if group.is_head else "the head Service"
        fix = 'Write "ClusterFirstWithHostNet"' if is_on_host else "Remove it"
        problem = f"{cause} does not use the cluster's DNS, so it cannot find {needed}"
        yield policy.finding(reasons.NO_CLUSTER_DNS, problem, fix, is_sure=not group.is_head)


def _host_ports(subject: Subject) -> Iterator[Finding]:
    on_host = [group for group in subject.groups if group.pod["hostNetwork"].is_true]
    if sum(group.most_pods(autoscales=subject.autoscales) for group in on_host) > 1:
        for group in on_host:
            if not group.pod["affinity"]["podAntiAffinity"] and not group.pod["topologySpreadConstraints"]:
                problem = "the pods have the same fixed ports, so a second one for a node stays Pending or fails"
                yield group.pod["hostNetwork"].finding(reasons.HOST_PORTS_CLASH, problem)


def _head_address(subject: Subject, group: Group) -> Iterator[Finding]:
    address = group.param("address")
    if group.is_head or address in (None, "auto"):  # "auto" takes KubeRay's RAY_ADDRESS
        return
    field, fix, match = (
        group.params["address"],
        "Remove it: KubeRay sets the right one",
        HOST_AND_PORT.fullmatch(address or ""),
    )
    service = subject.head.field["headService"]["metadata"]["name"].text or f"{subject.metadata['name'].text}-head-svc"
    gcs_port = subject.head.whole_param("port", 6379)
    if match is None:
        yield field.finding(reasons.UNUSABLE_ADDRESS, "a worker needs the head's HOST:PORT, with no scheme", fix)
    elif match["host"].partition(".")[0] != service:
        is_sure = _is_local(match["host"]) and len(group.containers) == 1 and not group.pod["hostNetwork"].is_true
        yield field.finding(reasons.UNUSABLE_ADDRESS, "it is not this cluster's head Service", fix, is_sure=is_sure)
    elif gcs_port and int(match["port"]) != gcs_port:
        is_sure = not subject.head.field["headService"]["spec"]["ports"]
        yield field.finding(reasons.UNUSABLE_ADDRESS, f"the head listens on port {gcs_port}", fix, is_sure=is_sure)


def _own_address(subject: Subject, group: Group) -> Iterator[Finding]:
    address = group.param("node-ip-address")
    if address and subject.workers and (_is_local(address) or addresses.parse(address)):
        problem = "other pods are told to reach this one there, and a pod's address is not known in advance"
        fix = "Remove it, or use a variable that holds status.podIP"
        yield group.params["node-ip-address"].finding(reasons.UNUSABLE_ADDRESS, problem, fix, is_sure=False)


def _variables(group: Group) -> Iterator[Finding]:
    for name in group.env:
        value = group.variable(name)
        if value and (problem := _problem_of_variable(name, value, is_head=group.is_head)):
            yield group.env[name]["value"].finding(reasons.UNUSABLE_ADDRESS, *problem, is_sure=False)


def _problem_of_variable(name: str, value: str, *, is_head: bool) -> tuple[str, str] | None:
    host = value.rpartition(":")[0] or value
    if name == "RAY_ADDRESS" and "://" in value:
        return "RAY_ADDRESS in a Ray pod must be the GCS's HOST:PORT, or ray.init() there fails", "Remove it"
    if name in ("RAY_ADDRESS", "RAY_IP", "FQ_RAY_IP") and not is_head and _is_local(host):
        return f"{name} leads a worker to itself, and not to the head", "Remove it"
    if name == "RAY_PORT" and not value.isdecimal():
        return "RAY_PORT must be a number", "Remove it"
    if name == "RAY_REDIS_ADDRESS" and not re.search(r":\d+/?$", value[-20:]):
        return "RAY_REDIS_ADDRESS must end in its port", "Write HOST:PORT"
    if name in ("RAY_GRAFANA_HOST", "RAY_PROMETHEUS_HOST") and value != "DISABLED" and "://" not in value:
        return f"{name} must be a URL", "Start it with http://"
    if name in ("MASTER_ADDR", "VLLM_HOST_IP") and (_is_local(value) or value == "0.0.0.0"):
        return f"with this {name}, a job cannot span pods", "Remove it, or take it from status.podIP"
    if name in ("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME") and value in ("lo", "=lo"):
        return f"with this {name}, a job cannot span pods", "Name the pod's own interface, usually eth0"
    return None


def _dashboard(subject: Subject) -> Iterator[Finding]:
    head = subject.head
    if subject.kind == "RayCluster":
        return
    problem = f"KubeRay runs a {subject.kind} through the dashboard, from outside the pod"
    if (head.param("include-dashboard") or "").lower() in ("false", "f", "no", "n", "off", "0"):
        yield head.params["include-dashboard"].finding(reasons.INVALID_PARAM, problem, "Remove it")
    if _is_local(head.param("dashboard-host") or ""):
        is_sure = len(head.containers) == 1  # another may be a proxy
        yield head.params["dashboard-host"].finding(reasons.UNUSABLE_ADDRESS, problem, is_sure=is_sure)
