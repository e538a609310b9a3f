"""The judges speak of pods and annotations. Here there are nodes and flags. Pure."""

import re
from collections.abc import Mapping

from rayvitals.model import reasons
from rayvitals.model.finding import Finding, Verdict
from rayvitals.model.text import few

# Each stands between spaces or before a stop, so that a path or a package with such a name is left alone.
WORDS = {
    "the head Service or pod addresses": "the nodes' addresses",
    "pod addresses": "the nodes' addresses",
    "look-ups of the head Service and its own hostname": "a look-up of its own hostname",
    "filesystem of the writable layer": "root filesystem",
    "the Ray container": "Ray",
    "The Ray container": "Ray",
    "the Ray container's": "Ray's",
    "The Ray image has": "Ray's Python has",
    "the image has": "its Python has",
    "directory in the pod is": "directory is",
    "NetworkPolicies and firewalls": "firewalls and security groups",
    "such as the kubelet's podPidsLimit,": "such as a cgroup's,",
    "group caller": "the caller",
    "Group caller": "The caller",
    "give it a larger volume": "give it a larger disk",
    "to another volume": "to another disk",
    "pod's": "node's",
    "pods": "nodes",
    "Pods": "Nodes",
    "pod": "node",
}
_WORD = re.compile(rf"(?<![^ ])(?:{'|'.join(map(re.escape, sorted(WORDS, key=len, reverse=True)))})(?=[.,:;]?(?: |$))")
_NO_PROXY = "Add the nodes' addresses to no_proxy"
_RAISE_ULIMIT = "Raise `ulimit -n` before `ray start`, or run fewer workers"
FIXES = {
    reasons.NO_REPORT: "Check that its raylet is well and can start a worker, or raise --timeout",
    reasons.NOT_OBSERVED: "Run it again, with a longer --timeout",
    reasons.DATA_PENDING: "Raise --timeout: a network filesystem is given 90 s to show a new file",
    reasons.CODE_BEING_READ: "Raise --timeout",
    reasons.CONFIRMING: "Raise --timeout",
    reasons.HOSTNAME_MISRESOLVED: "For Gloo and NCCL, correct /etc/hosts or set GLOO_SOCKET_IFNAME",
    reasons.ENDPOINT_NOT_FOUND: "Check its spelling in --endpoints",
    reasons.GCS_NOT_LISTENING: "Read gcs_server.out in the head's log folder",
    reasons.HEAD_UNREACHABLE: "Allow that port in firewalls and security groups",
    reasons.MTU_BLACK_HOLE: "Lower the interfaces' MTU to what the path carries, or let ICMP through",
    reasons.WRONG_ADVERTISED_ADDRESS: "Give `ray start` the node's own address in --node-ip-address",
    reasons.HTTP_PROXIED: _NO_PROXY,
    reasons.GRPC_PROXIED: _NO_PROXY,
    reasons.PACKAGE_MISMATCH: "Install the same on each, or list the package in --ignore-packages",
    reasons.SCRATCH_NOT_WRITABLE: "Let Ray's user write there, or choose another directory",
    reasons.OBJECT_STORE_ON_DISK: "Lower --object-store-memory, or enlarge /dev/shm, then restart the node",
    reasons.DATA_MISSING: "Correct the path, or put the data there",
    reasons.NO_CREDENTIALS: "Give those nodes the credentials before `ray start`, or an instance role",
    reasons.STORE_UNREACHABLE: "Check its endpoint and certificate, and the node's DNS, proxy and firewall",
    reasons.MOUNT_NOT_RESPONDING: "Check the file server, and the mount on that node",
    reasons.NOT_SHARED: "Mount one network filesystem there on every node, or use an object store",
    reasons.NO_CLIENT_LIBRARY: "Install pyarrow there, or fsspec with s3fs or gcsfs",
    reasons.LOCATION_NOT_CHECKED: "Leave it out",
    reasons.OPEN_FILES_HIGH: _RAISE_ULIMIT,
    reasons.OPEN_FILES_EXHAUSTED: _RAISE_ULIMIT,
}


def _reworded(words: str) -> str:
    return re.sub(r"rayvitals\.io/(?=[a-z])", "--", _WORD.sub(lambda match: WORDS[match[0]], words))


def _for_nodes(finding: Finding, failures: Mapping[str, str]) -> Finding:
    detail = _reworded(finding.detail)
    if finding.reason == reasons.NO_REPORT:
        causes = few(failures[name] for name in finding.culprits if name in failures)
        detail = f"{few(finding.culprits)} did not answer" + (f": {causes}" if causes else " in time")
    return finding.model_copy(update={"detail": detail, "own_fix": FIXES.get(finding.reason) or _reworded(finding.fix)})


def for_nodes(verdict: Verdict, failures: Mapping[str, str]) -> Verdict:
    """`failures` says, by a node's name, what became of its probe."""
    return Verdict.of(verdict.condition, (_for_nodes(finding, failures) for finding in verdict.findings))
