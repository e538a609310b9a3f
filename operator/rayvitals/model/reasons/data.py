"""DataAccessible."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import OK, declare

DATA_ACCESSIBLE = declare("Accessible", Condition.DATA, OK, "Declared data is readable, and shared paths are shared")
