"""DNSResolvable."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import ERROR, OK, WARNING, declare

RESOLVED = declare("Resolved", Condition.DNS, OK, "The names that Ray needs resolve, to the right addresses")
NAME_NOT_FOUND = declare(
    "NameNotFound",
    Condition.DNS,
    ERROR,
    "The resolver says that the head's name does not exist",
    "Check that the head Service exists, the pod's dnsPolicy, and KubeRay's CLUSTER_DOMAIN",
)
RESOLVER_UNREACHABLE = declare(
    "ResolverUnreachable",
    Condition.DNS,
    ERROR,
    "The resolver does not answer, or fails",
    "Check the cluster's DNS pods, and allow egress to them on port 53",
)
WRONG_ADDRESS = declare(
    "WrongAddress",
    Condition.DNS,
    ERROR,
    "The head's name resolves to an address that is not the head's",
    "Check the pod's hostAliases, the Service's selector and any DNS cache",
)
SLOW_DNS = declare(
    "SlowDNS",
    Condition.DNS,
    WARNING,
    "Three look-ups in a row took over a second each",
    "Look for a dead nameserver in the pod's resolv.conf, or overloaded DNS pods",
)
INTERMITTENT_DNS = declare(
    "IntermittentDNS",
    Condition.DNS,
    WARNING,
    "Look-ups failed or stalled three separate times in the last dozen",
    "Look for one bad DNS pod, or for UDP loss on the node",
)
HOSTNAME_MISRESOLVED = declare(
    "HostnameMisresolved",
    Condition.DNS,
    ERROR,
    "A pod's own hostname, which Gloo and NCCL advertise, does not resolve to its own address",
    "Correct hostAliases or the node's /etc/hosts, or set GLOO_SOCKET_IFNAME",
)
ENDPOINT_NOT_FOUND = declare(
    "EndpointNotFound",
    Condition.DNS,
    ERROR,
    "A declared endpoint's name does not resolve",
    "Check its spelling and namespace in rayvitals.io/endpoints",
)
