"""Names the files in which the checkouts of a tree differ, and says how much that matters."""

from typing import NamedTuple

from rayvitals.checks.code import reasons, versions
from rayvitals.checks.code.versions import Disagreement, Version
from rayvitals.checks.common.state import ClusterState
from rayvitals.model.conditions import Reason
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import CONFIRMING
from rayvitals.model.text import few
from rayvitals.model.timing import Confirmation

# A difference is reported once the probes have listed its files, or after this long without a list.
UNLISTED = Confirmation(60)


class Files(NamedTuple):
    """How one version differs from the reference."""

    missing: set[str]
    changed: set[str]
    extra: set[str]
    is_whole: bool

    def __str__(self) -> str:
        kinds = (
            (self.missing, "is missing", "are missing"),
            (self.changed, "differs", "differ"),
            (self.extra, "is extra", "are extra"),
        )
        clauses = [f"{few(names)} {one if len(names) == 1 else many}" for names, one, many in kinds if names]
        return ", and ".join(clauses) + (", among others" if clauses and not self.is_whole else "")


def describe(state: ClusterState, disagreement: Disagreement) -> Finding:
    reference, others = disagreement.reference, disagreement.others
    differences = [_files(disagreement, version) for version in others]
    reason = _reason(disagreement, differences)
    culprits = [checkout.member.name for version in others for checkout in version]
    listed = zip(others[: versions.VERSIONS_LISTED], differences, strict=False)
    described = [(version, files) for version, files in listed if str(files)]
    clauses = [f"on {few(checkout.member.name for checkout in version)}, {files}" for version, files in described]
    if not clauses:
        is_new = not UNLISTED.is_met(min(version[0].tree.lasted for version in (reference, *others)))
        if is_new and not any(state.was_reported(reason, name) for name in culprits):
            return Finding.of(CONFIRMING)
    if unnamed := set(culprits) - {checkout.member.name for version, _ in described for checkout in version}:
        clauses.append(f"on {few(unnamed)}, {'other ' * bool(clauses)}files differ")
    baseline = "the head" if any(checkout.member.is_head for checkout in reference) else f"most {state.terms.pod}s"
    if baseline != "the head" and len(reference) <= max(map(len, others)):
        baseline = few(checkout.member.name for checkout in reference)
    return Finding.of(reason, f"{reference[0].tree.subject} is not as on {baseline}: {'; '.join(clauses)}", culprits)


def _files(disagreement: Disagreement, version: Version) -> Files:
    right, own = disagreement.reference[0].tree.listed, version[0].tree.listed
    differing = disagreement.buckets(version)
    known = [bucket for bucket in differing if bucket in right and bucket in own]
    expected, found = ({name: d for bucket in known for name, d in side[bucket].items()} for side in (right, own))
    changed = {name for name in expected.keys() & found.keys() if expected[name] != found[name]}
    return Files(
        expected.keys() - found.keys(), changed, found.keys() - expected.keys(), bool(known) and known == differing
    )


def _reason(disagreement: Disagreement, differences: list[Files]) -> Reason:
    tree = disagreement.reference[0].tree
    if tree.origin == "declared":
        return reasons.CODE_MISMATCH
    if disagreement.part or all(_may_be_job_output(disagreement.reference, files) for files in differences):
        return reasons.PROJECT_FILES_DIFFER
    images = [{checkout.member.image for checkout in each} for each in (disagreement.reference, *disagreement.others)]
    follows_images = sum(map(len, images)) == len(set().union(*images))
    return reasons.CODE_DIFFERS_BY_IMAGE if follows_images and not tree.is_on_volume else reasons.CODE_MISMATCH


def _may_be_job_output(reference: Version, files: Files) -> bool:
    """Whether the difference may be harmless: settings that a job wrote, or a script copied to the head to run."""
    is_head_alone = len(reference) == 1 and reference[0].member.is_head
    scripts = {name for name in files.missing if is_head_alone and "/" not in name and name.endswith((".py", ".sh"))}
    has_extra_source = any(name.endswith(".py") for name in files.extra)
    return files.is_whole and not files.changed and files.missing == scripts and not has_extra_source
