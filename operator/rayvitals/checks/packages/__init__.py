"""PackagesConsistent: Ray, Python and the installed packages agree."""

import fnmatch
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from rayvitals.checks.common import skips, unobserved, wording
from rayvitals.checks.common.check import Check
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.common.wording import Fault
from rayvitals.checks.packages import reasons, versions
from rayvitals.checks.packages.sections import INVENTORY, MAX_PACKAGES
from rayvitals.model.base import Json
from rayvitals.model.finding import Finding
from rayvitals.model.policy import Requirement
from rayvitals.model.reasons import NOT_OBSERVED, PROBE_TOO_OLD
from rayvitals.model.text import NAMED, few
from rayvitals.model.timing import SETTLING
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import Report

ABSENT = "absent"
LISTED = 8  # more than usual, because the reader has to install them all
# A CPU head beside accelerator workers is normal, so these may differ between groups.
ACCELERATOR_PACKAGES = (
    *("nvidia-*", "cuda-*", "cupy*", "*-cuda*", "*-cu1[0-9]*", "*-gpu", "*-rocm*", "*triton*", "tensorrt*"),
    *("flash-attn*", "xformers", "pynvml", "libtpu*", "torch-xla", "*neuron*", "habana*"),
)

IsIgnored = Callable[[str], object]


class Environment(NamedTuple):
    member: Member
    view: str
    packages: dict[str, str]
    added: tuple[str, ...]
    unread: frozenset[str]


class Surplus(NamedTuple):
    """The packages that the head has, and no pod of a group has."""

    head: Environment
    workers: list[Member]
    names: set[str]


def judge(state: ClusterState) -> Iterator[Finding]:
    skipped = [(member, each) for member, inventory in state.observed(INVENTORY) for each in inventory.skipped]
    for finding in _findings(state):
        is_affected = finding.culprits or finding.reason is reasons.SAME_PACKAGES
        yield skips.mentioned_in(finding, skipped) if is_affected else finding


def _findings(state: ClusterState) -> Iterator[Finding]:
    environments, installing, unseen, unlisted = [], [], [], []
    is_wider = any(inventory.sees_more for _, inventory in state.observed(INVENTORY))
    for member in state.members.values():
        inventory = state.facts_of(member, INVENTORY)
        if inventory and state.may_be_installing(member, inventory.view):
            installing.append(member)
        elif not inventory or inventory.view == "starting":
            unseen.append(member)
        elif is_wider and inventory.sees_more is None:
            unlisted.append((member, (PROBE_TOO_OLD, "the probe does not search every site directory")))
        elif not inventory.is_complete:
            what = f"there are more than {MAX_PACKAGES:,} packages, so only the version of Python is compared"
            unlisted.append((member, (reasons.TOO_MANY_PACKAGES, what)))
        elif inventory.python and ("ray" in (inventory.packages or ()) or "ray" in inventory.unread):
            if "ray" in inventory.unread:
                unlisted.append((member, (reasons.METADATA_UNREADABLE, "the version of Ray cannot be read")))
            packages = _packages(state, member, inventory.packages or {})
            unread = frozenset(inventory.unread)
            environments.append(Environment(member, inventory.view, packages, inventory.added, unread))
        else:
            unseen.append(member)

    yield from versions.mismatches(state)
    yield from _unmet_requirements(state.policy.require_packages, environments)
    # A live container and a bare image differ by whatever start-up installs, so like is compared with like.
    for _, comparable in sorted(wording.group_by(environments, lambda environment: environment.view).items()):
        yield from _differences(comparable, state.policy.ignore_packages)
    surpluses = list(_head_surpluses(state, environments))
    yield from _lacked_by_workers(state, surpluses)
    yield from _incomparable(environments)
    yield from wording.on_pods(unlisted)
    yield from unobserved.explain(state, unseen, "the Python and packages of a running Ray")
    yield from unobserved.starting(installing)
    yield _agreement(environments, surpluses)


def _packages(state: ClusterState, member: Member, installed: dict[str, str]) -> dict[str, str]:
    """The packages to compare. On the caller, rayvitals' dependencies count only if required or on the head too."""
    if not member.is_caller:
        return installed
    heads = state.facts_of(state.head, INVENTORY)
    wanted = {*((heads and heads.packages) or ()), *(each.name for each in state.policy.require_packages)}
    return {name: version for name, version in installed.items() if name not in state.own_packages or name in wanted}


@functools.lru_cache(maxsize=1024)
def _is_in_range(version: str, allowed: str) -> bool | None:
    try:
        return not allowed or SpecifierSet(allowed).contains(Version(version), prereleases=True)
    except InvalidVersion:
        return None


