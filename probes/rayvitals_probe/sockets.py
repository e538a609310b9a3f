"""TCP sockets that never sit on a port that Ray is about to bind.

The probe starts before Ray, and some of Ray's fixed ports (52365, 44217) lie in the kernel's ephemeral range.
A socket of ours that drew one, even as a source port, would keep the pod from becoming Ready.
"""

from __future__ import annotations

import contextlib
import errno
import socket
import struct
from collections.abc import Container, Sequence

ANY_PORT = (0,) * 50  # port 0 asks the kernel for any port; try that up to 50 times
RESET_ON_CLOSE = struct.pack("ii", 1, 0)
# Where clouds serve instance credentials. The policy refuses such addresses, but a name may lead to one.
FORBIDDEN = ("169.254.", "::ffff:169.254.", "fe8", "fe9", "fea", "feb", "fd00:ec2:", "100.100.100.200")


def _family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _bound(family: socket.AddressFamily, candidates: Sequence[int], *avoided: Container[int]) -> socket.socket:
    for port in candidates:
        with contextlib.ExitStack() as unless_kept:
            sock = unless_kept.enter_context(socket.socket(family, socket.SOCK_STREAM))
            if family == socket.AF_INET6:
                sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            with contextlib.suppress(OSError):
                sock.bind(("", port))
                if not any(sock.getsockname()[1] in ports for ports in avoided):
                    unless_kept.pop_all()
                    return sock
    raise OSError(errno.EADDRINUSE, "every port is taken, or reserved for Ray")


def listening(candidates: Sequence[int], reserved: Container[int]) -> socket.socket:
    """Listens on the first free candidate port, over both IPv4 and IPv6 where the host has them."""
    sock = _bound(socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET, candidates, reserved)
    sock.listen()
    return sock


def outgoing(address: str, port: int, reserved: Container[int]) -> socket.socket:
    # From the port that it dials, a socket connects to itself, and a closed port of this host would seem open.
    sock = _bound(_family(address), ANY_PORT, reserved, (port,))
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # In TIME_WAIT, hundreds of ports that the user's job may want would stay taken.
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
    return sock


def is_local(address: str) -> bool:
    """Whether one of this network namespace's interfaces has the address. Nothing is sent."""
    try:
        with socket.socket(_family(address), socket.SOCK_DGRAM) as sock:
            sock.bind((address, 0))
    except OSError:
        return False
    return True


def is_redirected(sock: socket.socket) -> bool:
    """Whether a connection ends at a proxy in this network namespace, and not where it was meant to."""
    with contextlib.suppress(OSError):
        (source, source_port), (address, port) = sock.getsockname()[:2], sock.getpeername()[:2]
        words = memoryview(socket.inet_pton(sock.family, source)).cast("I")
        ours = "".join(f"{word:08X}" for word in words) + f":{source_port:04X}"
        for table in ("tcp", "tcp6"):
            with open(f"/proc/net/{table}") as rows:
                for row in (row.split() for row in rows if ours in row):
                    if row[2].endswith(ours):
                        return not (row[1].endswith(f":{port:04X}") and is_local(address))
    return False
