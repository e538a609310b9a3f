"""DataAccessible: the declared data is readable, and the declared shared paths are shared."""

from collections.abc import Iterator

from rayvitals.judges import gaps
from rayvitals.model import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.state import ClusterState


def judge(state: ClusterState) -> Iterator[Finding]:
    if state.policy.data_paths or state.policy.shared_paths:
        yield from gaps.explain(state, state.members.values(), "the declared data")
    yield Finding.of(reasons.NOT_CONFIGURED)
