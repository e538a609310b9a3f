"""Network policies that cut off DNS or the probes. Only warnings: the network plugin may have rules of its own."""

from collections.abc import Callable, Hashable, Iterator

from rayvitals.checks.spec import reasons
from rayvitals.model import names
from rayvitals.model.finding import Finding
from rayvitals.model.text import few
from rayvitals.rules.fields import Field
from rayvitals.rules.groups import Group
from rayvitals.rules.subject import Subject

DNS_PORTS = (53, 5353)  # OpenShift's pods listen on the second
REPORT_PORT = 8443
NAMESPACE_NAME = "kubernetes.io/metadata.name"


def check(subject: Subject) -> Iterator[Finding]:
    policy = subject.cluster["networkPolicy"]
    denies_egress = bool(policy) and policy["mode"].text != "DenyAllIngress"
    overrides = {each["groupName"].text: each for each in policy["workerGroups"].items}
    verdicts: dict[Hashable, tuple[bool, bool]] = {}  # groups share their rules, which may be many
    for group in subject.groups:
        labels = _labels(subject, group)
        others = [each for each in subject.namespace.network_policies if each.limits(labels, "Egress")]
        if not denies_egress and not others:
            continue
        own = policy["head"] if group.is_head else overrides.get(group.name) or policy["worker"]
        key = own.path, *(each.name for each in others)
        if key not in verdicts:
            rules = [*own["egressRules"].items, *(Field(rule) for each in others for rule in each.egress)]
            verdicts[key] = (
                any(_allows(rule, "UDP", DNS_PORTS, _may_be_dns) for rule in rules),
                any(_allows(rule, "TCP", (REPORT_PORT,), _may_be_controller) for rule in rules),
            )
        allows_dns, allows_reports = verdicts[key]
        where = own["egressRules"] if denies_egress else group.field["template"]
        under = "" if denies_egress else f"under the NetworkPolicy {few(each.name for each in others)}, "
        if not allows_dns:
            yield where.finding(reasons.POLICY_BLOCKS_DNS, f"{under}no egress rule allows DNS, which finds the head")
        if not allows_reports:
            problem = f"{under}no egress rule lets the probes report, so most conditions will be Unknown"
            yield where.finding(reasons.POLICY_BLOCKS_PROBES, problem)


def _labels(subject: Subject, group: Group) -> dict[str, str]:
    name, node_type = subject.metadata["name"].text, "head" if group.is_head else "worker"
    overridable = {
        "ray.io/is-ray-node": "yes",
        "ray.io/identifier": f"{name}-{node_type}",
        "app.kubernetes.io/name": "kuberay",
        "app.kubernetes.io/created-by": "kuberay-operator",
    }
    fixed = {"ray.io/cluster": name, names.NODE_TYPE: node_type, names.GROUP: group.name}
    return overridable | group.metadata["labels"].texts | group.field["labels"].texts | fixed


def _allows(rule: Field, protocol: str, ports: tuple[int, ...], may_be_it: Callable[[Field], bool]) -> bool:
    def covers(entry: Field) -> bool:
        low = entry["port"].value
        is_in_range = not isinstance(low, int) or any(low <= port <= (entry["endPort"].number or low) for port in ports)
        return (entry["protocol"].text or "TCP") == protocol and is_in_range

    entries, peers = rule["ports"].items, rule["to"].items
    return (not entries or any(map(covers, entries))) and (not peers or any(map(may_be_it, peers)))


def _may_be_dns(peer: Field) -> bool:
    if peer["podSelector"]["matchLabels"]["app.kubernetes.io/name"].text == "rayvitals":
        return False
    return bool(peer["ipBlock"] or peer["namespaceSelector"])


def _may_be_controller(peer: Field) -> bool:
    labels = peer["podSelector"]["matchLabels"].texts
    is_ours = labels.get("app.kubernetes.io/name", "rayvitals") == "rayvitals" and "k8s-app" not in labels
    is_for_dns = peer["namespaceSelector"]["matchLabels"][NAMESPACE_NAME].text in ("kube-system", "openshift-dns")
    return bool(peer["ipBlock"] or (peer["namespaceSelector"] and is_ours and not is_for_dns))
