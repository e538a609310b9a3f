"""The port that other probes dial. It echoes a bounded challenge, and does nothing else."""

from __future__ import annotations

import contextlib
import selectors
import socket
import time
from collections.abc import Container

from rayvitals_probe import sockets

MAX_CHALLENGE = 16 * 1024  # room for one jumbo segment
MAX_CONNECTIONS = 64
MAX_SECONDS = 10.0


class Listener:
    def __init__(self, reserved: Container[int]) -> None:
        try:
            self._server = sockets.bound(socket.AF_INET6, reserved)
        except OSError:
            self._server = sockets.bound(socket.AF_INET, reserved)
        self._server.listen(MAX_CONNECTIONS)
        self._server.setblocking(False)
        self.port: int = self._server.getsockname()[1]
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._server, selectors.EVENT_READ)
        self._deadlines: dict[socket.socket, float] = {}  # oldest first
        self._allowance: dict[socket.socket, int] = {}

    def serve_forever(self) -> None:
        while True:
            ready = {key.fileobj for key, _ in self._selector.select(1.0 if self._deadlines else None)}
            for client, deadline in list(self._deadlines.items()):
                if time.monotonic() > deadline or (client in ready and not self._echo(client)):
                    self._close(client)
            if self._server in ready:
                self._accept()

    def _accept(self) -> None:
        if len(self._deadlines) >= MAX_CONNECTIONS:
            self._close(next(iter(self._deadlines)))
        with contextlib.suppress(BlockingIOError, ConnectionError):
            client, _ = self._server.accept()
            client.setblocking(False)
            self._selector.register(client, selectors.EVENT_READ)
            self._deadlines[client] = time.monotonic() + MAX_SECONDS
            self._allowance[client] = MAX_CHALLENGE

    def _echo(self, client: socket.socket) -> bool:
        """Returns whether the connection may go on."""
        try:
            data = client.recv(self._allowance[client])
            client.sendall(data)
        except OSError:
            return False
        self._allowance[client] -= len(data)
        return bool(data) and self._allowance[client] > 0

    def _close(self, client: socket.socket) -> None:
        self._selector.unregister(client)
        del self._deadlines[client], self._allowance[client]
        client.close()
