"""A port that other probes dial. It echoes a bounded challenge, and does nothing else."""

from __future__ import annotations

import contextlib
import selectors
import socket
import threading
import time
from collections.abc import Container

from rayvitals_probe import sockets

MAX_CHALLENGE = 16 * 1024  # room for one jumbo segment
MAX_CONNECTIONS = 64
MAX_SECONDS = 10.0


class Listener:
    def __init__(self, server: socket.socket) -> None:
        self._server = server
        self._server.setblocking(False)
        self.port: int = server.getsockname()[1]
        self._is_open = True
        self._selector = selectors.DefaultSelector()
        self._selector.register(server, selectors.EVENT_READ)
        self._deadlines: dict[socket.socket, float] = {}  # oldest first
        self._allowance: dict[socket.socket, int] = {}

    def serve(self) -> None:
        with self._server, self._selector:
            while self._is_open:
                ready = {key.fileobj for key, _ in self._selector.select(1.0 if self._deadlines else None)}
                for client, deadline in list(self._deadlines.items()):
                    if not (self._echo(client) if client in ready else time.monotonic() < deadline):
                        self._drop(client)
                if self._server in ready:
                    self._accept()
            for client in list(self._deadlines):
                self._drop(client)

    def close(self) -> None:
        """Stops `serve`, from another thread."""
        self._is_open = False
        with contextlib.suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)  # wakes the selector

    def _accept(self) -> None:
        if len(self._deadlines) >= MAX_CONNECTIONS:
            self._drop(next(iter(self._deadlines)))
        with contextlib.suppress(OSError):
            client, _ = self._server.accept()
            client.setblocking(False)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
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

    def _drop(self, client: socket.socket) -> None:
        self._selector.unregister(client)
        del self._deadlines[client], self._allowance[client]
        client.close()


class WorkerPortListeners:
    def __init__(self, reserved: Container[int]) -> None:
        self._reserved = reserved
        self._listeners: dict[tuple[int, ...], Listener] = {}

    @property
    def ports(self) -> list[int]:
        return sorted(listener.port for listener in self._listeners.values())

    def follow(self, wanted: tuple[tuple[int, ...], ...]) -> None:
        """Listens on the first free port of each list. There are several because hostNetwork pods compete for them."""
        for candidates in self._listeners.keys() - wanted:
            self._listeners.pop(candidates).close()
        for candidates in set(wanted) - self._listeners.keys():
            try:
                listener = Listener(sockets.listening(candidates, self._reserved))
            except OSError:
                continue
            self._listeners[candidates] = listener
            threading.Thread(target=listener.serve, daemon=True).start()
