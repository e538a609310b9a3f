"""Token authentication, network policies and TLS, where KubeRay sets them up."""

import re
from collections.abc import Iterator

from rayvitals.model.finding import Finding
from rayvitals.rules.refusals.common import mounts_like, named, older_ray, refusal, refusals, taken
from rayvitals.rules.subject import Subject

TLS_VARIABLES = ("RAY_USE_TLS", "RAY_TLS_CA_CERT", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY")
LEFT_OPEN = {"DenyAllIngress": "egress", "DenyAllEgress": "ingress"}
DNS_LABEL = re.compile(r"[a-z0-9][a-z0-9-]{0,62}(?<!-)")


def check(subject: Subject) -> Iterator[Finding]:
    yield from _authentication(subject)
    if subject.cluster["networkPolicy"]:
        yield from _network_policy(subject)
    if subject.cluster["tlsOptions"]["enabled"].is_true:
        for container in (*(group.ray for group in subject.groups), subject.cluster["autoscalerOptions"]):
            yield from taken(named(container["env"], *TLS_VARIABLES), "tlsOptions")
            yield from taken(mounts_like(container, "ray-tls", "/etc/ray/tls"), "tlsOptions")


def _authentication(subject: Subject) -> Iterator[Finding]:
    options = subject.cluster["authOptions"]
    by_kubernetes, secret = options["enableK8sTokenAuth"], options["secretName"]
    has_token = options["mode"].text == "token"
    if by_kubernetes.is_true and subject.kind != "RayCluster":
        yield refusal(by_kubernetes, f"Kubernetes tokens for a {subject.kind}", "Remove it")
    elif by_kubernetes.is_true:
        yield from refusals(
            (not has_token, options["mode"], "enableK8sTokenAuth in any mode but token", "Set it to token"),
            (secret.text, secret, "this together with enableK8sTokenAuth", "Remove one of them"),
        )
        yield from older_ray(subject, (2, 55, 0), "enableK8sTokenAuth")
    elif has_token:
        yield from older_ray(subject, (2, 52, 0), "token authentication")


def _network_policy(subject: Subject) -> Iterator[Finding]:
    policy = subject.cluster["networkPolicy"]
    of_groups = policy["workerGroups"].items
    if direction := LEFT_OPEN.get(policy["mode"].text):
        what = f"{direction} rules in a mode that leaves {direction} open"
        for scope in (policy["head"], policy["worker"], *of_groups):
            if (rules := scope[f"{direction}Rules"]).items:
                yield refusal(rules, what, "Remove them, or set mode to DenyAll")
    for group in subject.workers:
        if not DNS_LABEL.fullmatch(group.name):
            what = "a group name that cannot be part of a NetworkPolicy's"
            yield refusal(group.field["groupName"], what, "Use up to 63 of a-z, 0-9 and inner hyphens")
    known = {group.name for group in subject.workers}
    for name in (scope["groupName"] for scope in of_groups):
        if name.text not in known:
            yield refusal(name, "rules for a group that does not exist", "Name one of workerGroupSpecs")
