"""The empty files by which pods learn whether a path is shared. Nothing else is ever written or deleted."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from rayvitals_probe.checks.data.jobs import Job
from rayvitals_probe.settings import Json

NAME = re.compile(r"\.rayvitals-marker-[0-9a-f]{32}")
# A pod writes the marker that it holds again well within this, so an older one has no owner, in any cluster.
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
        """Its entries, or at least those that are named like markers."""


def new_name() -> str:
    """Nobody has looked it up before it is written, so no cache holds that it is absent."""
    return f".rayvitals-marker-{os.urandom(16).hex()}"


def share(folder: Folder, job: Job) -> Iterator[Json]:
    """Yields the answer, and then goes on to sweep. `gone` says that this pod's marker is not there now."""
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
    """`now` is by the storage's own clock, as the entries' times are."""
    with contextlib.suppress(Exception):
        for entry in folder.candidates():
            if NAME.fullmatch(entry.name) and entry.is_empty_file and now - entry.modified > ABANDONED_AFTER:
                _withdraw(folder, entry.name)
