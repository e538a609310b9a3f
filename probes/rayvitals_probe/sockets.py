"""TCP sockets that never sit on a port that Ray is about to bind.

The probe starts before Ray, and some of Ray's fixed ports (52365, 44217) lie in the kernel's ephemeral range.
A socket of ours that drew one, even as a source port, would keep the pod from becoming Ready.
"""

from __future__ import annotations

import errno
import socket
from collections.abc import Container

DRAWS = 50


def bound(family: socket.AddressFamily, reserved: Container[int]) -> socket.socket:
    for _ in range(DRAWS):
        sock = socket.socket(family, socket.SOCK_STREAM)
        try:
            if family == socket.AF_INET6:
                sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            sock.bind(("", 0))
        except OSError:
            sock.close()
            raise
        if sock.getsockname()[1] not in reserved:
            return sock
        sock.close()
    raise OSError(errno.EADDRINUSE, "every free port is reserved for Ray")


def connect(address: str, port: int, timeout: float, reserved: Container[int]) -> socket.socket:
    sock = bound(socket.AF_INET6 if ":" in address else socket.AF_INET, reserved)
    try:
        sock.settimeout(timeout)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.connect((address, port))
    except OSError:
        sock.close()
        raise
    return sock


def read_exactly(sock: socket.socket, size: int) -> bytes:
    """Returns fewer bytes only if the other side closed."""
    data = b""
    while len(data) < size:
        chunk = sock.recv(size - len(data))
        if not chunk:
            break
        data += chunk
    return data
