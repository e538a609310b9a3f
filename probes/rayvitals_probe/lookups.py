"""Resolves names as Ray does: through the C library, with the resolv.conf that the pod's containers share."""

from __future__ import annotations

import socket
import time

from rayvitals_probe.board import Observation
from rayvitals_probe.settings import Plan
from rayvitals_probe.streaks import Streaks

MAX_ADDRESSES = 16


def resolve(name: str) -> tuple[str, list[str]]:
    try:
        answers = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        return ("no-such-name" if error.errno in (socket.EAI_NONAME, socket.EAI_NODATA) else "no-answer"), []
    except UnicodeError:  # not a legal host name
        return "no-such-name", []
    return "ok", sorted({str(answer[4][0]) for answer in answers})[:MAX_ADDRESSES]


class LookupCheck:
    def __init__(self) -> None:
        self._streaks = Streaks()

    def __call__(self, plan: Plan) -> Observation:
        answers = {name: resolve(name) for name in plan.names}
        # Counted from the end of the round: one slow look-up is not yet a streak.
        self._streaks.update((name for name, (outcome, _) in answers.items() if outcome != "ok"), time.monotonic())
        facts = [
            {"name": name, "outcome": outcome, "addresses": found, "lasted": self._streaks.seconds(name)}
            for name, (outcome, found) in answers.items()
        ]
        lines = [f"{name}: {', '.join(found) or outcome}" for name, (outcome, found) in answers.items()]
        return Observation(facts, "; ".join(lines) or "no name to resolve")
