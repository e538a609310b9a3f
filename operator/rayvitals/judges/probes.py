"""ProbesReporting: every Ray pod has a fresh report."""

from collections.abc import Iterator

from rayvitals.judges import gaps
from rayvitals.model import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.state import ClusterState


def judge(state: ClusterState) -> Iterator[Finding]:
    silent = [member for member in state.members.values() if state.report_of(member) is None]
    yield from gaps.explain(state, silent, "anything")
    yield Finding.of(reasons.REPORTING)
