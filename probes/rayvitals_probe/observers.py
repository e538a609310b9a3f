"""Where the checks' threads leave their latest observations, and pick up the plan."""

from __future__ import annotations

import threading
import time
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from rayvitals_probe import log
from rayvitals_probe.settings import Json, Plan

# A check that has not finished a round for this long is hung, and what it last saw is no longer true.
MAX_AGE = 45.0


class Observation(NamedTuple):
    facts: Any
    # One line that changes only when something worth a report of its own did. It is also what is logged.
    summary: str


class SharedState:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.news = threading.Event()
        self._plan_changed = threading.Condition()
        self._sections: dict[str, tuple[float, Observation]] = {}

    def publish(self, section: str, observation: Observation) -> None:
        previous = self._sections.get(section)
        self._sections[section] = (time.monotonic(), observation)
        if previous is None or previous[1].summary != observation.summary:
            log.on_change(section, observation.summary)
            self.news.set()

    def sections(self) -> Json:
        oldest = time.monotonic() - MAX_AGE
        return {name: seen.facts for name, (at, seen) in self._sections.copy().items() if at > oldest}

    def summary(self, section: str) -> str | None:
        return self._sections[section][1].summary if section in self._sections else None

    def wait_for_section(self, section: str, timeout: float) -> None:
        give_up = time.monotonic() + timeout
        while section not in self._sections and self.news.wait(give_up - time.monotonic()):
            self.news.clear()

    def set_plan(self, plan: Plan) -> None:
        with self._plan_changed:
            if plan != self.plan:
                self.plan = plan
                self._plan_changed.notify_all()

    def wait_for_other_plan(self, plan: Plan, fields: tuple[str, ...], timeout: float) -> None:
        def has_changed() -> bool:
            return any(getattr(self.plan, field) != getattr(plan, field) for field in ("paused", *fields))

        with self._plan_changed:
            self._plan_changed.wait_for(has_changed, timeout)


class Streaks:
    def __init__(self) -> None:
        self._since: dict[Hashable, float] = {}

    def update(self, current: Iterable[Hashable], round_started: float) -> None:
        self._since = {key: self._since.get(key, round_started) for key in current}

    def seconds(self, key: Hashable) -> int:
        return int(time.monotonic() - self._since[key]) if key in self._since else 0
