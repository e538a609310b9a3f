"""How fast a figure has been growing. The controller keeps no history, so the probe does."""

from __future__ import annotations

from collections import deque

from rayvitals_probe.settings import Json

SPANS = (40, 600)  # seconds
MIN_SPACING = 2.0


class History:
    """Recent samples of one size. The controller keeps no history, so the probe does."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque(maxlen=int(max(SPANS) / MIN_SPACING) + 2)

    def add(self, now: float, used: int) -> None:
        if not self._samples or now - self._samples[-1][0] >= MIN_SPACING:
            self._samples.append((now, used))

    def trends(self) -> list[Json]:
        """Returns the growth rate in each half of each span, so that one large write does not look like a trend."""
        trends = []
        for span in SPANS:
            end, middle, start = (self._sample(seconds_ago) for seconds_ago in (0, span / 2, span))
            if end and middle and start and start[0] < middle[0] < end[0]:
                trends.append({"span": span, "earlier": _rate(start, middle), "later": _rate(middle, end)})
        return trends

    def _sample(self, seconds_ago: float) -> tuple[float, int] | None:
        return next((each for each in reversed(self._samples) if each[0] <= self._samples[-1][0] - seconds_ago), None)


def _rate(before: tuple[float, int], after: tuple[float, int]) -> int:
    return max(0, round((after[1] - before[1]) / (after[0] - before[0])))
