"""Dials many targets at once, on one thread."""

from __future__ import annotations

import select
import time
from collections.abc import Container, Iterable

from rayvitals_probe.network.conversations import Steps, Wait, attempt
from rayvitals_probe.settings import Target

ATTEMPTS = 3
PAUSE_BEFORE_RETRY = 0.1


def _dial(target: Target, reserved: Container[int], round_trips: dict[Target, float]) -> Steps:
    """The path has failed only when every attempt has."""
    outcome = yield from attempt(target, reserved, round_trips)
    for _ in range(ATTEMPTS - 1):
        if outcome in ("ok", "no-reply"):
            break
        yield Wait(PAUSE_BEFORE_RETRY)
        outcome = yield from attempt(target, reserved, round_trips)
    return outcome


def dial_all(
    targets: Iterable[Target], reserved: Container[int], round_trips: dict[Target, float] | None = None
) -> dict[Target, str]:
    """A target that the probe could not try is left out. `round_trips` is filled in, in seconds."""
    outcomes: dict[Target, str] = {}
    waiting: dict[Target, tuple[Steps, Wait, float]] = {}

    def advance(target: Target, steps: Steps, came: bool | None) -> None:
        try:
            wait = next(steps) if came is None else steps.send(came)
            waiting[target] = steps, wait, time.monotonic() + wait.seconds
        except StopIteration as end:
            waiting.pop(target, None)
            if end.value:
                outcomes[target] = end.value

    for target in set(targets):
        advance(target, _dial(target, reserved, {} if round_trips is None else round_trips), None)
    while waiting:
        poller = select.poll()
        for _, wait, _ in waiting.values():
            if wait.sock:
                poller.register(wait.sock, wait.event)
        # The time is read before the poll, so that being kept off the CPU after it never looks like a timeout.
        now = time.monotonic()
        patience = max(0.0, min(deadline for _, _, deadline in waiting.values()) - now)
        ready = {descriptor for descriptor, _ in poller.poll(1000 * patience)}
        for target, (steps, wait, deadline) in list(waiting.items()):
            came = wait.sock is not None and wait.sock.fileno() in ready
            if came or deadline <= now:
                advance(target, steps, came)
    return dict(sorted(outcomes.items()))
