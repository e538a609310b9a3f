from rayvitals.model.conditions import Condition, Severity
from rayvitals.model.reasons import CATALOGUE
from reference.markdown import code, page, table

INTRODUCTION = """\
Reasons are API: they can be added, and are never renamed. Message text is not.
`Healthy` carries the reason of the worst finding among the other conditions. An error of `SpecValid` is a warning
where its rule is not sure."""
EFFECTS = {Severity.ERROR: "False", Severity.UNKNOWN: "Unknown", Severity.WARNING: "True, warning", Severity.OK: "True"}


def render():
    parts = []
    for condition in [*Condition, None]:
        rows = [(code(r.name), EFFECTS[r.severity], r.meaning, r.remedy) for r in CATALOGUE if r.condition == condition]
        parts += [f"## {condition or 'Any condition'}", table(("Reason", "Status", "Meaning", "What to do"), rows)]
    return page("Reasons", "operator/rayvitals/model/reasons/", INTRODUCTION, *parts)
