"""When to judge each cluster next, and how often a calm one is measured. Pure, given the time."""

from rayvitals.model.timing import REFRESH_INTERVAL

# Bounds on the interval. It is short after a change, when a confirmation or grace period may end at any moment.
MIN_INTERVAL, MAX_INTERVAL = 1.0, 10.0
INTERVAL_PER_IDLE_SECOND = 0.1
CPU_BUDGET = 0.25  # the share of CPU time for changing clusters, however large or many
PODS_PER_SECOND = 300  # that are judged in calm clusters
MAX_CALM_INTERVAL = 30.0
CONNECTIONS_PER_SECOND = 100  # that a controller can be counted on to take after a restart, on a busy machine
LARGE_FLEET = 6000  # pods


def calm_interval(fleet: int) -> float:
    """How often a calm cluster at rest is judged, in a fleet of so many pods."""
    return min(max(MAX_INTERVAL, fleet / PODS_PER_SECOND), MAX_CALM_INTERVAL)


def refresh_interval(fleet: int) -> float:
    """How often a pod of a calm cluster sends its measurements, and gets a plan."""
    return REFRESH_INTERVAL * (2 if fleet > LARGE_FLEET else 1)


class Pacer:
    def __init__(self) -> None:
        self._due: dict[str, float] = {}
        self._not_before: dict[str, float] = {}
        self._changed_at: dict[str, float] = {}
        self._costs: dict[str, float] = {}  # CPU seconds of each recently changed cluster's last evaluation
        self._total_cost = 0.0

    def note_change(self, uid: str, now: float) -> None:
        self._changed_at[uid] = now
        self._due[uid] = self._not_before.get(uid, now)

    def note_evaluation(self, uid: str, started: float, cost: float, longest: float = MAX_INTERVAL) -> None:
        """`cost` is in seconds of CPU. `longest` is the interval once the cluster is at rest."""
        interval = min(max(MIN_INTERVAL, INTERVAL_PER_IDLE_SECOND * (started - self._changed_at[uid])), MAX_INTERVAL)
        self._total_cost -= self._costs.pop(uid, 0.0)
        if interval < MAX_INTERVAL:
            self._costs[uid] = cost
            self._total_cost += cost
        crowding = min(self._total_cost / CPU_BUDGET, MAX_INTERVAL)
        self._not_before[uid] = started + max(cost / CPU_BUDGET, crowding)
        self._due[uid] = max(self._not_before[uid], started + (interval if interval < MAX_INTERVAL else longest))

    def due(self, now: float) -> list[str]:
        return [uid for uid, at in self._due.items() if at <= now]

    def forget(self, uid: str) -> None:
        self._total_cost -= self._costs.pop(uid, 0.0)
        for table in (self._due, self._not_before, self._changed_at):
            table.pop(uid, None)
