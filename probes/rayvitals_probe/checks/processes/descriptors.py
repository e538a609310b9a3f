"""Counts a process's open files, without listing tens of thousands of them in each round."""

from __future__ import annotations

import os
import time

from rayvitals_probe.container import processes
from rayvitals_probe.container.processes import Process
from rayvitals_probe.settings import Json

CPU_SHARE = 0.001  # of a core, that listing one process's descriptors may take


def kernel_count(folder: str) -> int:
    """Counts open files from the size of /proc/PID/fd. That needs Linux 6.2: earlier kernels give 0."""
    return os.stat(folder).st_size


class Descriptors:
    """Counts a process's open files, without listing tens of thousands of them in each round."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._folder = f"/proc/{process.pid}/fd"
        self._listed = 0
        self._next_listing = 0.0

    def gauge(self) -> Json | None:
        try:
            limit = processes.soft_limit(self._process, "open files")
            if limit is None or not self._process.is_alive():
                return None
            return {"of": self._process.name, "used": kernel_count(self._folder) or self._count(limit), "limit": limit}
        except OSError:
            return None

    def _count(self, limit: int) -> int:
        table_size = processes.status_field(self._process, "FDSize")
        if table_size and table_size <= limit // 2:
            return table_size  # an upper bound, and too far from the limit to matter
        if time.monotonic() >= self._next_listing:
            started = time.thread_time()
            with os.scandir(self._folder) as entries:
                self._listed = sum(1 for _ in entries)
            self._next_listing = time.monotonic() + (time.thread_time() - started) / CPU_SHARE
        return self._listed
