"""How conditions and findings are shown, for the fleet and for one cluster alike."""

from dashboard.panels import COLOURED_TEXT, Column, words

PASSING, WARNING, UNKNOWN, FAILING = range(4)  # the worst is the greatest
STATES = words(
    {
        PASSING: ("OK", "green"),
        WARNING: ("Warning", "yellow"),
        UNKNOWN: ("Unknown", "gray"),
        FAILING: ("Failing", "red"),
    }
)
FINDING = {
    "severity": Column(
        "Severity", COLOURED_TEXT | {"mappings": words({"error": ("Error", "red"), "warning": ("Warning", "yellow")})}
    ),
    "condition": Column("Condition"),
    "reason": Column("Reason"),
}


def state(by, *matchers, unknown='condition="Healthy"'):
    """The worst state among the matching conditions. One with a warning is True, so that takes the findings.

    Only the `unknown` conditions count when they are Unknown: a check that an old probe lacks must not grey a cluster.
    """

    def series(name, matcher):
        return f"rayvitals_{name}{{{', '.join((*matchers, matcher))}}}"

    terms = [
        series("condition", 'status="false"') + f" * {FAILING}",
        series("condition", f'status="unknown", {unknown}') + f" * {UNKNOWN}",
        series("findings", 'severity="warning"') + " > bool 0",
    ]
    return f"max by ({by}) (\n  " + "\n  or ".join(terms) + "\n)"
