"""ScratchAvailable."""

from rayvitals.model.conditions import Condition
from rayvitals.model.reasons.catalogue import ERROR, OK, WARNING, declare

ENOUGH_HEADROOM = declare("EnoughHeadroom", Condition.SCRATCH, OK, "Ray's temp directory and /dev/shm have headroom")
SCRATCH_FULL = declare(
    "ScratchFull",
    Condition.SCRATCH,
    ERROR,
    "A scratch filesystem is 95% full, the point at which Ray refuses to spill objects",
    "Free some space, or give it a larger volume",
)
SHARED_MEMORY_FULL = declare(
    "SharedMemoryFull",
    Condition.SCRATCH,
    ERROR,
    "/dev/shm is 98% full, which is more than Ray's object store takes by default",
    "Remove what else is in it, or raise its sizeLimit",
)
BELOW_MINIMUM = declare(
    "ScratchBelowMinimum",
    Condition.SCRATCH,
    ERROR,
    "A scratch filesystem has less headroom than `rayvitals.io/scratch-min-free`",
    "Free some space, or give it a larger volume",
)
SCRATCH_LOW = declare(
    "ScratchLow",
    Condition.SCRATCH,
    WARNING,
    "A scratch filesystem is 90% full, and no minimum is declared",
    "Free some space before it is 95% full, when Ray stops spilling",
)
