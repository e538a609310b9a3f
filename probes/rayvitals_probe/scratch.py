"""Measures the filesystems that Ray writes to."""

from __future__ import annotations

import functools
import os
import posixpath

from rayvitals_probe.board import Observation
from rayvitals_probe.isolation import Isolator, NoResult
from rayvitals_probe.rootfs import Root
from rayvitals_probe.settings import Json, Plan
from rayvitals_probe.views import View

DEADLINE = 3.0


def measure(root: Root, path: str) -> Json:
    """A folder that is yet to be made will be on its nearest ancestor's filesystem."""
    while True:
        try:
            stats = os.statvfs(root.locate(path))
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or path == posixpath.dirname(path):
                return {"error": error.strerror}
            path = posixpath.dirname(path)
        else:
            # f_bavail, as Ray does: the blocks reserved for root are of no use to it.
            return {"capacity": stats.f_blocks * stats.f_frsize, "available": stats.f_bavail * stats.f_frsize}


def _describe(disk: Json) -> str:
    if not disk.get("capacity"):
        return f"{disk['path']}: {disk.get('error', 'no size')}"
    return f"{disk['path']}: {100 - 100 * disk['available'] // disk['capacity']}% used"


class ScratchCheck:
    def __init__(self) -> None:
        self._isolator = Isolator(DEADLINE)

    def __call__(self, view: View, plan: Plan) -> Observation:
        found = (("temp", view.temp_dir or plan.temp_dir), ("shm", "/dev/shm"))
        disks = [{"role": role, "path": path, **measure(view.root, path)} for role, path in found]
        disks += [{"role": "declared", "path": path, **self._isolated(view, path)} for path in plan.scratch_paths]
        return Observation(
            {"view": view.kind, "disks": disks}, "; ".join(map(_describe, disks)) + f" ({view.kind} view)"
        )

    def _isolated(self, view: View, path: str) -> Json:
        """A declared path may be a network mount."""
        try:
            return dict(self._isolator.run(path, functools.partial(measure, view.root, path)))
        except NoResult as error:
            return {"error": f"the measurement {error}"}
