"""ProbesReporting: every Ray pod has a fresh report."""

from collections.abc import Iterator

from rayvitals.checks.common import unobserved
from rayvitals.checks.common.check import Check
from rayvitals.checks.common.state import ClusterState
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import PROBES, REPORTING


def judge(state: ClusterState) -> Iterator[Finding]:
    silent = [member for member in state.members.values() if state.report_of(member) is None]
    yield from unobserved.explain(state, silent, "anything")
    yield Finding.of(REPORTING, f"Every running Ray {state.terms.pod} has a fresh report")


CHECK = Check(name="probes", condition=PROBES, judge=judge)
