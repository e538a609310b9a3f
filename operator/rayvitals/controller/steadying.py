"""Keeps a network finding from passing through narrower ones while its fault heals. Pure, given the time."""

from rayvitals.checks.verdicts import summary
from rayvitals.model.conditions import Condition, Status
from rayvitals.model.finding import Verdict

# Probes notice a change up to a round apart. Until all have, the last one's edge looks like a fault of its own.
HOLD = 7.0


class Steadier:
    """One for each cluster. It delays only a change from one False to another."""

    def __init__(self) -> None:
        self._told: Verdict | None = None
        self._differs_since: float | None = None

    def steady(self, verdicts: list[Verdict], now: float) -> list[Verdict]:
        checks = [
            self._steady(verdict, now) if verdict.condition is Condition.PEERS else verdict
            for verdict in verdicts
            if verdict.condition is not Condition.HEALTHY
        ]
        return [summary(checks), *checks]

    def _steady(self, verdict: Verdict, now: float) -> Verdict:
        told = self._told
        if told and told.status is verdict.status is Status.FALSE and told.message != verdict.message:
            if self._differs_since is None:
                self._differs_since = now
            if now - self._differs_since < HOLD:
                return told
        self._told, self._differs_since = verdict, None
        return verdict
