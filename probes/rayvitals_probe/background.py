"""Runs a long directory walk in a CPU-throttled child process, while its check goes on with its rounds.

In a thread, the walk would compete with the network checks for the GIL, and a dead mount would hang it for good.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import select
import signal
import time
from typing import Any, Callable

from rayvitals_probe.isolation import NoResult, fork

STALL_TIMEOUT = 30.0
RESULT_WAIT = 1.5  # how long `result` waits; most walks end within this, and so within their round
MAX_SHARE = 0.5  # of a core
PERIOD = 0.1  # over which the kernel enforces a CPU limit
WAITING_COST = 0.01  # CPU seconds charged per second of waiting: a slow walk may be keeping a file server busy
ALIVE, DONE = b".", b"!"
CPU_LIMITS = ("/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us")

# The work calls this at each small step, so that it can be throttled.
Tick = Callable[[], None]


def _cpu_share() -> float:
    """The cores that a walk may use: half the CPU limit, since reaching it would throttle the network checks too."""
    for path in CPU_LIMITS:
        with contextlib.suppress(OSError, ValueError), open(path) as file:
            microseconds = int(file.read().split()[0])
            if microseconds > 0:
                return min(MAX_SHARE, microseconds / 1e6 / PERIOD / 2)
    return MAX_SHARE


class _Throttle:
    def __init__(self, pipe: int) -> None:
        self._pipe = pipe
        self._share = _cpu_share()
        self._spent = time.process_time()
        self._resumed = self._last_heartbeat = time.monotonic()

    def tick(self) -> None:
        now = time.monotonic()
        if now - self._resumed < self._share * PERIOD:
            return
        if now - self._last_heartbeat > 1:
            os.write(self._pipe, ALIVE)
            self._last_heartbeat = now
        spent = time.process_time()
        time.sleep(max(0.0, (spent - self._spent) / self._share - (now - self._resumed)))
        self._spent, self._resumed = spent, time.monotonic()


def _run(work: Callable[[Tick], Any], pipe: int) -> None:
    os.nice(19)
    result = marshal.dumps(work(_Throttle(pipe).tick))
    with open(pipe, "wb") as file:
        file.writelines((DONE, result))


class BackgroundTask:
    """Runs one child process at a time."""

    def __init__(self, stall: float = STALL_TIMEOUT) -> None:
        self._stall = stall
        self._pid = 0
        self._pipe: int | None = None
        self._output = bytearray()
        self._started = self._last_heartbeat = 0.0
        self._ended = -float("inf")
        self._cost = 0.0

    @property
    def is_running(self) -> bool:
        return self._pipe is not None

    def is_due(self, min_interval: float, cost_factor: float) -> bool:
        """Whether to run again. The wait grows with the last run's cost, so a large tree takes no more CPU overall."""
        return time.monotonic() - self._ended >= max(min_interval, self._cost * cost_factor)

    def start(self, work: Callable[[Tick], Any]) -> None:
        self.cancel()
        if self._pid and not self._reap(os.WNOHANG):  # unkillable: another would only pile up behind it
            raise NoResult("hung")
        self._pid, self._pipe = fork(lambda pipe: _run(work, pipe))
        self._started = self._last_heartbeat = time.monotonic()

    def cancel(self) -> None:
        if self._pipe is not None:
            os.kill(self._pid, signal.SIGKILL)
            self._close()
            deadline = time.monotonic() + RESULT_WAIT
            while not self._reap(os.WNOHANG) and time.monotonic() < deadline:
                time.sleep(0.01)

    def result(self) -> Any:
        """Waits briefly for the result. Returns None if the work is still running."""
        deadline = time.monotonic() + RESULT_WAIT
        while self._pipe is not None and select.select([self._pipe], [], [], max(0.0, deadline - time.monotonic()))[0]:
            chunk = os.read(self._pipe, 64 * 1024)
            if not chunk:
                return self._finish()
            self._output += chunk if self._output else chunk.lstrip(ALIVE)
            self._last_heartbeat = time.monotonic()
        if self.is_running and time.monotonic() - self._last_heartbeat > self._stall:
            self.cancel()
            raise NoResult("hung")
        return None

    def _finish(self) -> Any:
        output = self._output
        self._close()
        if self._reap(0) != "succeeded":
            raise NoResult("failed")
        return marshal.loads(memoryview(output)[len(DONE) :])

    def _close(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
        self._pipe, self._output, self._ended = None, bytearray(), time.monotonic()

    def _reap(self, options: int) -> str | None:
        pid, status, usage = os.wait4(self._pid, options)
        if not pid:
            return None
        waited = (time.monotonic() - self._started) * WAITING_COST
        self._pid, self._cost = 0, max(usage.ru_utime + usage.ru_stime, waited)
        return "failed" if status else "succeeded"
