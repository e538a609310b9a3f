"""Listens on a few ports of Ray's worker range, so that peers can test it without dialling a job's port.

The raylet passes over a worker port that is taken.
"""

from __future__ import annotations

import threading
from collections.abc import Container

from rayvitals_probe.network import sockets
from rayvitals_probe.network.listener import Listener


class BorrowedPorts:
    def __init__(self, reserved: Container[int]) -> None:
        self._reserved = reserved
        self._listeners: dict[tuple[int, ...], Listener] = {}

    @property
    def ports(self) -> list[int]:
        return sorted(listener.port for listener in self._listeners.values())

    def follow(self, wanted: tuple[tuple[int, ...], ...]) -> None:
        """Holds the first free port of each list. Pods on a node's own network compete for them."""
        for candidates in self._listeners.keys() - wanted:
            self._listeners.pop(candidates).close()
        for candidates in set(wanted) - self._listeners.keys():
            try:
                listener = Listener(sockets.listening(candidates, self._reserved))
            except OSError:
                continue
            self._listeners[candidates] = listener
            threading.Thread(target=listener.serve, daemon=True).start()
