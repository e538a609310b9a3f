"""Every reason, declared once. docs/reasons.md is generated from here. Add reasons; never rename one."""

from rayvitals.model.base import Frozen
from rayvitals.model.conditions import Condition, Severity


class Reason(Frozen):
    name: str
    condition: Condition | None  # None: it can stand on any
    severity: Severity
    meaning: str
    remedy: str


CATALOGUE: list[Reason] = []


def _declare(name: str, condition: Condition | None, severity: Severity, meaning: str, remedy: str = "") -> Reason:
    CATALOGUE.append(Reason(name=name, condition=condition, severity=severity, meaning=meaning, remedy=remedy))
    return CATALOGUE[-1]


ERROR, UNKNOWN, WARNING, OK = Severity

ALL_PASSED = _declare("AllChecksPassed", Condition.HEALTHY, OK, "No check found anything wrong")

SUSPENDED = _declare("Suspended", None, UNKNOWN, "The cluster is suspended, so there is nothing to observe")
NO_HEAD = _declare(
    "NoHead", None, UNKNOWN, "The cluster has no head pod", "If this lasts, read KubeRay's events on the RayCluster"
)
PROBES_PAUSED = _declare(
    "ProbesPaused", None, UNKNOWN, "The probes are paused", "Set the chart's probes.paused to false to resume"
)
HEAD_STARTING = _declare("HeadStarting", None, UNKNOWN, "The head is still starting")
STARTING = _declare("Starting", None, UNKNOWN, "Workers are still starting")
CONFIRMING = _declare("Confirming", None, UNKNOWN, "A check has just failed, and is being repeated")
NO_SIDECAR = _declare(
    "NoSidecar",
    None,
    UNKNOWN,
    "Pods were created while rayvitals was absent, paused or opted out",
    "A pod gets the probe only when it is created: recreate it when convenient",
)
INJECTION_SKIPPED = _declare(
    "InjectionSkipped",
    None,
    UNKNOWN,
    "The probe was left out, because it might have harmed the pod",
    "Remove the obstacle, then recreate the pod",
)
CA_REPLACED = _declare(
    "CAReplaced",
    None,
    UNKNOWN,
    "Probes trust a certificate authority that no longer exists",
    "Restore the operator's certificate Secret, or recreate the pod",
)
NO_REPORT = _declare(
    "NoReport",
    None,
    UNKNOWN,
    "A probe has not reported for a minute",
    "Allow egress to TCP 8443 of the rayvitals controller's pod, and read `kubectl logs POD -c rayvitals-probe`",
)
NOT_OBSERVED = _declare(
    "NotObserved",
    None,
    UNKNOWN,
    "A probe reports, but could not observe this",
    "Read `kubectl logs POD -c rayvitals-probe`",
)
NO_ENDPOINTS = _declare(
    "ServiceHasNoEndpoints",
    None,
    ERROR,
    "The head Service leads to no pod. `DNSResolvable` says so if it is headless, and `PeersReachable` if not",
    "Check that the head pod is Ready, and that its labels match the Service's selector",
)
FINDINGS_IGNORED = _declare("FindingsIgnored", None, OK, "The only findings are silenced by `rayvitals.io/ignore`")

REPORTING = _declare("Reporting", Condition.PROBES, OK, "Every running Ray pod has a fresh report")

RESOLVED = _declare("Resolved", Condition.DNS, OK, "The names that Ray needs resolve, to the right addresses")
NAME_NOT_FOUND = _declare(
    "NameNotFound",
    Condition.DNS,
    ERROR,
    "The resolver says that the head's name does not exist",
    "Check that the head Service exists, the pod's dnsPolicy, and KubeRay's CLUSTER_DOMAIN",
)
RESOLVER_UNREACHABLE = _declare(
    "ResolverUnreachable",
    Condition.DNS,
    ERROR,
    "The resolver does not answer, or fails",
    "Check the cluster's DNS pods, and allow egress to them on port 53",
)
WRONG_ADDRESS = _declare(
    "WrongAddress",
    Condition.DNS,
    ERROR,
    "The head's name resolves to an address that is not the head's",
    "Check the pod's hostAliases, the Service's selector and any DNS cache",
)
SLOW_DNS = _declare(
    "SlowDNS",
    Condition.DNS,
    WARNING,
    "Three look-ups in a row took over a second each",
    "Look for a dead nameserver in the pod's resolv.conf, or overloaded DNS pods",
)
INTERMITTENT_DNS = _declare(
    "IntermittentDNS",
    Condition.DNS,
    WARNING,
    "Look-ups failed or stalled three separate times in the last dozen",
    "Look for one bad DNS pod, or for UDP loss on the node",
)
HOSTNAME_MISRESOLVED = _declare(
    "HostnameMisresolved",
    Condition.DNS,
    ERROR,
    "A pod's own hostname, which Gloo and NCCL advertise, does not resolve to its own address",
    "Correct hostAliases or the node's /etc/hosts, or set GLOO_SOCKET_IFNAME",
)
ENDPOINT_NOT_FOUND = _declare(
    "EndpointNotFound",
    Condition.DNS,
    ERROR,
    "A declared endpoint's name does not resolve",
    "Check its spelling and namespace in rayvitals.io/endpoints",
)

