"""ProbesReporting: every Ray pod has a fresh report."""

from collections.abc import Iterator

from rayvitals.checks.common import unobserved
from rayvitals.checks.common.state import ClusterState
from rayvitals.model import reasons
from rayvitals.model.finding import Finding


def judge(state: ClusterState) -> Iterator[Finding]:
    silent = [member for member in state.members.values() if state.report_of(member) is None]
    yield from unobserved.explain(state, silent, "anything")
    yield Finding.of(reasons.REPORTING)
