"""ProcessesHealthy: Ray's processes run, within sound limits."""

from collections.abc import Iterator

from rayvitals.judges import gaps
from rayvitals.model import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.state import ClusterState


def judge(state: ClusterState) -> Iterator[Finding]:
    yield from gaps.starting(member for member in state.members.values() if not member.ray_running)
    yield Finding.of(reasons.RUNNING)
