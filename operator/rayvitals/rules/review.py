"""Runs every rule."""

import itertools
from collections.abc import Callable, Hashable, Iterable

from rayvitals.checks.spec import reasons
from rayvitals.model.base import Json
from rayvitals.model.conditions import Severity
from rayvitals.model.finding import Finding
from rayvitals.rules import (
    directories,
    egress,
    head_service,
    memory,
    network,
    own_annotations,
    ports,
    refusals,
    start_params,
    storage,
    structure,
    versions,
)
from rayvitals.rules.subject import Namespace, Subject

Rule = Callable[[Subject], Iterable[Finding]]

RULES: tuple[Rule, ...] = (
    refusals.check,
    structure.check,
    versions.check,
    start_params.check,
    ports.check,
    head_service.check,
    memory.check,
    directories.check,
    network.check,
    egress.check,
    storage.check,
    own_annotations.check,
)
MAX_FINDINGS_OF_A_RULE = 1000


def review(resource: Json, namespace: Namespace) -> list[Finding]:
    """What to tell the user: errors first, each warning once, and nothing that `rayvitals.io/ignore` silences."""
    return condensed(unsilenced(Subject(resource, namespace)))


def unsilenced(subject: Subject) -> list[Finding]:
    return [finding for finding in every_finding(subject) if finding.reason.name not in subject.policy.ignore]


def every_finding(subject: Subject) -> list[Finding]:
    found = [finding for rule in RULES for finding in itertools.islice(rule(subject), MAX_FINDINGS_OF_A_RULE)]
    mistyped = subject.root.mistyped
    # A field of the wrong type was read as absent, and a container that is not Ray's was read as Ray's.
    misplaced = [each for each in found if each.reason == reasons.RAY_NOT_FIRST]
    misread = {each.path for each in mistyped} | {each.path[:-1] for each in misplaced}
    sound = (each for each in found if misread.isdisjoint(each.path[: n + 1] for n in range(len(each.path))))
    return list(dict.fromkeys([*mistyped, *misplaced, *sound]))


def condensed(findings: list[Finding]) -> list[Finding]:
    """Groups are mostly copies of one another, and so are their warnings."""
    alike: dict[Hashable, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity is not Severity.ERROR):
        # Each error has to be mended in its place, but for this one.
        is_folded = finding.severity is Severity.WARNING or finding.reason == reasons.NO_AUTH_TOKEN
        key = finding.reason.name, finding.severity, finding.detail, finding.fix
        alike.setdefault(key if is_folded else finding, []).append(finding)
    return [
        first.model_copy(update={"detail": f"{first.detail} (here and in {_places(len(rest))})"}) if rest else first
        for first, *rest in alike.values()
    ]


def _places(count: int) -> str:
    return "1 more place" if count == 1 else f"{count} more places"
