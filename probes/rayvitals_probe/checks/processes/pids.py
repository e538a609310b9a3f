"""Measures the limits on open files, processes and threads that a container can see.

The kubelet's podPidsLimit is on the pod's cgroup, above what is mounted in an unprivileged container. It shows only
when it refuses a fork, and only where the kernel counts a refusal against the cgroup that forked.
"""

from __future__ import annotations

import contextlib
import posixpath
import time

from rayvitals_probe.container import processes
from rayvitals_probe.container.processes import Process
from rayvitals_probe.container.rootfs import Root
from rayvitals_probe.settings import Json


def cgroup_folders(cgroup: str, mountinfo: str) -> list[str]:
    """Returns the process's pids cgroup folder, then its mounted ancestors. The arguments are files of /proc/PID."""
    entries = [line.split(":", 2) for line in cgroup.splitlines()]
    v1 = next((path for _, controllers, path in entries if "pids" in controllers.split(",")), None)
    own = v1 or next((path for _, controllers, path in entries if not controllers), None)
    for line in mountinfo.splitlines():
        mount, _, filesystem = line.partition(" - ")
        kind, options = filesystem.split()[0], filesystem.split()[-1].split(",")
        top, mount_point = mount.split()[3:5]
        is_pids = (kind == "cgroup" and "pids" in options) if v1 else kind == "cgroup2"
        if own and is_pids and f"{own}/".startswith(top.rstrip("/") + "/"):
            below = [part for part in own[len(top) :].split("/") if part]
            if ".." not in below:
                return [posixpath.join(mount_point, *below[:depth]) for depth in range(len(below), -1, -1)]
    return []


class Pids:
    def __init__(self, raylet: Process, root: Root) -> None:
        self._raylet = raylet
        self._folders: list[str] = []
        self._is_root = False
        with contextlib.suppress(OSError):
            self._folders = list(map(root.locate, cgroup_folders(raylet.read("cgroup"), raylet.read("mountinfo"))))
            self._is_root = processes.status_field(raylet, "Uid") == 0
        self._refusals = self._count_refusals()  # those so far are of an unknown age
        self._refused_at: float | None = None

    def gauges(self) -> list[Json]:
        levels = [(_number(folder, "pids.current"), _number(folder, "pids.max")) for folder in self._folders]
        limited = [(used, limit) for used, limit in levels if used is not None and limit is not None]
        gauges = []
        if limited:
            used, limit = max(limited, key=lambda level: level[0] / max(level[1], 1))
            gauges.append({"of": "cgroup", "used": used, "limit": limit})
        # RLIMIT_NPROC counts the user's tasks on the whole node, so ours are a lower bound. Root is exempt from it.
        if levels and levels[0][0] is not None and not self._is_root:
            with contextlib.suppress(OSError):
                if nproc := processes.soft_limit(self._raylet, "processes"):
                    gauges.append({"of": "nproc", "used": levels[0][0], "limit": nproc})
        return gauges

    def refused_ago(self) -> int | None:
        refusals = self._count_refusals()
        if refusals > self._refusals:
            self._refusals, self._refused_at = refusals, time.monotonic()
        return None if self._refused_at is None else int(time.monotonic() - self._refused_at)

    def _count_refusals(self) -> int:
        """Counts refused forks in the container's own cgroup only, since its ancestors also count other pods'."""
        return sum(_number(folder, "pids.events") or 0 for folder in self._folders[:1])


def _number(folder: str, name: str) -> int | None:
    """Reads the number that ends a cgroup file's first line. Returns None for "max", or if the file is missing."""
    try:
        with open(f"{folder}/{name}", "rb") as file:
            return int(file.readline(100).split()[-1])
    except (OSError, ValueError, IndexError):
        return None
