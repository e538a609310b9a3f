"""Pods in which Kubernetes cannot start Ray's container."""

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.common.wording import Fault
from rayvitals.checks.processes import reasons
from rayvitals.model.timing import SETTLING, Grace
from rayvitals.objects.obstacles import Kind
from rayvitals.objects.pods import Member

# For a node to be brought up, or a large image pulled. The cluster autoscaler gives up on a node after as long.
PROVISIONING = Grace(15 * 60)

_RULES = {
    Kind.NO_NODE: (PROVISIONING, reasons.UNSCHEDULABLE, "the pod cannot be scheduled"),
    Kind.NO_CLAIM: (SETTLING, reasons.UNSCHEDULABLE, "the pod cannot be scheduled"),
    Kind.IMAGE: (SETTLING, reasons.IMAGE_PULL_FAILED, "an image cannot be pulled"),
    Kind.CONTAINER: (SETTLING, reasons.CONTAINER_NOT_CREATED, "a container cannot be created"),
    Kind.SETTING_UP: (PROVISIONING, reasons.RAY_NOT_STARTED, "volumes, network or image are still being set up"),
}


def fault(state: ClusterState, pod: Member) -> Fault | None:
    obstacle = pod.health.obstacle
    # A started pod passes through SETTING_UP between its containers, and `_absence` times that.
    if obstacle is None or (obstacle.kind is Kind.SETTING_UP and pod.started_at is not None):
        return None
    grace, reason, what = _RULES[obstacle.kind]
    if grace.covers(state.now - obstacle.since):
        return None
    return reason, f"{what}: {obstacle.what}" if obstacle.what else what