def _requirement_fault(required: Requirement, pod: Environment) -> Fault | None:
    if required.name in pod.unread:
        return reasons.METADATA_UNREADABLE, required.name
    installed = pod.packages.get(required.name)
    is_met = installed is not None and _is_in_range(installed, required.versions)
    if is_met:
        return None
    what = f"{required.name} {installed} ({required.versions} is required)" if installed else required.name
    if is_met is None:
        return NOT_OBSERVED, what
    if pod.view == "image":  # start-up may install it
        return reasons.REQUIREMENT_NOT_IN_IMAGE, what
    return reasons.PACKAGE_OUT_OF_RANGE if installed else reasons.REQUIRED_PACKAGE_MISSING, what


def _unmet_requirements(required: Iterable[Requirement], pods: list[Environment]) -> Iterator[Finding]:
    """Checks `require-packages`. Packages that fail on the same pods make one finding."""
    culprits: dict[Fault, list[str]] = {}
    for requirement in required:
        for pod in pods:
            if fault := _requirement_fault(requirement, pod):
                culprits.setdefault(fault, []).append(pod.member.name)
    templates = {
        reasons.REQUIRED_PACKAGE_MISSING: "On {}: missing {}",
        reasons.PACKAGE_OUT_OF_RANGE: "On {}: found {}",
        reasons.REQUIREMENT_NOT_IN_IMAGE: "On {}: only the image is seen, and it does not meet {}",
        reasons.METADATA_UNREADABLE: "On {}: the version of {} cannot be read",
        NOT_OBSERVED: "On {}: the version cannot be compared for {}",
    }
    for (reason, names), faults in wording.group_by(culprits, lambda fault: (fault[0], tuple(culprits[fault]))).items():
        yield Finding.of(reason, templates[reason].format(few(names), few(what for _, what in faults)), names)


@functools.lru_cache(maxsize=1024)
def _matcher(*patterns: str) -> IsIgnored:
    # Ray is always left out, because versions.py compares it.
    return re.compile("|".join(map(fnmatch.translate, ("ray", *patterns)))).match


def _differences(environments: list[Environment], ignored: tuple[str, ...]) -> Iterator[Finding]:
    head = next((environment for environment in environments if environment.member.is_head), None)
    if head is not None:
        yield from _lacked_by_caller(environments, head, _matcher(*ignored, *ACCELERATOR_PACKAGES))
    for group, pods in sorted(wording.group_by(environments, lambda environment: environment.member.group).items()):
        first = pods[0].packages
        others = (pod.packages for pod in pods if pod.packages is not first and pod.packages != first)  # most share one
        disputed = {name for packages in others for name, _ in packages.items() ^ first.items()}
        if unread := frozenset().union(*(pod.unread for pod in pods)):
            disputed -= {name for name in unread if len(_holders(pods, name)) < 2}
            first = {name: version for pod in pods for name, version in pod.packages.items()}
        is_ignored = _matcher(*ignored)
        yield from _within_group(group, pods, sorted(name for name in disputed if not is_ignored(name)), head)
        if head is not None:
            who = "the caller" if pods[0].member.is_caller else f"group {group}"
            own = () if first is head.packages else first.items() - head.packages.items()
            agreed = {name: version for name, version in own if name not in disputed}
            yield from _against_head(who, agreed, head, _matcher(*ignored, *ACCELERATOR_PACKAGES))


def _lacked_by_caller(environments: list[Environment], head: Environment, is_ignored: IsIgnored) -> Iterator[Finding]:
    for member, _, packages, _, unread in (each for each in environments if each.member.is_caller):
        if missing := [name for name in head.packages.keys() - packages.keys() - unread if not is_ignored(name)]:
            detail = f"The caller lacks {few(missing, most=LISTED)}, which the head has"
            yield Finding.of(reasons.CALLER_LACKS_PACKAGE, detail, [member.name])


def _holders(pods: list[Environment], name: str) -> dict[str, list[str]]:
    """The pods that have each version of a package. One that could not read its metadata has no say."""
    holders: dict[str, list[str]] = {}
    for pod in pods:
        if name not in pod.unread:
            holders.setdefault(pod.packages.get(name, ABSENT), []).append(pod.member.name)
    return holders


