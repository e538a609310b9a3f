"""Pods in which Kubernetes cannot start Ray's container."""

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.processes.causes import Fault
from rayvitals.model import reasons
from rayvitals.objects.obstacles import Kind
from rayvitals.objects.pods import Member

# For a node to be brought up, or a large image pulled. The cluster autoscaler gives up on a node after as long.
PROVISIONING_GRACE = 15 * 60.0
# For a registry's hiccup, or a Secret or a claim that is applied just after the cluster.
RETRY_GRACE = 45.0

_RULES = {
    Kind.NO_NODE: (PROVISIONING_GRACE, reasons.UNSCHEDULABLE, "the pod cannot be scheduled"),
    Kind.NO_CLAIM: (RETRY_GRACE, reasons.UNSCHEDULABLE, "the pod cannot be scheduled"),
    Kind.IMAGE: (RETRY_GRACE, reasons.IMAGE_PULL_FAILED, "an image cannot be pulled"),
    Kind.CONTAINER: (RETRY_GRACE, reasons.CONTAINER_NOT_CREATED, "a container cannot be created"),
    Kind.SETTING_UP: (PROVISIONING_GRACE, reasons.RAY_NOT_STARTED, "volumes, network or image are still being set up"),
}


def fault(state: ClusterState, pod: Member) -> Fault | None:
    obstacle = pod.health.obstacle
    # A pod that counts passes through SETTING_UP between its containers, and has a clock of its own.
    if obstacle is None or (obstacle.kind is Kind.SETTING_UP and pod.started_at is not None):
        return None
    grace, reason, what = _RULES[obstacle.kind]
    if state.now - obstacle.since < grace:
        return None
    return reason, f"{what}: {obstacle.what}" if obstacle.what else what
