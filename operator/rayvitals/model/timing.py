"""The timing model. A check gives each of its durations as one of these four kinds.

All are in seconds, and none is measured between two machines' clocks. A probe says how long a fact has held by its own
clock, a report is dated by its arrival, and controller/clocks.py converts Kubernetes' timestamps.
"""

from dataclasses import dataclass
from typing import Generic, TypeVar

Value = TypeVar("Value")


@dataclass(frozen=True)
class Grace:
    """A grace period: for this long after something starts, not being up yet is no fault."""

    seconds: float

    def covers(self, age: float) -> bool:
        return age < self.seconds


@dataclass(frozen=True)
class Confirmation:
    """How long a fault must last before it is reported."""

    seconds: float

    def is_met(self, lasted: float) -> bool:
        return lasted >= self.seconds


@dataclass(frozen=True)
class Staleness:
    """The age at which an observation is too old to use."""

    seconds: float

    def has_expired(self, age: float) -> bool:
        return age > self.seconds


@dataclass(frozen=True)
class Retention:
    """How long a fault is still reported after it has ended."""

    seconds: float

    def covers(self, ago: float) -> bool:
        return ago < self.seconds


REPORT_LIFETIME = Staleness(60)
# Between a calm pod's measurements, and between its turns to a new pair of far peers.
REFRESH_INTERVAL = 30.0
# For a probe to find a new Ray container, and to report on it.
FIRST_REPORT = Grace(REPORT_LIFETIME.seconds)
# For Kubernetes to catch up with a new pod: network policies, DNS caches, a Secret that is applied just after it.
SETTLING = Grace(45)
# For Ray to come up. Init containers and `pip install` run first.
RAY_START = Grace(300)
DEAD_POD_RETENTION = Retention(15 * 60)
# Equal things that pods bring within this many seconds are held as one copy. Any longer, short jobs leave a pile.
SHARING_WINDOW = 60


class Debounce(Generic[Value]):
    """Holds on to a value until another has been confirmed."""

    def __init__(self, confirmation: Confirmation, value: Value) -> None:
        self.value = value
        self._confirmation = confirmation
        self._differs_since: float | None = None

    def offer(self, value: Value, now: float, *, needs_confirming: bool) -> Value:
        if self._differs_since is None:
            self._differs_since = now
        if not needs_confirming or self._confirmation.is_met(now - self._differs_since):
            self.value, self._differs_since = value, None
        return self.value
