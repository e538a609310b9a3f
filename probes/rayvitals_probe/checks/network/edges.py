"""Dials the plan's targets: the head's GCS and Service, and neighbours' raylets and probes."""

from __future__ import annotations

import time
from collections.abc import Container
from typing import NamedTuple

from rayvitals_probe.checks.network.connections import Target, dial_all
from rayvitals_probe.observers import Observation, Streaks
from rayvitals_probe.settings import Json


class EdgePlan(NamedTuple):
    targets: tuple[Json, ...] = ()
    expired: bool = False


class EdgeObserver:
    def __init__(self, reserved: Container[int]) -> None:
        self._reserved = reserved
        self._streaks = Streaks()
        self._failing: dict[Target, str] = {}

    def __call__(self, plan: EdgePlan) -> Observation:
        started = time.monotonic()
        round_trips: dict[Target, float] = {}
        targets = [Target(*(each[field] for field in Target._fields)) for each in plan.targets]
        # What was failing is still reported, so that the next plan has it tried again.
        outcomes = (
            dict.fromkeys(self._failing, "untried") if plan.expired else dial_all(targets, self._reserved, round_trips)
        )
        failing = self._failing = {target: outcome for target, outcome in outcomes.items() if outcome != "ok"}
        # A failure is one streak whatever its kind: a dead route is a timeout one round and unreachable the next.
        self._streaks.update(((target, target in failing) for target in outcomes), started)
        facts = [
            {
                **target._asdict(),
                "outcome": outcome,
                "lasted": self._streaks.seconds((target, target in failing)),
                "round_trip": round_trips.get(target) or None,
            }
            for target, outcome in outcomes.items()
        ]
        failures = [f"{t.address} port {t.port} ({t.kind}): {outcome}" for t, outcome in failing.items()]
        return Observation(facts, "; ".join([f"{len(outcomes) - len(failing)} reached", *failures]))
