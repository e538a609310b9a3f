"""ImagesConsistent: the pods of a group run the same image. It needs the API alone, not the probes."""

from collections.abc import Iterator

from rayvitals.judges import gaps, odd
from rayvitals.model import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.state import ClusterState, Member
from rayvitals.model.text import few

SHORT_ID = len("sha256:") + 12


def judge(state: ClusterState) -> Iterator[Finding]:
    pulled = [member for member in state.members.values() if member.image_id]
    for group, members in sorted(odd.grouped(pulled, lambda member: member.group).items()):
        yield from _moved_tags(state, group, members)
        yield from _outdated(group, members)
    yield from gaps.starting(member for member in state.members.values() if not member.image_id)
    yield Finding.of(reasons.SAME_IMAGES)


def _short_id(member: Member) -> str:
    return member.image_id.rpartition("@")[2].rpartition("/")[2][:SHORT_ID]


def _moved_tags(state: ClusterState, group: str, members: list[Member]) -> Iterator[Finding]:
    def comparable(member: Member) -> tuple[str, str]:
        # A pulled image is known by its registry digest, which all architectures share. A preloaded one is
        # known by its configuration's, which is another for each architecture.
        if "@" in member.image_id:
            return member.image, "pulled"
        received = state.reports.get(member.id)
        return member.image, received.report.machine if received else ""

    for (image, _), pods in sorted(odd.grouped(members, comparable).items()):
        holders = {image_id: [pod.name for pod in same] for image_id, same in odd.grouped(pods, _short_id).items()}
        if len(holders) > 1:
            split = odd.split(holders, witness=_short_id(state.head) if state.head else None)
            detail = f"In group {group}, {image} is {split.description}"
            yield Finding.of(reasons.IMAGE_MISMATCH, detail, split.culprits)


def _outdated(group: str, members: list[Member]) -> Iterator[Finding]:
    """The newest pod stands for the template, whose image another webhook may have rewritten."""
    newest = max(members, key=lambda member: member.created_at)
    old = [member for member in members if member.image != newest.image and _short_id(member) != _short_id(newest)]
    if old:
        names = [member.name for member in old]
        detail = (
            f"In group {group}, {few(m.image for m in old)} still runs on {few(names)}, but {newest.image} is newer"
        )
        yield Finding.of(reasons.IMAGE_OUTDATED, detail, names)
