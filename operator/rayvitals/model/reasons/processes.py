"""ProcessesHealthy."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import OK, declare

RUNNING = declare("Running", Condition.PROCESSES, OK, "Ray runs in every pod")
