"""The results of the checks. Conditions, Events and metrics are all rendered from these."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from rayvitals.model import text
from rayvitals.model.base import Frozen
from rayvitals.model.conditions import Condition, Reason, Severity, Status

# With the longest remedy, a message fits the 1,024 characters that an Event may have.
MAX_DETAIL = 700

FieldPath = tuple[str | int, ...]


class Finding(Frozen):
    reason: Reason
    severity: Severity
    detail: str
    culprits: tuple[str, ...]
    # For a finding in a spec: the field, and its value.
    path: FieldPath = ()
    value: str | None = None
    own_fix: str = ""

    @classmethod
    def of(cls, reason: Reason, detail: str = "", culprits: Iterable[str] = ()) -> Self:
        """`detail` says what and where. Keep changing numbers out of it: each new message is a status write."""
        return cls(
            reason=reason,
            severity=reason.severity,
            detail=text.one_line(detail or reason.meaning, MAX_DETAIL),
            culprits=tuple(sorted(set(culprits))),
        )

    @property
    def fix(self) -> str:
        return self.own_fix or self.reason.remedy

    @property
    def summary(self) -> str:
        """The message without the fix."""
        if not self.path:
            return self.detail
        return text.field_path(self.path) + ("" if self.value is None else f' is "{self.value}"') + f": {self.detail}"

    @property
    def message(self) -> str:
        return " ".join(text.sentence(each) for each in (self.summary, self.fix) if each)

    def as_warning(self) -> Self:
        return self.model_copy(update={"severity": Severity.WARNING})

    def for_dead_pod(self) -> Self:
        """Turns this into a warning about a pod that has since died."""
        return self.model_copy(update={"severity": Severity.WARNING, "detail": f"Before the pod died: {self.detail}"})


@dataclass(frozen=True)
class Verdict:
    condition: Condition
    findings: tuple[Finding, ...]  # worst first, and never empty
    also: str = ""  # the other findings' reasons, when parsed from a condition, which holds only the worst
    uncovered: str = ""  # on Healthy only: the checks that do not count toward it

    @classmethod
    def of(cls, condition: Condition, findings: Iterable[Finding]) -> Self:
        ranks = list(Severity)
        return cls(condition, tuple(sorted(findings, key=lambda finding: ranks.index(finding.severity))))

    @property
    def worst(self) -> Finding:
        return self.findings[0]

    @property
    def status(self) -> Status:
        return self.worst.severity.status

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity.is_fault]

    @property
    def message(self) -> str:
        others = self.also or text.few(finding.reason.name for finding in self.faults if finding is not self.worst)
        notes = {"Also": others, "Not covered": self.uncovered}
        return self.worst.message + "".join(f" {label}: {words}." for label, words in notes.items() if words)
