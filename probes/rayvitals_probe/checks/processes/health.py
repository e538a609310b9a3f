"""Asks the health endpoints of this node's dashboard agent and dashboard, which change nothing and need no token."""

from __future__ import annotations

import os
import re
import socket
import time
from collections.abc import Container, Iterator
from typing import NamedTuple

from rayvitals_probe import sockets
from rayvitals_probe.container import processes, views
from rayvitals_probe.container.processes import Process
from rayvitals_probe.container.views import View
from rayvitals_probe.observers import Observation, Streaks
from rayvitals_probe.records import files

INTERVAL = 10.0
TIMEOUT = 3.0
LOG_BYTES = 64 * 1024
AGENT_LOG, DASHBOARD_LOG = "dashboard_agent.log", "dashboard.log"


class Address(NamedTuple):
    host: str
    port: int


class Service(NamedTuple):
    name: str
    port: int
    outcome: str


def _own(host: str, port: str) -> Address | None:
    """Ray code can write the logs, so no address is used but one of this machine's, and no name is looked up."""
    host = "127.0.0.1" if host == "localhost" else host.strip("[]")
    family, loopback = (socket.AF_INET6, "::1") if ":" in host else (socket.AF_INET, "127.0.0.1")
    try:
        packed = socket.inet_pton(family, host)
    except (OSError, ValueError):
        return None
    host = socket.inet_ntop(family, packed) if any(packed) else loopback
    return Address(host, int(port)) if 0 < int(port) < 2**16 and sockets.is_local(host) else None


def _logged_address(folder: str, name: str) -> Address | None:
    """Where a service last said that it listens. It may not be where it was told to."""
    path = files.numbered(f"{folder}/{name}", files.latest_number(f"{folder}/{name}"))
    text = files.start_of(path, LOG_BYTES) + files.end_of(path, LOG_BYTES)
    found = re.findall(r"Dashboard (?:agent|head) http address: (\S+):(\d{1,5})\b", text)
    return _own(*found[-1]) if found else None


def _wanted_dashboard(raylet: Process) -> Address | None:
    """Where `ray start --block` was to put a dashboard. When that fails, it goes on, and says so in no file."""
    parent = processes.inspect(raylet.parent)
    words = parent.argv() if parent and "--minimal" not in raylet.read("cmdline") else []
    if not {"start", "--head"} <= set(words):
        return None
    flags = dict(re.findall(r"\0--(include-dashboard|dashboard-host|dashboard-port)[=\0]([^\0]*)", "\0".join(words)))
    port = flags.get("dashboard-port", "8265")
    is_wanted = flags.get("include-dashboard", "true").lower() in ("1", "t", "true", "y", "yes", "on")
    return _own(flags.get("dashboard-host", "localhost"), port) if is_wanted and port.isdecimal() else None


def _gcs_address(raylet: Process) -> Address | None:
    host, _, port = views.flags_of(raylet, "gcs-address").get("gcs-address", "").rpartition(":")
    return _own(host, port) if port.isdecimal() else None


def _ask(address: Address, path: str | None, reserved: Container[int]) -> str:
    """With no path, it only connects. Raises OSError if the trouble is the probe's own."""
    with sockets.outgoing(address.host, address.port, reserved) as sock:
        sock.settimeout(TIMEOUT)
        try:
            sock.connect(address)
            if path is None:
                return "ok"
            sock.sendall(f"GET {path} HTTP/1.0\r\nUser-Agent: rayvitals\r\n\r\n".encode())
            reply = sock.recv(4096)
            sock.recv(4096)  # the body or the end, so that the server is not reset while it writes
        except ConnectionRefusedError:
            return "refused"
        except (socket.timeout, ConnectionError):
            return "no-reply"
    return "unavailable" if reply[9:12] == b"503" else "ok" if reply else "no-reply"


class HealthObserver:
    def __init__(self, reserved: Container[int]) -> None:
        self._reserved = reserved
        self._raylet: Process | None = None
        self._addresses: dict[str, Address | None] = {}
        self._streaks = Streaks()

    def __call__(self, view: View, _: object) -> Observation:
        if view.kind != "live" or view.process is None or view.log_dir is None:
            return Observation(None, f"not asked ({view.kind} view)")
        if view.process != self._raylet:
            self._raylet, self._addresses, self._streaks = view.process, {}, Streaks()
        started, folder = time.monotonic(), view.root.locate(view.log_dir)
        found = [*self._agent(folder), *self._dashboard(folder, view.process)]
        self._streaks.update(found, started)
        facts = [{**each._asdict(), "lasted": self._streaks.seconds(each)} for each in found]
        return Observation(facts, "; ".join(f"{name} {port}: {outcome}" for name, port, outcome in found) or "none")

    def _ask_logged(self, folder: str, log: str, path: str) -> tuple[int, str] | None:
        address = self._addresses[log] = self._addresses.get(log) or _logged_address(folder, log)
        if address is None:
            return None
        outcome = _ask(address, path, self._reserved)
        if outcome == "refused":  # the address may be that of an earlier run
            self._addresses[log] = _logged_address(folder, log) or address
        return address.port, outcome

    def _agent(self, folder: str) -> Iterator[Service]:
        """One that refuses is still starting, since the raylet does not outlive it. Its 503 is about the raylet."""
        answer = self._ask_logged(folder, AGENT_LOG, "/api/local_raylet_healthz")
        if answer and answer[1] != "refused":
            yield Service("dashboard_agent", answer[0], "no-reply" if answer[1] == "no-reply" else "ok")

    def _dashboard(self, folder: str, raylet: Process) -> Iterator[Service]:
        if answer := self._ask_logged(folder, DASHBOARD_LOG, "/api/gcs_healthz"):
            yield Service("dashboard", answer[0], "ok" if answer[1] == "unavailable" else answer[1])
            gcs = _gcs_address(raylet) if answer[1] == "unavailable" else None
            if gcs and _ask(gcs, None, self._reserved) != "refused":  # which the network check reports
                yield Service("gcs", gcs.port, "no-reply")
        elif wanted := _wanted_dashboard(raylet):
            has_not_run = os.path.exists(f"{folder}/raylet.out") and not os.path.exists(f"{folder}/{DASHBOARD_LOG}")
            if _ask(wanted, None, self._reserved) == "refused":
                yield Service("dashboard", wanted.port, "refused")
            elif has_not_run:
                yield Service("dashboard", wanted.port, "in-use")