def _within_group(
    group: str, pods: list[Environment], disputed: list[str], head: Environment | None
) -> Iterator[Finding]:
    by_package = {}
    for name in disputed[:NAMED]:  # a report can hold thousands
        tiebreaker = None if head is None or name in head.unread else head.packages.get(name, ABSENT)
        by_package[name] = wording.outliers(_holders(pods, name), tiebreaker)
    if by_package:
        differences = "; ".join(f"{name} is {outliers.description}" for name, outliers in by_package.items())
        differences += f"; and {len(disputed) - NAMED} more differ" if len(disputed) > NAMED else ""
        culprits = [pod for outliers in by_package.values() for pod in outliers.culprits]
        yield Finding.of(reasons.PACKAGE_MISMATCH, f"In group {group}, {differences}", culprits)


def _public(version: str) -> str:
    """The version without its local part, such as +cu124."""
    return version.partition("+")[0]


def _against_head(who: str, own: dict[str, str], head: Environment, is_ignored: IsIgnored) -> Iterator[Finding]:
    names, its = [name for name in own.keys() - head.unread if not is_ignored(name)], head.packages
    if missing := [name for name in names if name not in its]:
        detail = f"The head, {head.member.name}, lacks {few(missing, most=LISTED)}, which {who} has"
        yield Finding.of(reasons.HEAD_LACKS_PACKAGE, detail, [head.member.name])
    if other := [name for name in names if name in its and _public(own[name]) != _public(its[name])]:
        differences = few(f"{name} {own[name]} (the head has {its[name]})" for name in other)
        yield Finding.of(reasons.GROUPS_DIFFER, f"{who[0].upper()}{who[1:]} has {differences}")


def _head_surpluses(state: ClusterState, environments: list[Environment]) -> Iterator[Surplus]:
    # `rayvitals check` is often installed on the head alone.
    is_ignored = _matcher(*state.policy.ignore_packages, *ACCELERATOR_PACKAGES, *state.own_packages)
    for head in (each for each in environments if each.member.is_head):
        workers = [each for each in environments if each.view == head.view and not each.member.is_caller]
        for _, pods in sorted(wording.group_by(workers, lambda each: each.member.group).items()):
            absent = head.packages.keys() - pods[0].packages.keys() - frozenset.intersection(*(p.unread for p in pods))
            if names := {n for n in absent if not is_ignored(n) and not any(n in pod.packages for pod in pods)}:
                yield Surplus(head, [pod.member for pod in pods], names)


def _lacked_by_workers(state: ClusterState, surpluses: list[Surplus]) -> Iterator[Finding]:
    """Leaves out what came with the head's image, which often has more than the workers' on purpose."""
    lacking: dict[frozenset[str], list[Member]] = {}
    for head, workers, names in surpluses:
        settled = [
            each for each in workers if not state.is_ray_starting(each) and not state.is_in_grace(each, SETTLING)
        ]
        has_same_image = head.member.image_id and any(each.image_id == head.member.image_id for each in settled)
        if settled and (installed := names if has_same_image else names.intersection(head.added)):
            lacking.setdefault(frozenset(installed), []).extend(settled)
    for missing, members in lacking.items():
        groups = few(member.group for member in members)
        detail = f"Group {groups} lacks {few(missing, most=LISTED)}, installed on the head"
        yield Finding.of(reasons.WORKERS_LACK_PACKAGE, detail, [member.name for member in members])


def _incomparable(environments: list[Environment]) -> Iterator[Finding]:
    for head in (environment for environment in environments if environment.member.is_head):
        others = [each.member for each in environments if each.view != head.view]
        if groups := [member.group for member in others if member.image_id != head.member.image_id]:
            detail = (
                f"The head is seen in the {head.view} view and group {few(groups)} is not, so they are not compared"
            )
            yield Finding.of(reasons.VIEWS_DIFFER, detail)


def _agreement(environments: list[Environment], surpluses: list[Surplus]) -> Finding:
    detail = reasons.SAME_PACKAGES.meaning
    if surpluses:
        names = few(name for each in surpluses for name in each.names)
        groups = few(each.workers[0].group for each in surpluses)
        detail = f"Ray, Python and the packages in common agree. The head has more than group {groups}: {names}"
    if image_only := [environment.member.group for environment in environments if environment.view == "image"]:
        detail += f". In {few(image_only)} only the image is seen, and compared only with other images"
    return Finding.of(reasons.SAME_PACKAGES, detail)


def _plan(_member: Member, report: Report) -> Json:
    """Sends back the inventory's digest. The probe omits the package list from its reports while the digest matches."""
    inventory = report[INVENTORY]
    return {"inventory_digest": inventory.digest if inventory else None}


CHECK = Check(
    name="packages",
    condition=reasons.CONDITION,
    judge=judge,
    sections=(INVENTORY,),
    planner=lambda _state: _plan,
    counts_caller=lambda _state: True,
)
