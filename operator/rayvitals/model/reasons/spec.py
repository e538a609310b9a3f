"""SpecValid."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import ERROR, declare

INVALID_ANNOTATION = declare(
    "InvalidAnnotation",
    Condition.SPEC,
    ERROR,
    "A `rayvitals.io/` annotation has a bad name or value",
    "It has no effect until it is corrected",
)
