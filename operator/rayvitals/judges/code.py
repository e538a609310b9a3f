"""CodeConsistent: editable installs, import paths and declared code hold the same files everywhere."""

from collections.abc import Iterator

from rayvitals.judges import gaps, odd, wording
from rayvitals.model import copies, grace, reasons
from rayvitals.model.copies import Copy, Disagreement, Version
from rayvitals.model.finding import Finding
from rayvitals.model.paths import is_within
from rayvitals.model.reasons import Reason
from rayvitals.model.sections.code import Code, Tree
from rayvitals.model.state import ClusterState, Member
from rayvitals.model.text import few

# A difference is told once fresh walks have listed its files, or after this long without them.
LISTING_PATIENCE = 60
UNREAD = {"hung": "its mount hangs", "failed": "reading it failed", "forbidden": "it leads to a system or secret mount"}

Fault = tuple[Reason, str]


def judge(state: ClusterState) -> Iterator[Finding]:
    settled = list(copies.settled(state))
    yield from _absences(settled)
    for disagreement in copies.disagreements(copy for copy in settled if not _is_empty(copy.tree)):
        yield _difference(state, disagreement)
    yield from _gaps(state)
    yield _agreement(settled)


def _subject(tree: Tree) -> str:
    return f"{tree.path} (the editable install of {tree.name})" if tree.origin == "editable" else tree.path


def _is_empty(tree: Tree) -> bool:
    return tree.outcome == "ok" and not any(part.files for part in tree.parts)


def _absences(settled: list[Copy]) -> Iterator[Finding]:
    present = {copy.tree.name for copy in settled if any(part.files for part in copy.tree.parts)}
    faults = []
    for member, tree, is_seen_live in settled:
        what = "is empty" if _is_empty(tree) else {"missing": "is missing", "denied": "is denied"}.get(tree.outcome)
        # Many images put folders on PYTHONPATH that never exist.
        if not what or (tree.origin == "import-path" and tree.name not in present):
            continue
        if is_seen_live:
            faults.append((member, (reasons.CODE_MISSING, f"{_subject(tree)} {what}")))
        else:
            faults.append((member, (reasons.VOLUME_NOT_VISIBLE, f"{tree.path} {what} in the image itself")))
    yield from wording.on_pods(faults)


def _difference(state: ClusterState, disagreement: Disagreement) -> Finding:
    reason, others = _reason(disagreement), disagreement.others
    culprits = [copy.member.name for version in others for copy in version]
    described = [(version, _files(disagreement, version)) for version in others[: copies.VERSIONS_LISTED]]
    clauses = [f"on {few(copy.member.name for copy in version)}, {files}" for version, files in described if files]
    if not clauses:
        is_new = min(version[0].tree.lasted for version in (disagreement.reference, *others)) < LISTING_PATIENCE
        if is_new and not any((reason.name, name) in state.standing for name in culprits):
            return Finding.of(reasons.CONFIRMING)
    if unnamed := set(culprits) - {copy.member.name for version, files in described if files for copy in version}:
        clauses.append(f"on {few(unnamed)}, {'other ' * bool(clauses)}files differ")
    reference = disagreement.reference
    witness = "the head" if any(copy.member.is_head for copy in reference) else "most pods"
    if witness != "the head" and len(reference) <= max(map(len, others)):
        witness = few(copy.member.name for copy in reference)
    return Finding.of(reason, f"{_subject(reference[0].tree)} is not as on {witness}: {'; '.join(clauses)}", culprits)


def _reason(disagreement: Disagreement) -> Reason:
    if disagreement.part:
        return reasons.PROJECT_FILES_DIFFER
    images = [{copy.member.image for copy in each} for each in (disagreement.reference, *disagreement.others)]
    follows_images = sum(map(len, images)) == len(set().union(*images))
    tree = disagreement.reference[0].tree
    is_built_in = follows_images and not tree.is_on_volume and tree.origin != "declared"
    return reasons.CODE_DIFFERS_BY_IMAGE if is_built_in else reasons.CODE_MISMATCH


def _files(disagreement: Disagreement, version: Version) -> str:
    right, own = disagreement.reference[0].tree.listed, version[0].tree.listed
    differing = disagreement.buckets(version)
    known = [bucket for bucket in differing if bucket in right and bucket in own]
    expected, found = ({name: d for bucket in known for name, d in side[bucket].items()} for side in (right, own))
    kinds = (
        (expected.keys() - found.keys(), "is missing", "are missing"),
        ({name for name in expected.keys() & found.keys() if expected[name] != found[name]}, "differs", "differ"),
        (found.keys() - expected.keys(), "is extra", "are extra"),
    )
    clauses = [f"{few(names)} {one if len(names) == 1 else many}" for names, one, many in kinds if names]
    return ", and ".join(clauses) + (", among others" if clauses and known != differing else "")


def _gaps(state: ClusterState) -> Iterator[Finding]:
    fetching, unobserved, faults = [], [], []
    for member in state.members.values():
        report = state.report_of(member)
        code = report.code if report else None
        if code and copies.may_be_fetching(state, member, code):
            fetching.append(member)
        elif not code or code.view == "starting" or set(state.policy.code_paths) - {tree.name for tree in code.trees}:
            unobserved.append(member)
        elif any(tree.outcome == "pending" for tree in code.trees) and state.age_of(member) < grace.RAY_GRACE:
            fetching.append(member)
        else:
            faults += [(member, fault) for fault in _blind_spots(state, member, code)]
    yield from wording.on_pods(faults)
    yield from gaps.explain(state, unobserved, "the code of a running Ray")
    yield from gaps.starting(fetching)


def _blind_spots(state: ClusterState, member: Member, code: Code) -> Iterator[Fault]:
    if not code.is_complete:
        yield reasons.CODE_TOO_LARGE, "there are too many trees"
    for tree in code.trees:
        if tree.origin == "declared" and tree.name not in state.policy.code_paths:
            continue
        is_narrowed = tree.origin != "declared" and any(is_within(path, tree.path) for path in state.policy.code_paths)
        if copies.is_hidden(member, code, tree):
            yield reasons.VOLUME_NOT_VISIBLE, f"{tree.path} cannot be seen"
        elif tree.outcome in UNREAD:
            yield reasons.NOT_OBSERVED, f"{tree.path} was not compared, because {UNREAD[tree.outcome]}"
        elif tree.outcome == "too-large" and not is_narrowed:
            yield reasons.CODE_TOO_LARGE, f"{_subject(tree)} is past the limit of 150,000 files, 2 GiB or 64 levels"
        elif tree.outcome == "pending" and not is_narrowed:
            yield reasons.CODE_BEING_READ, f"{tree.path} is being read"


def _agreement(settled: list[Copy]) -> Finding:
    read = [copy for copy in settled if copy.tree.outcome == "ok"]
    if not read:
        return Finding.of(reasons.NOT_CONFIGURED, "There is no editable install, PYTHONPATH folder or declared code")
    image_only = odd.grouped((copy for copy in read if not copy.is_seen_live), lambda copy: copy.member.group)
    caveat = f". In {few(image_only)} only the image is seen, and compared only with other images" if image_only else ""
    return Finding.of(reasons.SAME_CODE, f"Pods hold the same files in {few(copy.tree.path for copy in read)}{caveat}")