REACHABLE = _declare("Reachable", Condition.PEERS, OK, "Pods reach the head and each other")
GCS_NOT_LISTENING = _declare(
    "GCSNotListening",
    Condition.PEERS,
    ERROR,
    "Nothing listens on the head's GCS port",
    "Read the log of the head's Ray container",
)
HEAD_UNREACHABLE = _declare(
    "HeadUnreachable",
    Condition.PEERS,
    ERROR,
    "Pods cannot connect to the head's GCS",
    "Allow that port in NetworkPolicies and in firewalls between the nodes",
)
OPEN_ALL_PORTS = "Ray and training need all TCP ports between the cluster's pods: check NetworkPolicies and firewalls"
PEER_UNREACHABLE = _declare(
    "PeerUnreachable",
    Condition.PEERS,
    ERROR,
    "Connections fail between two pods, or between scattered pairs",
    OPEN_ALL_PORTS,
)
POD_UNREACHABLE = _declare(
    "PodUnreachable",
    Condition.PEERS,
    ERROR,
    "All of one pod's connections fail, in one direction or both",
    OPEN_ALL_PORTS,
)
NODE_PAIR_UNREACHABLE = _declare(
    "NodePairUnreachable",
    Condition.PEERS,
    ERROR,
    "Connections fail between the pods of two nodes, or within one",
    OPEN_ALL_PORTS,
)
NODE_UNREACHABLE = _declare(
    "NodeUnreachable", Condition.PEERS, ERROR, "All of one node's connections fail", OPEN_ALL_PORTS
)
GROUP_UNREACHABLE = _declare(
    "GroupUnreachable", Condition.PEERS, ERROR, "All of one group's connections fail", OPEN_ALL_PORTS
)
PORTS_BLOCKED = _declare(
    "PortsBlocked",
    Condition.PEERS,
    ERROR,
    "Connections fail between all pods or all nodes, on some class of port or on every port",
    OPEN_ALL_PORTS,
)
MTU_BLACK_HOLE = _declare(
    "MTUBlackHole",
    Condition.PEERS,
    ERROR,
    "Connections open, but full-size packets are lost, so transfers hang",
    "Lower the pod network's MTU to what the path carries, or let ICMP through",
)
CONNECTION_INTERCEPTED = _declare(
    "ConnectionIntercepted",
    Condition.PEERS,
    ERROR,
    "Something accepts connections in a pod's place, and does not pass them on",
    "Exclude traffic between the cluster's pods from the service mesh or proxy",
)
OTHER_FAMILY_UNREACHABLE = _declare(
    "OtherFamilyUnreachable",
    Condition.PEERS,
    WARNING,
    "Dual-stack pods reach each other only in the address family that Ray uses",
    "Gloo and NCCL may choose the other: check its routes and firewall rules",
)
SERVICE_UNREACHABLE = _declare(
    "ServiceUnreachable",
    Condition.PEERS,
    ERROR,
    "Pods reach the GCS at the head's address, but not at its Service's",
    "Check kube-proxy on those nodes, and the Service's targetPort",
)
SERVICE_LACKS_PORT = _declare(
    "ServiceLacksGCSPort",
    Condition.PEERS,
    ERROR,
    "The head Service has a cluster IP, but not the GCS port",
    "Declare it among the head container's ports, then delete the Service for KubeRay to make again",
)
HAIRPIN_BLOCKED = _declare(
    "HeadCannotReachItsService",
    Condition.PEERS,
    WARNING,
    "The head cannot connect to its own Service, as a driver or job submitter in its pod may",
    "Turn on hairpin mode in the network plugin, or use a headless Service",
)
WRONG_ADVERTISED_ADDRESS = _declare(
    "WrongAdvertisedAddress",
    Condition.PEERS,
    ERROR,
    "Ray tells its peers an address that does not lead to the pod",
    "Remove node-ip-address from rayStartParams, or set it to the pod's address",
)
INTERFACE_NOT_FOUND = _declare(
    "InterfaceNotFound",
    Condition.PEERS,
    ERROR,
    "`NCCL_SOCKET_IFNAME` or `GLOO_SOCKET_IFNAME` matches no interface. On the head alone, it is a warning",
    "Name an interface that the pod has, or unset the variable",
)
HTTP_PROXIED = _declare(
    "ClusterTrafficProxied",
    Condition.PEERS,
    WARNING,
    "Proxy variables would catch HTTP requests within the cluster",
    "Add .svc, .svc.cluster.local and the pod network's range to no_proxy",
)
GRPC_PROXIED = _declare(
    "GRPCProxied",
    Condition.PEERS,
    ERROR,
    "With `RAY_grpc_enable_http_proxy`, proxy variables catch Ray's own connections",
    "Add the cluster's domain and the pod network's range to no_proxy",
)
CLOCK_SKEW = _declare(
    "ClockSkew",
    Condition.PEERS,
    WARNING,
    "A node's clock is over 5 s from the others",
    "Check that node's time synchronisation",
)
ENDPOINT_UNREACHABLE = _declare(
    "EndpointUnreachable",
    Condition.PEERS,
    ERROR,
    "A declared endpoint does not accept a connection",
    "Check that it is up, and that egress to it is allowed",
)
ENDPOINT_NOT_DIALLED = _declare(
    "EndpointNotDialled",
    Condition.PEERS,
    UNKNOWN,
    "A declared endpoint has no address that may be dialled",
    "Correct it in rayvitals.io/endpoints",
)
NO_REPLY = _declare(
    "NoReply",
    Condition.PEERS,
    UNKNOWN,
    "A connection is accepted, but the right reply does not come",
    "Look for a proxy in the path, or a process that is frozen or starved of CPU",
)

