"""What a reason is, and the list of them all."""

from rayvitals.model.base import Frozen
from rayvitals.model.conditions import Condition, Severity


class Reason(Frozen):
    name: str
    condition: Condition | None  # None: it can stand on any
    severity: Severity
    meaning: str
    remedy: str


CATALOGUE: list[Reason] = []


def declare(name: str, condition: Condition | None, severity: Severity, meaning: str, remedy: str = "") -> Reason:
    CATALOGUE.append(Reason(name=name, condition=condition, severity=severity, meaning=meaning, remedy=remedy))
    return CATALOGUE[-1]


ERROR, UNKNOWN, WARNING, OK = Severity
