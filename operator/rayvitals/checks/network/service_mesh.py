"""Which pods are behind a service mesh's proxy, and how to address them so that it treats a probe as it does Ray."""

import operator
import re

from rayvitals.checks.network.sections import EDGES, SETUP
from rayvitals.model import addresses
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import Report

# Istio and Linkerd put these on the pods that they inject.
LABELS = {"security.istio.io/tlsMode", "linkerd.io/control-plane-ns"}
_IS_PROXIED = operator.attrgetter("is_proxied")


def is_behind_proxy(member: Member, report: Report | None) -> bool:
    edges = report[EDGES] if report else None
    return any(key in LABELS for key, _ in member.labels) or any(map(_IS_PROXIED, edges or ()))


def host_of(member: Member, report: Report | None, namespace: str) -> str | None:
    """The name by which Ray dials a pod: "" if it uses the address, and None if that is not known.

    Istio routes gRPC by name, so Ray is given one under a headless Service. A report cannot name anything else.
    """
    setup = report[SETUP] if report else None
    advertised = setup.advertised if setup else None
    if advertised and (advertised in member.addresses or addresses.parse(advertised)):
        return ""
    if (domain := member.ray.node_domain) and member.addresses:
        return f"{re.sub('[.:]', '-', member.addresses[0])}.{domain}"
    if domain == "" and not advertised:
        return ""
    pattern = rf"[a-z0-9-]+\.[a-z0-9-]+\.{re.escape(namespace)}\.svc(\.[a-z0-9.-]+)?"
    # One that fills the field has been cut short.
    return advertised if advertised and len(advertised) < 100 and re.fullmatch(pattern, advertised) else None
