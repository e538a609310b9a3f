"""Dials the plan's targets: the head's GCS, and other probes."""

from __future__ import annotations

import errno
import os
import socket
import threading
import time
from collections.abc import Container

from rayvitals_probe import sockets
from rayvitals_probe.board import Observation
from rayvitals_probe.settings import Plan, Target
from rayvitals_probe.streaks import Streaks

ATTEMPTS = 3
# The kernel answers a handshake, so this holds on a starved pod too. A reply needs the other process to run.
CONNECT_TIMEOUT = 2.0
REPLY_TIMEOUT = 5.0
PAUSE_BEFORE_RETRY = 0.2

HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
SETTINGS_FRAME = b"\x00\x00\x00\x04\x00\x00\x00\x00\x00"

# Any other error (no descriptors, no free port) is the probe's own trouble and says nothing about the path.
PATH_ERRORS = {
    errno.ECONNREFUSED: "refused",
    errno.ECONNRESET: "refused",
    errno.ETIMEDOUT: "timeout",
    errno.EHOSTUNREACH: "unreachable",
    errno.ENETUNREACH: "unreachable",
    errno.EPERM: "unreachable",
    errno.EACCES: "unreachable",
}


def _echoes(sock: socket.socket) -> bool:
    challenge = os.urandom(32)
    sock.sendall(challenge)
    return sockets.read_exactly(sock, len(challenge)) == challenge


def _speaks_grpc(sock: socket.socket) -> bool:
    sock.sendall(HTTP2_PREFACE + SETTINGS_FRAME)
    frame_header = sockets.read_exactly(sock, len(SETTINGS_FRAME))
    return frame_header[3:] == SETTINGS_FRAME[3:]


CONVERSATIONS = {"echo": _echoes, "grpc": _speaks_grpc}


def _attempt(target: Target, reserved: Container[int]) -> str | None:
    try:
        sock = sockets.connect(target.address, target.port, CONNECT_TIMEOUT, reserved)
    except socket.timeout:
        return "timeout"
    except OSError as error:
        return PATH_ERRORS.get(error.errno or 0)
    with sock:
        sock.settimeout(REPLY_TIMEOUT)
        converse = CONVERSATIONS.get(target.protocol)
        try:
            return "ok" if converse is None or converse(sock) else "no-reply"
        except OSError:
            return "no-reply"


def dial(target: Target, reserved: Container[int]) -> str | None:
    """The path has failed only when every attempt has. None: the probe could not try."""
    outcome = None
    for attempt in range(ATTEMPTS):
        time.sleep(PAUSE_BEFORE_RETRY if attempt else 0)
        outcome = _attempt(target, reserved)
        if outcome in ("ok", "no-reply"):
            break
    return outcome


class EdgeCheck:
    def __init__(self, reserved: Container[int]) -> None:
        self._reserved = reserved
        self._streaks = Streaks()
        self._failing: dict[Target, str] = {}

    def __call__(self, plan: Plan) -> Observation:
        started = time.monotonic()
        # What was failing is still reported, so that the next plan has it tried again.
        outcomes = dict.fromkeys(self._failing, "untried") if plan.expired else self._dial_all(plan.targets)
        failing = self._failing = {target: outcome for target, outcome in outcomes.items() if outcome != "ok"}
        self._streaks.update(outcomes.items(), started)
        facts = [
            {**target._asdict(), "outcome": outcome, "lasted": self._streaks.seconds((target, outcome))}
            for target, outcome in outcomes.items()
        ]
        failures = [f"{t.address} port {t.port} ({t.protocol}): {outcome}" for t, outcome in failing.items()]
        return Observation(facts, "; ".join([f"{len(outcomes) - len(failing)} reached", *failures]))

    def _dial_all(self, targets: tuple[Target, ...]) -> dict[Target, str]:
        outcomes: dict[Target, str] = {}

        def record(target: Target) -> None:
            outcome = dial(target, self._reserved)
            if outcome:
                outcomes[target] = outcome

        threads = [threading.Thread(target=record, args=(target,), daemon=True) for target in targets]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return dict(sorted(outcomes.items()))
