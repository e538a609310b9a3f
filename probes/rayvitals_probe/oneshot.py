"""The probe on a node with no sidecar. It talks over its standard streams, and ends when they close."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import time

from rayvitals_probe import main
from rayvitals_probe.container import processes, views
from rayvitals_probe.container.processes import Process
from rayvitals_probe.listener import WorkerPortListeners
from rayvitals_probe.observers import Observer, Pod, SharedState
from rayvitals_probe.reporter import Reporter
from rayvitals_probe.settings import Json

ROUND_INTERVAL = 0.5
MEMORY_CAP = 256 * 2**20
RAY_PORTS = (44217, 44227, 52365)
CLEAN_UP_TIMEOUT = 15.0
CLOCK_SAMPLES = 3
NODE_FLAGS = ("gcs-address", "min_worker_port", "max_worker_port", "worker_port_list")


class Pipe:
    def __init__(self, about: Json) -> None:
        self._about = about
        self._out = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the log, which nobody reads
        self._delays: list[float] = []
        self.clock_offset: float | None = None

    def exchange(self, report: Json) -> Json:
        print(json.dumps({"report": report, "node": self._about}), file=self._out)
        line = sys.stdin.readline()
        if not line:
            raise EOFError
        plan: Json = json.loads(line)
        # Transit only adds delay, so the smallest difference is the best estimate of the clock offset.
        self._delays.append(time.time() - plan.pop("time"))
        self.clock_offset = round(min(self._delays), 1) if len(self._delays) >= CLOCK_SAMPLES else None
        return plan


def _raylet() -> Process | None:
    process = processes.inspect(os.getppid())
    while process and process.name != "raylet":
        process = processes.inspect(process.parent)
    return process


def run(is_caller: bool) -> None:
    raylet = None if is_caller else _raylet()
    about: Json = {"uses_tls": os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true")}
    about.update(views.flags_of(raylet, *NODE_FLAGS) if raylet else {})
    about["python_match"] = os.environ.get("RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL")
    pipe, shared, view = Pipe(about), SharedState({}), views.shared_view(raylet)
    if not is_caller:
        main.cap_memory(MEMORY_CAP)
    wanted = [each for each in main.observers(Pod(lambda: view, RAY_PORTS)) if each.runs_on_caller or not is_caller]
    reporter = Reporter(
        shared, pipe, main.start(shared, wanted, RAY_PORTS, ROUND_INTERVAL), WorkerPortListeners(RAY_PORTS)
    )
    try:
        with contextlib.suppress(EOFError, BrokenPipeError):
            while True:
                reporter.deliver()
    finally:
        _stop(shared, wanted)


def _stop(shared: SharedState, observers: list[Observer]) -> None:
    """Lets the observers remove what they wrote, then ends the probe and its children."""
    busy = [each for each in observers if each.idle_summary and shared.summary(each.section)]
    shared.set_plan({})
    deadline = time.monotonic() + CLEAN_UP_TIMEOUT
    while any(shared.summary(each.section) != each.idle_summary for each in busy) and time.monotonic() < deadline:
        time.sleep(0.05)
    if sys.exc_info()[1]:
        print(repr(sys.exc_info()[1]), file=sys.stderr, flush=True)
    os.killpg(0, signal.SIGKILL)
