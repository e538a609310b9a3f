"""Dials the plan's targets: the head's GCS and Service, and neighbours' raylets and probes."""

from __future__ import annotations

import time
from collections.abc import Container
from typing import NamedTuple

from rayvitals_probe import sockets
from rayvitals_probe.checks.network.connections import Call, Target, dial_all
from rayvitals_probe.observers import Observation, Streaks
from rayvitals_probe.settings import Json

# A hello costs the server a signature, and every pod dials the GCS. In between, the connection only has to stay open.
TLS_HELLO_INTERVAL = 60.0
# Halfway between rounds, one port of each peer's probe is tried. If that is slow, the next round begins at once.
HALF_ROUND = 2.5
SPOT_CHECK_TIMEOUT = 0.2


class EdgePlan(NamedTuple):
    targets: tuple[Json, ...] = ()
    hosts: tuple[tuple[str, int, str], ...] = ()  # an address and a port, and the name by which Ray dials them
    expired: bool = False


class EdgeObserver:
    def __init__(self, reserved: Container[int]) -> None:
        self._reserved = reserved
        self._streaks = Streaks()
        self._failing: dict[Target, str] = {}
        self._next_hello: dict[Target, float] = {}
        self._last: tuple[EdgePlan, Observation, float] | None = None

    def __call__(self, plan: EdgePlan) -> Observation:
        if self._last:
            last_plan, seen, ended = self._last
            is_halfway = HALF_ROUND <= time.monotonic() - ended < 2 * HALF_ROUND
            if is_halfway and plan == last_plan and self._passes_spot_check(seen.facts):
                return seen
        seen = self._round(plan)
        self._last = plan, seen, time.monotonic()
        return seen

    def _passes_spot_check(self, edges: list[Json]) -> bool:
        to_probes = (each for each in edges if each["outcome"] == "ok" and each["kind"] in ("ephemeral", "worker"))
        try:
            for edge in {each["peer"]: each for each in to_probes}.values():
                with sockets.outgoing(edge["address"], edge["port"], self._reserved) as sock:
                    sock.settimeout(SPOT_CHECK_TIMEOUT)
                    sock.connect((edge["address"], edge["port"]))
        except OSError:
            return False
        return True

    def _round(self, plan: EdgePlan) -> Observation:
        started = time.monotonic()
        targets = [Target(*(each[field] for field in Target._fields)) for each in plan.targets]
        hosts = {(address, port): host for address, port, host in plan.hosts}
        greeted = {target: due for target, due in self._next_hello.items() if due > started}
        calls = {to: Call(to, hosts.get((to.address, to.port), ""), "tcp" if to in greeted else "") for to in targets}
        # What was failing is still reported, so that the next plan has it tried again.
        outcomes = dict.fromkeys(self._failing, "untried") if plan.expired else dial_all(calls.values(), self._reserved)
        self._next_hello = {
            target: greeted.get(target, started + TLS_HELLO_INTERVAL)
            for target, outcome in outcomes.items()
            if target.protocol == "tls" and outcome == "ok"
        }
        failing = self._failing = {target: outcome for target, outcome in outcomes.items() if outcome != "ok"}
        # A failure is one streak whatever its kind: a dead route is a timeout one round and unreachable the next.
        self._streaks.update(((target, target in failing) for target in outcomes), started)
        facts = [
            {
                **target._asdict(),
                "outcome": outcome,
                "lasted": self._streaks.seconds((target, target in failing)),
                "round_trip": call.round_trip or None,
                "is_proxied": call.is_proxied,
            }
            for target, outcome in outcomes.items()
            for call in [calls.get(target) or Call(target)]
        ]
        failures = [f"{t.address} port {t.port} ({t.kind}): {outcome}" for t, outcome in failing.items()]
        return Observation(facts, "; ".join([f"{len(outcomes) - len(failing)} reached", *failures]))
