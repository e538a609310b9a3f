"""How long each outcome has lasted. The controller keeps no history, so that it can restart at will."""

from __future__ import annotations

import time
from collections.abc import Hashable, Iterable


class Streaks:
    def __init__(self) -> None:
        self._since: dict[Hashable, float] = {}

    def update(self, current: Iterable[Hashable], round_started: float) -> None:
        self._since = {key: self._since.get(key, round_started) for key in current}

    def seconds(self, key: Hashable) -> int:
        return int(time.monotonic() - self._since[key]) if key in self._since else 0
