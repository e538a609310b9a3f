from rayvitals.checks.registry import CONDITIONS
from rayvitals.model.conditions import Severity
from rayvitals.model.reasons import GENERAL
from reference.markdown import code, page, table

INTRODUCTION = """\
Reasons are API: they can be added, and are never renamed. Message text is not.
`Healthy` carries the reason of the worst finding among the other conditions. An error of `SpecValid` is a warning
where its rule is not sure."""
EFFECTS = {Severity.ERROR: "False", Severity.UNKNOWN: "Unknown", Severity.WARNING: "True, warning", Severity.OK: "True"}


def render():
    parts = []
    for title, catalogue in [*((condition, condition) for condition in CONDITIONS), ("Any condition", GENERAL)]:
        rows = [(code(r.name), EFFECTS[r.severity], r.meaning, r.remedy) for r in catalogue.reasons]
        parts += [f"## {title}", table(("Reason", "Status", "Meaning", "What to do"), rows)]
    return page("Reasons", "each check's reasons.py and from model/reasons.py", INTRODUCTION, *parts)
