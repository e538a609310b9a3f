"""What each cause of an exit is called, and what follows from it."""

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.common.wording import Fault
from rayvitals.checks.processes import reasons
from rayvitals.model.timing import RAY_START
from rayvitals.objects.exits import Cause, Exit
from rayvitals.objects.pods import Member

# These happen before the raylet starts, and will happen at every start, so one exit is enough to report.
CONFIG_ERRORS = {
    Cause.NOT_ON_PATH: "`ray` is not on PATH (an image that sets PATH in its profile needs a login shell)",
    Cause.NO_BLOCK: "`ray start` lacks --block, so the container ends as soon as Ray is up",
    Cause.VERSION_MISMATCH: "the head refuses its version of Ray or Python (PackagesConsistent has both)",
    Cause.NO_TOKEN: "token authentication is on, but it has no token (set spec.authOptions, or RAY_AUTH_MODE=disabled)",
    Cause.WRONG_TOKEN: "its authentication token is not the head's",
    Cause.UNKNOWN_FLAG: "`ray start` does not know one of its flags (check rayStartParams)",
    Cause.BAD_VALUE: "a flag of `ray start` has a bad value (sizes in rayStartParams are plain numbers of bytes)",
    Cause.HEAD_ONLY_FLAG: "a worker's rayStartParams has a flag that is only for the head",
    Cause.PORTS_OVERLAP: "a port in rayStartParams is given twice, or lies in the worker range",
    Cause.STORE_TOO_LARGE: "object-store-memory is too large for its memory",
    Cause.STORE_EXCEEDS_SHM: "object-store-memory is larger than /dev/shm",
    Cause.STORE_TOO_SMALL: "object-store-memory is below Ray's least, 75 MiB",
    Cause.BAD_TEMP_DIR: "temp-dir is relative, or too long for a socket's path",
}
_CRASHES = {
    Cause.OOM_KILLED: "the kernel kills it for lack of memory",
    Cause.NOT_STARTABLE: "the runtime cannot run its command",
    Cause.RAYLET_DIED: "its raylet dies",
    Cause.GCS_DIED: "its GCS dies",
    Cause.AGENT_DIED: "one of Ray's processes dies",
    Cause.GCS_UNREACHABLE: "it cannot connect to the GCS",
}
# The causes that a worker may exit with when it has only lost its head.
_ORPHANED = (Cause.UNKNOWN, Cause.RAYLET_DIED, Cause.AGENT_DIED, Cause.GCS_UNREACHABLE)


def fault(end: Exit) -> Fault:
    why = CONFIG_ERRORS.get(end.cause) or _CRASHES.get(end.cause) or f"it exits with code {end.code}"
    if end.cause is Cause.REJECTED:
        return reasons.POD_REJECTED, "the kubelet refuses the pod"
    if end.cause is Cause.NODE_OUT_OF_MEMORY:
        return reasons.OUT_OF_MEMORY, "the kubelet evicts the pod, because its node is short of memory"
    if end.init:
        return reasons.INIT_FAILING, f"the init container {end.init} fails: {why}"
    if end.cause is Cause.OOM_KILLED:
        return reasons.OUT_OF_MEMORY, "the Ray container is OOM-killed"
    return reasons.CRASH_LOOPING, f"the Ray container fails: {why}"


def is_caused_by_head(state: ClusterState, member: Member, end: Exit) -> bool:
    """Whether the head was down. A worker exits when it loses the GCS, and at every retry until the GCS is back."""
    if member.is_head or end.init or end.cause not in _ORPHANED:
        return False
    head = state.head
    if head is None or not head.ray_running:
        return True
    started = head.health.running_since or 0.0
    # A head may stay unready for reasons of its own, and that must not excuse its workers for ever.
    up_since = started + RAY_START.seconds
    if head.ready:
        up_since = min(up_since, max(started, head.health.readiness_since or 0.0))
    return end.at - end.lasted < up_since
