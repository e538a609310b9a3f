"""SpecValid: what the rules found, less what the running cluster disproves."""

from collections.abc import Iterator

from rayvitals.checks.common.state import ClusterState
from rayvitals.model import names, reasons
from rayvitals.model.conditions import Condition, Status
from rayvitals.model.finding import Finding

# These are about what the spec does not say, which an image, an operator's defaults or a webhook may supply.
SETTLED_BY_A_READY_HEAD = (reasons.NO_AUTH_TOKEN, reasons.IMAGE_LACKS_TOOL)


def judge(state: ClusterState) -> Iterator[Finding]:
    for finding in state.spec_findings:
        if finding.reason not in SETTLED_BY_A_READY_HEAD or "headGroupSpec" not in finding.path:
            yield finding
        elif not _has_head_run(state, finding):
            yield finding.model_copy(update={"culprits": (names.HEAD_GROUP,)})
    yield Finding.of(reasons.VALID)


def _has_head_run(state: ClusterState, finding: Finding) -> bool:
    head = state.head
    if head and head.image != state.template_images.get(names.HEAD_GROUP, head.image):
        return False
    is_standing = (finding.reason.name, names.HEAD_GROUP) in state.last_faults
    return bool(head and head.ready) or (state.previous.get(Condition.SPEC) is Status.TRUE and not is_standing)
