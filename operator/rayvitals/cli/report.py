"""Formats verdicts as text and as JSON. No I/O."""

import dataclasses
import textwrap
from collections.abc import Iterator

from rayvitals.checks.registry import CONDITIONS
from rayvitals.model import text
from rayvitals.model.base import Json
from rayvitals.model.conditions import Paint, Severity, Status
from rayvitals.model.finding import Finding, Verdict
from rayvitals.model.reasons import HEALTHY, OUT_OF_REACH, TRANSIENT
from rayvitals.oneshot.results import Findings

MARKS = {Severity.OK: "√", Severity.WARNING: "‼", Severity.ERROR: "×", Severity.UNKNOWN: "?"}  # noqa: RUF001
STATUS_WORDS = {
    Severity.OK: "healthy",
    Severity.WARNING: "warning",
    Severity.ERROR: "failing",
    Severity.UNKNOWN: "unknown",
}
NAME_WIDTH = max(map(len, CONDITIONS))
INDENT = " " * 4


def checks(verdicts: list[Verdict]) -> list[Verdict]:
    return [verdict for verdict in verdicts if verdict.condition is not HEALTHY]


def counted(verdicts: list[Verdict]) -> list[Verdict]:
    """The verdicts as Healthy counts them: without a pod that is out of reach, or one that is only starting."""
    is_healthy = any(verdict.condition is HEALTHY and verdict.status is Status.TRUE for verdict in verdicts)
    left_out = (*OUT_OF_REACH, *TRANSIENT) if is_healthy else OUT_OF_REACH
    rest = (Verdict.of(v.condition, (each for each in v.findings if each.reason not in left_out)) for v in verdicts)
    return [verdict for verdict in rest if verdict.findings]


def severity(verdicts: list[Verdict]) -> Severity:
    found = (verdict.worst.severity for verdict in counted(verdicts))
    return min(found, key=list(Severity).index, default=Severity.UNKNOWN)


def as_text(title: str, verdicts: list[Verdict], paint: Paint, width: int) -> str:
    lines = [title, "-" * len(title)]
    shown: set[Finding] = set()
    for verdict in checks(verdicts):
        worst = verdict.worst
        lines.append(
            f"{paint(MARKS[worst.severity], worst.severity)} {verdict.condition:<{NAME_WIDTH}}  {worst.reason.name}"
        )
        # One finding, such as Suspended, is often on every condition. It is explained once.
        for finding in verdict.findings:
            if finding.severity is not Severity.OK and finding not in shown:
                lines += _explained(finding, width, is_first=finding is worst)
                shown.add(finding)
        if verdict.also:
            lines.append(f"{INDENT}also: {verdict.also}")
    return "\n".join([*lines, "", _tally(verdicts, paint)])


def _explained(finding: Finding, width: int, *, is_first: bool) -> Iterator[str]:
    what = text.sentence(finding.summary if is_first else f"{finding.reason.name}: {finding.summary}")
    for label, words in (("", what), ("culprits: ", text.few(finding.culprits, most=10)), ("fix: ", finding.fix)):
        if words:
            yield from textwrap.wrap(
                text.sentence(words) if label == "fix: " else words,
                width,
                initial_indent=INDENT + label,
                subsequent_indent=INDENT + " " * len(label),
                break_long_words=False,
                break_on_hyphens=False,
            )


def _tally(verdicts: list[Verdict], paint: Paint) -> str:
    found = [verdict.worst.severity for verdict in checks(counted(verdicts))]
    words = {Severity.ERROR: "failed", Severity.UNKNOWN: "unknown", Severity.WARNING: "warned", Severity.OK: "passed"}
    counts = ", ".join(f"{found.count(each)} {word}" for each, word in words.items() if each in found)
    if uncovered := len(checks(verdicts)) - len(found):
        counts += f", {uncovered} not covered"
    worst = severity(verdicts)
    return f"{paint(STATUS_WORDS[worst].capitalize(), worst)}: {counts}."


def findings_as_json(verdicts: list[Verdict], **about: str) -> list[Json]:
    return [dataclasses.asdict(finding) | about for finding in Findings.of(verdicts)]


def conditions_as_json(verdicts: list[Verdict]) -> Json:
    return {
        each.condition: {"status": each.status, "reason": each.worst.reason.name, "message": each.message}
        for each in verdicts
    }
