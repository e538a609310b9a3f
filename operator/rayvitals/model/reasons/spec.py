"""SpecValid. Each finding has a fix of its own. Where a rule is not sure, its error is a warning."""

from rayvitals.model.conditions import Condition, Severity
from rayvitals.model.reasons.catalogue import ERROR, OK, WARNING, Reason, declare


def _rule(name: str, severity: Severity, meaning: str, remedy: str = "") -> Reason:
    return declare(name, Condition.SPEC, severity, meaning, remedy)


VALID = _rule("Valid", OK, "No rule finds fault with the spec or the annotations")

IMAGE_RAYS_DIFFER = _rule(
    "ImageRayVersionsDiffer", ERROR, "Image tags name different versions of Ray", "Use one version in every group"
)
IMAGE_PYTHONS_DIFFER = _rule(
    "ImagePythonVersionsDiffer", ERROR, "Image tags name different versions of Python", "Use one version in every group"
)
STATED_VERSION_DIFFERS = _rule(
    "RayVersionNotAsImage", WARNING, "`rayVersion` is not the version in the images", "Make them agree"
)
FLOATING_TAG = _rule("FloatingTag", WARNING, "An image has no tag, or one that moves", "Pin a version or a digest")
NO_AUTH_TOKEN = _rule(
    "NoAuthToken",
    ERROR,
    "Ray needs an authentication token, and is given none",
    "Set authOptions.mode to token, or set RAY_AUTH_MODE=disabled in every group",
)
IMAGE_LACKS_TOOL = _rule(
    "ImageLacksTool", WARNING, "The image probably lacks bash or wget, which KubeRay runs", "Add it to the image"
)

UNKNOWN_PARAM = _rule("UnknownStartParam", ERROR, "`ray start` has no such flag", "Remove it")
INVALID_PARAM = _rule("InvalidStartParam", ERROR, "`ray start` refuses a value", "Correct the value")
HEAD_ONLY_PARAM = _rule("HeadOnlyStartParam", ERROR, "A worker group has a flag for the head", "Remove it here")
PARAM_BREAKS_SHELL = _rule(
    "StartParamBreaksShell",
    ERROR,
    "KubeRay passes a value through bash with no quotes, and it does not survive",
    "Make single quotes part of the value",
)
PORT_CONFLICT = _rule(
    "PortConflict", ERROR, "Two of Ray's ports, or of the head Service's, are the same", "Move one of them"
)

OBJECT_STORE_TOO_LARGE = _rule(
    "ObjectStoreTooLarge", ERROR, "The object store does not fit the memory limit", "Lower it, or raise the limit"
)
SHARED_MEMORY_TOO_SMALL = _rule(
    "SharedMemoryTooSmall",
    ERROR,
    "The object store does not fit /dev/shm",
    "Remove the /dev/shm mount, so that KubeRay sizes it, or enlarge it",
)
NO_MEMORY_LIMIT = _rule(
    "NoMemoryLimit", WARNING, "The Ray container has no memory limit", "Set resources.limits.memory"
)
MEMORY_TOO_SMALL = _rule("MemoryLimitTooSmall", ERROR, "The memory limit is too small for Ray", "Raise it")
LIMITS_MISREAD = _rule(
    "LimitsMisread", WARNING, "Ray will count on more than its container has", "State the true amount"
)
NOWHERE_TO_SPILL = _rule(
    "NowhereToSpill", ERROR, "The spill directory is read-only, too small or in memory", "Mount a disk volume there"
)
TEMP_DIR_UNUSABLE = _rule(
    "TempDirUnusable", ERROR, "Ray's temp directory is relative, too long or read-only", "Choose another"
)
DIRECTORY_NOT_ON_WORKERS = _rule(
    "DirectoryNotOnWorkers",
    WARNING,
    "Workers take the head's temp or spill directory, but lack its volume",
    "Mount a volume there in this group too",
)

NO_CLUSTER_DNS = _rule(
    "NoClusterDNS", ERROR, "A pod uses its node's resolver, which does not know Services", "Change dnsPolicy"
)
HOST_PORTS_CLASH = _rule(
    "HostPortsClash",
    WARNING,
    "Several pods want the same ports of a node",
    "Make that plain with a required podAntiAffinity, or leave the host's network",
)
SERVICE_PORT_MISSING = _rule(
    "HeadServicePortMissing", ERROR, "The head Service will lack a port, or have the wrong one", "Declare the port"
)
UNUSABLE_ADDRESS = _rule("UnusableAddress", ERROR, "Ray cannot use an address that it is given", "Remove it")
POLICY_BLOCKS_DNS = _rule(
    "NetworkPolicyBlocksDNS",
    WARNING,
    "No egress rule lets a pod use DNS",
    "Allow egress to UDP and TCP port 53 of the cluster's DNS",
)
POLICY_BLOCKS_PROBES = _rule(
    "NetworkPolicyBlocksProbes",
    WARNING,
    "No egress rule lets the probes report",
    "Allow egress to TCP 8443 of the rayvitals controller's pod",
)

PATH_NOT_MOUNTED = _rule(
    "PathNotMounted",
    ERROR,
    "A declared path is not on the same volume in every group",
    "Mount the same volume there in every group",
)
CLAIM_NOT_SHAREABLE = _rule(
    "ClaimNotShareable",
    ERROR,
    "Several pods mount a claim that one node or one pod can hold",
    "Use a ReadWriteMany claim, or give each pod an ephemeral volume",
)
CLAIM_NOT_FOUND = _rule(
    "ClaimNotFound", WARNING, "A PersistentVolumeClaim does not exist", "Create it, or correct the name"
)
MALFORMED_URI = _rule(
    "MalformedObjectURI",
    ERROR,
    "An object URI has a slash too many or too few",
    "Write SCHEME://BUCKET/KEY, with single slashes in the key",
)

INVALID_GROUP_NAME = _rule(
    "InvalidGroupName", ERROR, "A group's name is repeated, reserved or no label value", "Rename the group"
)
REPLICAS_OUT_OF_BOUNDS = _rule(
    "ReplicasOutOfBounds", ERROR, "Replica counts contradict one another", "Keep minReplicas <= replicas <= maxReplicas"
)
RAY_NOT_FIRST = _rule(
    "RayNotFirstContainer", ERROR, "KubeRay runs Ray in the first container, and that is another", "Put Ray's first"
)
SELECTOR_OVERRIDDEN = _rule(
    "SelectorLabelOverridden", ERROR, "The head's labels do not match its Service's selector", "Remove the label"
)
INVALID_POD_TEMPLATE = _rule("InvalidPodTemplate", ERROR, "The API server will refuse the pods", "Correct the template")
WRONG_TYPE = _rule("WrongType", ERROR, "A field has the wrong type", "Check its indentation and its quotes")
REFUSED_BY_KUBERAY = _rule(
    "RefusedByKubeRay", ERROR, "KubeRay will stop reconciling the object, and say so only in an Event", "Correct it"
)
INVALID_ANNOTATION = _rule(
    "InvalidAnnotation",
    ERROR,
    "A `rayvitals.io/` annotation has a bad name or value",
    "It has no effect until it is corrected",
)
MISPLACED_ANNOTATION = _rule(
    "MisplacedAnnotation",
    WARNING,
    "A `rayvitals.io/` setting is where it is not read",
    "Move it to the object's own metadata.annotations",
)
