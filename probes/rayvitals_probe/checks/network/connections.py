"""Opens test connections, and runs a short handshake on each.

Each step is a generator that yields what it waits for, and is sent whether that came in time. So one thread can
hold dozens of connections, where asyncio or a thread for each would cost memory in every Ray pod.
"""

from __future__ import annotations

import errno
import fcntl
import os
import select
import socket
import struct
import termios
import time
from collections.abc import Container, Generator, Iterable
from typing import NamedTuple, Optional

from rayvitals_probe import sockets
from rayvitals_probe.listener import MAX_CHALLENGE

# The peer's kernel answers a handshake and acknowledges data, so these suit a CPU-starved pod too.
CONNECT_TIMEOUT = 1.3  # room for the second SYN
ACKNOWLEDGE_TIMEOUT = 1.6
# A reply needs the other process to run.
REPLY_TIMEOUT = 4.0

RTT_OFFSET = 68  # of tcpi_rtt in struct tcp_info
SMALL_CHALLENGE = 32
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
SETTINGS_FRAME = b"\x00\x00\x00\x04\x00\x00\x00\x00\x00"

# Any other error (no descriptors, no free port) is the probe's own trouble and says nothing about the path.
PATH_ERRORS = {
    errno.ECONNREFUSED: "refused",
    errno.ECONNRESET: "wrong-reply",
    errno.EPIPE: "wrong-reply",
    errno.ETIMEDOUT: "timeout",
    errno.EHOSTUNREACH: "unreachable",
    errno.ENETUNREACH: "unreachable",
    errno.EPERM: "unreachable",
    errno.EACCES: "unreachable",
}


class Target(NamedTuple):
    peer: str
    kind: str
    address: str
    port: int
    protocol: str


class Wait(NamedTuple):
    seconds: float
    sock: socket.socket | None = None
    event: int = select.POLLIN


# The generator returns an outcome, or None if the probe could not try.
Steps = Generator[Wait, bool, Optional[str]]


def attempt(target: Target, reserved: Container[int], round_trips: dict[Target, float]) -> Steps:
    try:
        with sockets.outgoing(target.address, reserved) as sock:
            sock.setblocking(False)
            error = sock.connect_ex((target.address, target.port))
            if error == errno.EINPROGRESS:
                if not (yield Wait(CONNECT_TIMEOUT, sock, select.POLLOUT)):
                    return "timeout"
                error = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if error:
                return PATH_ERRORS.get(error)
            round_trips[target] = _round_trip(sock)
            handshake = HANDSHAKES.get(target.protocol)
            return (yield from handshake(sock)) if handshake else "ok"
    except OSError as failure:
        return PATH_ERRORS.get(failure.errno or 0)


def _round_trip(sock: socket.socket) -> float:
    """Reads the kernel's timing of the handshake, which is right even if the probe is starved of CPU."""
    try:
        info = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, RTT_OFFSET + 4)
        return int(struct.unpack_from("I", info, RTT_OFFSET)[0]) / 1e6
    except (OSError, struct.error):  # a sandboxed kernel need not keep it
        return 0.0


def _expect(sock: socket.socket, size: int, ending: bytes) -> Steps:
    data = b""
    while len(data) < size:
        if not (yield Wait(REPLY_TIMEOUT, sock)):
            return "no-reply"
        chunk = sock.recv(size - len(data))
        if not chunk:
            return "wrong-reply"
        data += chunk
    return "ok" if data.endswith(ending) else "wrong-reply"


def _grpc(sock: socket.socket) -> Steps:
    """Sends an HTTP/2 preface. A mesh proxy accepts any connection, but only a gRPC server answers with SETTINGS."""
    sock.sendall(HTTP2_PREFACE + SETTINGS_FRAME)
    return (yield from _expect(sock, len(SETTINGS_FRAME), SETTINGS_FRAME[3:]))


def _echo(sock: socket.socket) -> Steps:
    challenge = os.urandom(SMALL_CHALLENGE)
    sock.sendall(challenge)
    return (yield from _expect(sock, len(challenge), challenge))


def _echo_full_segment(sock: socket.socket) -> Steps:
    """Echoes exactly one full segment. More would cross a veth as one offloaded packet, and miss an MTU black hole."""
    outcome = yield from _echo(sock)
    if outcome != "ok":
        return outcome
    size = min(sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG), MAX_CHALLENGE - SMALL_CHALLENGE)
    challenge = os.urandom(size)
    sock.sendall(challenge)
    if not (yield Wait(ACKNOWLEDGE_TIMEOUT, sock)) and _unacknowledged(sock):
        return "large-lost"
    return (yield from _expect(sock, size, challenge))


def _unacknowledged(sock: socket.socket) -> int:
    return int(struct.unpack("i", fcntl.ioctl(sock, termios.TIOCOUTQ, bytes(4)))[0])


HANDSHAKES = {"grpc": _grpc, "echo": _echo, "full-echo": _echo_full_segment}


ATTEMPTS = 3
PAUSE_BEFORE_RETRY = 0.1


def _dial(target: Target, reserved: Container[int], round_trips: dict[Target, float]) -> Steps:
    """Connects with retries. The path counts as failed only if every attempt fails."""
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
    """Returns each target's outcome, omitting any that it could not try, and fills in `round_trips` in seconds."""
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
        timeout = max(0.0, min(deadline for _, _, deadline in waiting.values()) - now)
        ready = {descriptor for descriptor, _ in poller.poll(1000 * timeout)}
        for target, (steps, wait, deadline) in list(waiting.items()):
            came = wait.sock is not None and wait.sock.fileno() in ready
            if came or deadline <= now:
                advance(target, steps, came)
    return dict(sorted(outcomes.items()))
