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
    "Read `kubectl logs POD -c rayvitals-probe`, and allow egress to the rayvitals controller",
)
NOT_OBSERVED = _declare(
    "NotObserved",
    None,
    UNKNOWN,
    "A probe reports, but could not observe this",
    "Read `kubectl logs POD -c rayvitals-probe`",
)
FINDINGS_IGNORED = _declare("FindingsIgnored", None, OK, "The only findings are silenced by `rayvitals.io/ignore`")

REPORTING = _declare("Reporting", Condition.PROBES, OK, "Every running Ray pod has a fresh report")

RESOLVED = _declare("Resolved", Condition.DNS, OK, "The head Service resolves to the right address")
NAME_NOT_FOUND = _declare(
    "NameNotFound",
    Condition.DNS,
    ERROR,
    "The resolver says that the head's name does not exist",
    "Check that the head Service exists and has an endpoint, and the pod's dnsPolicy",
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

REACHABLE = _declare("Reachable", Condition.PEERS, OK, "Pods reach the head's GCS and their ring neighbours")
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
PEER_UNREACHABLE = _declare(
    "PeerUnreachable",
    Condition.PEERS,
    ERROR,
    "Two pods cannot connect to each other on an ephemeral port, which Ray and training both use",
    "Allow all TCP ports between the cluster's pods, in NetworkPolicies and in firewalls between the nodes",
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
