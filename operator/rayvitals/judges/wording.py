"""Words that several network findings share."""

from collections.abc import Iterable, Iterator

from rayvitals.judges import odd
from rayvitals.model import netpolicy
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import Reason
from rayvitals.model.state import ClusterState, Member
from rayvitals.model.text import few


def placed(member: Member) -> str:
    return member.name if member.name.partition("/")[0] == member.node else f"{member.name} (node {member.node})"


def on_pods(faults: Iterable[tuple[Member, tuple[Reason, str]]]) -> Iterator[Finding]:
    """One finding for all the pods that have the same fault."""
    for (reason, what), each in odd.grouped(faults, lambda fault: fault[1]).items():
        names = [member.name for member, _ in each]
        yield Finding.of(reason, f"On {few(names)}: {what}", names)


def policies(state: ClusterState, sources: Iterable[Member], peers: Iterable[Member] = ()) -> str:
    """A sentence to end a detail with, if a NetworkPolicy limits what the sources send or the peers take."""
    ends: list[tuple[Iterable[Member], netpolicy.Direction]] = [(sources, "Egress"), (peers, "Ingress")]
    names = [
        name
        for members, direction in ends
        for labels in {member.labels for member in members}
        for name in netpolicy.limiting(state.network_policies, dict(labels), direction)
    ]
    return f". Suspect the NetworkPolicy {few(names)}" if names else ""
