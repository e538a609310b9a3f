"""ImagesConsistent: the pods of a group run the same image. It needs the API alone, not the probes."""

from collections.abc import Iterator

from rayvitals.checks.common import unobserved, wording
from rayvitals.checks.common.check import Check
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.images import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.text import few
from rayvitals.objects.pods import Member

SHORT_ID = len("sha256:") + 12


def judge(state: ClusterState) -> Iterator[Finding]:
    pulled = [member for member in state.members.values() if member.image_id]
    for group, members in sorted(wording.group_by(pulled, lambda member: member.group).items()):
        yield from _moved_tags(state, group, members)
        yield from _outdated(group, members, state.template_images.get(group, ""))
    yield from unobserved.starting(member for member in state.members.values() if not member.image_id)
    yield Finding.of(reasons.SAME_IMAGES)


def _short_id(member: Member) -> str:
    return member.image_id.rpartition("@")[2].rpartition("/")[2][:SHORT_ID]


def _moved_tags(state: ClusterState, group: str, members: list[Member]) -> Iterator[Finding]:
    def comparable(member: Member) -> tuple[str, str]:
        # A pulled image's id is its registry digest, which all architectures share. A preloaded image's id is
        # the digest of its configuration, which differs by architecture.
        if "@" in member.image_id:
            return member.image, "pulled"
        received = state.reports.get(member.id)
        return member.image, received.report.machine if received else ""

    for (image, _), pods in sorted(wording.group_by(members, comparable).items()):
        holders = {image_id: [pod.name for pod in same] for image_id, same in wording.group_by(pods, _short_id).items()}
        if len(holders) > 1:
            outliers = wording.outliers(holders, tiebreaker=_short_id(state.head) if state.head else None)
            detail = f"In group {group}, {image} is {outliers.description}"
            yield Finding.of(reasons.IMAGE_MISMATCH, detail, outliers.culprits)


def _tag_and_digest(image: str) -> tuple[str, str]:
    """Splits an image into name:tag and digest. It drops the registry and path, which a mirroring webhook rewrites."""
    tagged, _, digest = image.rpartition("/")[2].partition("@")
    return tagged if ":" in tagged else "" if digest else f"{tagged}:latest", digest


def _is_same(image: str, template: str) -> bool | None:
    """Whether the image is the template's. None if that is unknown, because a webhook replaced a tag with a digest."""
    for own, wanted in reversed(list(zip(_tag_and_digest(image), _tag_and_digest(template), strict=True))):
        if own and wanted:
            return own.endswith(wanted)  # some mirrors flatten the folders into the name
    return None


def _outdated(group: str, members: list[Member], template: str) -> Iterator[Finding]:
    """Finds pods on an older image than the template's, or than the newest pod's if the template cannot be compared."""
    newest = max(members, key=lambda member: member.created_at)

    def is_old(member: Member) -> bool:
        is_same = _is_same(member.image, template) if template else None
        differs = member.image != newest.image and _short_id(member) != _short_id(newest)
        return is_same is False or (differs and (is_same is None or newest.image == template))

    if old := list(filter(is_old, members)):
        names = [member.name for member in old]
        runs = f"{few(member.image for member in old)} still runs on {few(names)}"
        detail = f"In group {group}, {runs}, but new pods get {template or newest.image}"
        yield Finding.of(reasons.IMAGE_OUTDATED, detail, names)


CHECK = Check(name="images", condition=reasons.CONDITION, judge=judge, needs="pods")
