"""`require-packages`: what must be on every pod."""

import functools
from collections.abc import Iterable, Iterator, Mapping

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from rayvitals.checks.common import wording
from rayvitals.checks.common.wording import Fault
from rayvitals.checks.packages import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.policy import Requirement
from rayvitals.model.reasons import NOT_OBSERVED
from rayvitals.model.text import few
from rayvitals.objects.pods import Member


@functools.lru_cache(maxsize=1024)
def _is_in_range(version: str, allowed: str) -> bool | None:
    try:
        return not allowed or SpecifierSet(allowed).contains(Version(version), prereleases=True)
    except InvalidVersion:
        return None


def _fault(required: Requirement, view: str, installed: str | None) -> Fault | None:
    is_met = installed is not None and _is_in_range(installed, required.versions)
    if is_met:
        return None
    what = f"{required.name} {installed} ({required.versions} is required)" if installed else required.name
    if is_met is None:
        return NOT_OBSERVED, what
    if view == "image":  # start-up may install it
        return reasons.REQUIREMENT_NOT_IN_IMAGE, what
    return reasons.PACKAGE_OUT_OF_RANGE if installed else reasons.REQUIRED_PACKAGE_MISSING, what


def unmet(required: Iterable[Requirement], pods: list[tuple[Member, str, Mapping[str, str]]]) -> Iterator[Finding]:
    """Checks `require-packages`. Packages that fail on the same pods make one finding."""
    culprits: dict[Fault, list[str]] = {}
    for requirement in required:
        for member, view, packages in pods:
            if fault := _fault(requirement, view, packages.get(requirement.name)):
                culprits.setdefault(fault, []).append(member.name)
    templates = {
        reasons.REQUIRED_PACKAGE_MISSING: "On {}: missing {}",
        reasons.PACKAGE_OUT_OF_RANGE: "On {}: found {}",
        reasons.REQUIREMENT_NOT_IN_IMAGE: "On {}: only the image is seen, and it does not meet {}",
        NOT_OBSERVED: "On {}: the version cannot be compared for {}",
    }
    for (reason, names), faults in wording.group_by(culprits, lambda fault: (fault[0], tuple(culprits[fault]))).items():
        yield Finding.of(reason, templates[reason].format(few(names), few(what for _, what in faults)), names)
