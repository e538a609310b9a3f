"""`make docs`: writes docs/reasons.md from the catalogue of reasons."""

from pathlib import Path

from rayvitals.model.conditions import Condition, Severity
from rayvitals.model.reasons import CATALOGUE

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reasons.md"

INTRODUCTION = """\
# Reasons

<!-- Generated from operator/rayvitals/model/reasons/ by `make docs`. -->

Reasons are API: they can be added, and are never renamed. Message text is not.
`Healthy` carries the reason of the worst finding among the other conditions. An error of `SpecValid` is a warning
where its rule is not sure.
"""
EFFECTS = {Severity.ERROR: "False", Severity.UNKNOWN: "Unknown", Severity.WARNING: "True, warning", Severity.OK: "True"}


def render():
    sections = [INTRODUCTION]
    for condition in [*Condition, None]:
        rows = [
            f"| `{reason.name}` | {EFFECTS[reason.severity]} | {reason.meaning} | {reason.remedy} |"
            for reason in CATALOGUE
            if reason.condition == condition
        ]
        header = [
            f"## {condition or 'Any condition'}",
            "",
            "| Reason | Status | Meaning | What to do |",
            "|---|---|---|---|",
        ]
        sections.append("\n".join([*header, *rows, ""]))
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(render())
