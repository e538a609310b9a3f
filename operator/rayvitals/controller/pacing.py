"""When to judge each cluster next. Pure, given the time."""

# Bounds on the interval. It is short after a change, when a confirmation or grace period may end at any moment.
MIN_INTERVAL, MAX_INTERVAL = 1.0, 10.0
INTERVAL_PER_IDLE_SECOND = 0.1
CPU_BUDGET = 0.25  # the share of CPU time for changing clusters, however large or many


class Pacer:
    def __init__(self) -> None:
        self._due: dict[str, float] = {}
        self._not_before: dict[str, float] = {}
        self._changed_at: dict[str, float] = {}
        self._costs: dict[str, float] = {}  # CPU seconds of each recently changed cluster's last evaluation

    def note_change(self, uid: str, now: float) -> None:
        self._changed_at[uid] = now
        self._due[uid] = self._not_before.get(uid, now)

    def note_evaluation(self, uid: str, started: float, cost: float) -> None:
        """`cost` is in seconds of CPU."""
        interval = min(max(MIN_INTERVAL, INTERVAL_PER_IDLE_SECOND * (started - self._changed_at[uid])), MAX_INTERVAL)
        if interval < MAX_INTERVAL:
            self._costs[uid] = cost
        else:
            self._costs.pop(uid, None)
        crowding = min(sum(self._costs.values()) / CPU_BUDGET, MAX_INTERVAL)
        self._not_before[uid] = started + max(cost / CPU_BUDGET, crowding)
        self._due[uid] = max(self._not_before[uid], started + interval)

    def due(self, now: float) -> list[str]:
        return [uid for uid, at in self._due.items() if at <= now]

    def forget(self, uid: str) -> None:
        for table in (self._due, self._not_before, self._changed_at, self._costs):
            table.pop(uid, None)