SAME_IMAGES = _declare("SameImages", Condition.IMAGES, OK, "The pods of each group run the same image")
IMAGE_MISMATCH = _declare(
    "ImageMismatch",
    Condition.IMAGES,
    ERROR,
    "One tag stands for different images within a group",
    "Pin the image by digest or by a tag that never moves, then recreate the pod",
)
IMAGE_OUTDATED = _declare(
    "ImageOutdated",
    Condition.IMAGES,
    WARNING,
    "Pods run another image than the newest pod of their group",
    "KubeRay keeps running pods when the template changes: recreate them",
)

SAME_PACKAGES = _declare("SamePackages", Condition.PACKAGES, OK, "Ray, Python and the installed packages agree")
RAY_MISMATCH = _declare(
    "RayVersionMismatch",
    Condition.PACKAGES,
    ERROR,
    "A worker's Ray differs from the head's",
    "Install the same Ray version on every pod",
)
PYTHON_MISMATCH = _declare(
    "PythonVersionMismatch",
    Condition.PACKAGES,
    ERROR,
    "A worker's Python differs from the head's by more than Ray accepts",
    "Use the same Python, to the patch level, on every pod",
)
PACKAGE_MISMATCH = _declare(
    "PackageMismatch",
    Condition.PACKAGES,
    ERROR,
    "Pods of one group have different packages",
    "Recreate the pod that differs, or list the package in rayvitals.io/ignore-packages",
)
GROUPS_DIFFER = _declare(
    "PackagesDifferAcrossGroups",
    Condition.PACKAGES,
    WARNING,
    "A worker group has another version of a package than the head",
    "Align the versions, or list the package in rayvitals.io/ignore-packages",
)
HEAD_LACKS_PACKAGE = _declare(
    "PackageMissingOnHead",
    Condition.PACKAGES,
    WARNING,
    "Workers have a package that the head, where drivers run, lacks",
    "Install it on the head, or list it in rayvitals.io/ignore-packages",
)

VIEWS_DIFFER = _declare(
    "ViewsDiffer",
    Condition.PACKAGES,
    UNKNOWN,
    "The head and a group run different images, and only one of them is seen live, so they cannot be compared",
    "Set rayvitals.io/view to live or to image, then recreate the pods",
)

ENOUGH_HEADROOM = _declare("EnoughHeadroom", Condition.SCRATCH, OK, "Ray's temp directory and /dev/shm have headroom")
SCRATCH_FULL = _declare(
    "ScratchFull",
    Condition.SCRATCH,
    ERROR,
    "A scratch filesystem is 95% full, the point at which Ray refuses to spill objects",
    "Free some space, or give it a larger volume",
)
SHARED_MEMORY_FULL = _declare(
    "SharedMemoryFull",
    Condition.SCRATCH,
    ERROR,
    "/dev/shm is 98% full, which is more than Ray's object store takes by default",
    "Remove what else is in it, or raise its sizeLimit",
)
BELOW_MINIMUM = _declare(
    "ScratchBelowMinimum",
    Condition.SCRATCH,
    ERROR,
    "A scratch filesystem has less headroom than `rayvitals.io/scratch-min-free`",
    "Free some space, or give it a larger volume",
)
SCRATCH_LOW = _declare(
    "ScratchLow",
    Condition.SCRATCH,
    WARNING,
    "A scratch filesystem is 90% full, and no minimum is declared",
    "Free some space before it is 95% full, when Ray stops spilling",
)
VOLUME_NOT_VISIBLE = _declare(
    "VolumeNotVisible",
    Condition.SCRATCH,
    UNKNOWN,
    "The path is on a volume that the probe cannot safely mount, and it does not see the live Ray container",
    "Set rayvitals.io/view to live, then recreate the pod",
)

INVALID_ANNOTATION = _declare(
    "InvalidAnnotation",
    Condition.SPEC,
    ERROR,
    "A `rayvitals.io/` annotation has a bad name or value",
    "It has no effect until it is corrected",
)
UNSUPPORTED_ANNOTATION = _declare(
    "UnsupportedAnnotation",
    Condition.SPEC,
    UNKNOWN,
    "An annotation asks for a check that this version does not make",
    "Remove the annotation",
)
