"""Opens test connections, and runs a short handshake on each.

Each step is a generator that yields what it waits for, and is sent whether that came in time. So one thread can
hold dozens of connections, where asyncio or a thread for each would cost memory in every Ray pod.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import select
import socket
import ssl
import struct
import termios
import time
from collections.abc import Container, Generator, Iterable
from typing import NamedTuple, Optional

from rayvitals_probe import grpc_health, sockets
from rayvitals_probe.listener import MAX_CHALLENGE

# The peer's kernel answers a handshake and acknowledges data, so these suit a CPU-starved pod too.
CONNECT_TIMEOUT = 1.3  # room for the second SYN
ACKNOWLEDGE_TIMEOUT = 1.6
# A reply needs the other process to run.
REPLY_TIMEOUT = 4.0
# For a proxy to be refused and to hang up. It is shorter than any server's patience with a silent client.
HANG_UP_TIMEOUT = 0.5

RTT_OFFSET = 68  # of tcpi_rtt in struct tcp_info
SMALL_CHALLENGE = 32
MAX_REPLY = 8192
TLS_HANDSHAKE = b"\x16\x03"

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


class Call:
    """How to dial a target, and what was learnt on the way besides the outcome."""

    def __init__(self, target: Target, host: str = "", protocol: str = "") -> None:
        """`host` is the name by which Ray knows the target. An HTTP proxy routes by it."""
        self.target, self.protocol = target, protocol or target.protocol
        self.host = host or (f"[{target.address}]" if ":" in target.address else target.address)
        self.round_trip = 0.0  # seconds
        self.is_proxied = False  # a proxy was seen; one outside the pod that only passes bytes on is not
        self.was_greeted = False


class Wait(NamedTuple):
    seconds: float
    sock: socket.socket | None = None
    event: int = select.POLLIN


# The generator returns an outcome, or None if the probe could not try.
Steps = Generator[Wait, bool, Optional[str]]


def attempt(call: Call, reserved: Container[int]) -> Steps:
    target = call.target
    try:
        with sockets.outgoing(target.address, target.port, reserved) as sock:
            sock.setblocking(False)
            error = sock.connect_ex((target.address, target.port))
            if error == errno.EINPROGRESS:
                if not (yield Wait(CONNECT_TIMEOUT, sock, select.POLLOUT)):
                    return "timeout"
                error = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if error:
                return PATH_ERRORS.get(error)
            call.round_trip = _round_trip(sock)
            outcome = yield from HANDSHAKES.get(call.protocol, _stays_open)(sock, call)
            if outcome == "no-reply" and not call.is_proxied:
                call.is_proxied = sockets.is_redirected(sock)
            return outcome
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


def _grpc(sock: socket.socket, call: Call) -> Steps:
    """Greets in HTTP/2. If a proxy answers in place of gRPC's library, asks the server behind it for its health."""
    sock.sendall(grpc_health.GREETING)
    data, has_asked = b"", False
    while len(data) < MAX_REPLY:
        if not (yield Wait(REPLY_TIMEOUT, sock)):
            return "no-reply"
        data += (chunk := sock.recv(MAX_REPLY))
        if not chunk or data[3:4] not in (b"", bytes([grpc_health.SETTINGS])):
            break
        frames = list(grpc_health.frames(data))
        if frames and not has_asked:
            if grpc_health.is_from_grpc(frames[0]):
                return "ok"
            call.is_proxied = has_asked = True
            sock.sendall(grpc_health.question(f"{call.host}:{call.target.port}"))
        if any(frame.ends_call for frame in frames):
            return "ok" if any(map(grpc_health.is_answer, frames)) else "wrong-reply"
    return "wrong-reply"


def _tls(sock: socket.socket, _call: Call) -> Steps:
    """Waits for the server's hello, and goes no further: Ray would log an error for a client with no certificate."""
    context, hello = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname = False
    context.set_alpn_protocols(["h2"])
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), hello).do_handshake()
    sock.sendall(hello.read())
    return (yield from _expect(sock, len(TLS_HANDSHAKE), TLS_HANDSHAKE))


def _stays_open(sock: socket.socket, call: Call) -> Steps:
    """Sends nothing. A server greets or waits, but a proxy with nothing behind it hangs up."""
    if not (yield Wait(HANG_UP_TIMEOUT, sock)):
        return "ok"
    call.was_greeted = bool(sock.recv(1))
    return "ok" if call.was_greeted else "wrong-reply"


def _listen(sock: socket.socket, call: Call) -> Steps:
    """For a server whose protocol is not known. Silence says little if it is a proxy's."""
    outcome = yield from _stays_open(sock, call)
    call.is_proxied = outcome == "ok" and not call.was_greeted and sockets.is_redirected(sock)
    return outcome


def _echo(sock: socket.socket, _call: Call) -> Steps:
    challenge = os.urandom(SMALL_CHALLENGE)
    sock.sendall(challenge)
    return (yield from _expect(sock, len(challenge), challenge))


def _echo_full_segment(sock: socket.socket, call: Call) -> Steps:
    """Echoes exactly one full segment. More would cross a veth as one offloaded packet, and miss an MTU black hole."""
    outcome = yield from _echo(sock, call)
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


HANDSHAKES = {"grpc": _grpc, "tls": _tls, "unknown": _listen, "echo": _echo, "full-echo": _echo_full_segment}


ATTEMPTS = 3
PAUSE_BEFORE_RETRY = 0.1


def _dial(call: Call, reserved: Container[int]) -> Steps:
    """Connects with retries. The path counts as failed only if every attempt fails."""
    outcome = yield from attempt(call, reserved)
    for _ in range(ATTEMPTS - 1):
        if outcome in ("ok", "no-reply"):
            break
        yield Wait(PAUSE_BEFORE_RETRY)
        outcome = yield from attempt(call, reserved)
    return outcome


def dial_all(calls: Iterable[Call], reserved: Container[int]) -> dict[Target, str]:
    """Returns each target's outcome, omitting any that it could not try."""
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

    for call in calls:
        advance(call.target, _dial(call, reserved), None)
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
