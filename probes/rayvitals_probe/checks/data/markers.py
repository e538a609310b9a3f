"""Marker files: empty files that test whether a path is shared. The probe writes and deletes nothing else."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from rayvitals_probe.checks.data.jobs import Job
from rayvitals_probe.settings import Json

NAME = re.compile(r"\.rayvitals-marker-[0-9a-f]{32}")
# A pod rewrites its marker much more often than this, so an older one has no owner, in any cluster.
ABANDONED_AFTER = 3600.0


class Entry(NamedTuple):
    name: str
    is_empty_file: bool
    modified: float


class Folder(Protocol):
    def write(self, name: str) -> None: ...

    def find(self, name: str) -> Entry | None: ...

    def delete(self, name: str) -> None: ...

    def candidates(self) -> Iterable[Entry]:
        """Lists the folder's entries, or at least those that are named like markers."""


def new_name() -> str:
    """Returns a random name. Nobody can have looked it up yet, so no cache has it as missing."""
    return f".rayvitals-marker-{os.urandom(16).hex()}"


def share(folder: Folder, job: Job) -> Iterator[Json]:
    """Runs a job, yields its answer, then deletes abandoned markers. `gone` means that our marker does not exist."""
    if job.action == "release" or job.held:
        if not folder.find(job.marker):
            yield {"outcome": "ok", "gone": True, "interrupted": job.action == "share"}
            return
        if job.action == "release":
            yield {"outcome": "ok", **_withdraw(folder, job.marker)}
            return
    folder.write(job.marker)
    answer: Json = {"outcome": "ok"}
    try:
        answer["found"] = {name: folder.find(name) is not None for name in job.find if NAME.fullmatch(name)}
        own = folder.find(job.marker) if job.may_list else None
    finally:
        if not job.keep:
            answer.update(_withdraw(folder, job.marker))
    yield answer
    if own:
        _sweep(folder, now=own.modified)


def _withdraw(folder: Folder, name: str) -> Json:
    try:
        folder.delete(name)
    except Exception:  # each client has errors of its own
        return {"stuck": True}
    return {"gone": True}


def _sweep(folder: Folder, now: float) -> None:
    """Deletes abandoned markers. `now` is by the storage's own clock, as the entries' times are."""
    with contextlib.suppress(Exception):
        for entry in folder.candidates():
            if NAME.fullmatch(entry.name) and entry.is_empty_file and now - entry.modified > ABANDONED_AFTER:
                _withdraw(folder, entry.name)
