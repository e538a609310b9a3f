"""Resolves names as Ray does: through the C library, with the resolv.conf that the pod's containers share."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from typing import NamedTuple

from rayvitals_probe import sockets
from rayvitals_probe.observers import Observation, Streaks
from rayvitals_probe.settings import Json

MAX_ADDRESSES = 16
SLOW = 1.0
ROUNDS_REMEMBERED = 12


class LookupPlan(NamedTuple):
    names: tuple[str, ...] = ()


class HostnamePlan(NamedTuple):
    check_hostname: bool = False


def resolve(name: str) -> tuple[str, list[str]]:
    try:
        answers = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        return ("no-such-name" if error.errno in (socket.EAI_NONAME, socket.EAI_NODATA) else "no-answer"), []
    except UnicodeError:  # not a legal host name
        return "no-such-name", []
    return "ok", sorted({str(answer[4][0]) for answer in answers})[:MAX_ADDRESSES]


def resolve_with_retry(name: str) -> tuple[str, list[str]]:
    """Retries once, since resolvers drop a query now and then. It is for names whose history is not tracked."""
    outcome, addresses = resolve(name)
    return (outcome, addresses) if outcome == "ok" else resolve(name)


def _seconds_kept_off_cpu() -> float:
    """The time spent waiting for a CPU, over all the probe's threads, since one that holds the GIL delays the rest."""
    total = 0
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/self/task/{thread}/schedstat", "rb", 0) as file:
            total += int(file.read(64).split()[1])
    return total / 1e9


class LookupObserver:
    def __init__(self) -> None:
        self._streaks = Streaks()
        self._histories: dict[str, str] = {}

    def __call__(self, plan: LookupPlan) -> Observation:
        facts = [self._look_up(name) for name in plan.names]
        self._histories = {fact["name"]: fact["history"] for fact in facts}
        # Counted from the end of the round: one slow look-up is not yet a streak.
        self._streaks.update((fact["name"] for fact in facts if fact["outcome"] != "ok"), time.monotonic())
        lines = []
        for fact in facts:
            fact["lasted"] = self._streaks.seconds(fact["name"])
            slowly = " (slowly)" if fact["history"].endswith("s") else ""
            lines.append(f"{fact['name']}: {', '.join(fact['addresses']) or fact['outcome']}{slowly}")
        return Observation(facts, "; ".join(lines) or "no name to resolve")

    def _look_up(self, name: str) -> Json:
        starved, started = _seconds_kept_off_cpu(), time.monotonic()
        outcome, addresses = resolve(name)
        took = time.monotonic() - started
        took = max(0.0, took - (_seconds_kept_off_cpu() - starved))
        mark = "x" if outcome != "ok" else "s" if took > SLOW else "."
        history = (self._histories.get(name, "") + mark)[-ROUNDS_REMEMBERED:]
        return {"name": name, "outcome": outcome, "addresses": addresses, "history": history, "took": round(took, 6)}


def observe_hostname(plan: HostnamePlan) -> Observation:
    if not plan.check_hostname:
        return Observation(None, "not asked for")
    name = socket.gethostname()
    outcome, addresses = resolve_with_retry(name)
    foreign = [address for address in addresses if not sockets.is_local(address)]
    facts = {"outcome": outcome, "addresses": addresses, "foreign": foreign}
    return Observation(facts, f"{name}: {', '.join(addresses) or outcome}")
