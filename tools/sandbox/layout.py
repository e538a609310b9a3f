"""Where things are in the full sandbox: its files, addresses and namespaces."""

from dataclasses import dataclass
from pathlib import Path

from sandbox.cache import CACHE

# In the cache, because the nodes' image stores hold hard links into a cached one.
WORKDIR = CACHE / "sandbox"
# Outside the working folder, so that it is still there after a failure.
LOG = CACHE / "sandbox.log"
# Holds the id of a process that is in the sandbox's mount namespace and parents its PID namespace.
DOOR = WORKDIR / "door.pid"
READY = WORKDIR / "ready"
READY_LINE = "The cluster is ready"  # the last line of progress

# A tmpfs that only the sandbox sees. The path of a socket must be short.
PRIVATE = Path("/dev/shm")
CONTROL_NETWORK = PRIVATE / "control.net"
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR": str(WORKDIR / "tmp")}

CONTROL_IP = "10.99.0.1"  # the API server and CoreDNS
POD_RANGE = "10.244.0.0/16"


@dataclass(frozen=True)
class Node:
    number: int

    @property
    def name(self):
        return f"node{self.number}"

    @property
    def ip(self):
        return f"10.99.0.{10 + self.number}"

    @property
    def pod_range(self):
        return f"10.244.{self.number}.0/24"

    @property
    def folder(self):
        return WORKDIR / "nodes" / self.name

    @property
    def network(self):
        return PRIVATE / f"{self.name}.net"

    @property
    def socket(self):
        return PRIVATE / f"{self.name}.sock"


def existing_nodes():
    return [Node(number) for number, _ in enumerate((WORKDIR / "nodes").iterdir(), start=1)]


def in_network(network):
    return ["nsenter", f"--net={network}"]


def with_mounts(commands):
    """A command prefix: run these shell commands first, in a mount namespace of its own."""
    return ["unshare", "--mount", "--uts", "sh", "-ec", "; ".join([*commands, 'exec "$@"']), "sh"]
