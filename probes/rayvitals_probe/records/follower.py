"""Hands each new entry of a session's logs to its reader, and makes a section of what they note."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import posixpath
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Callable, NamedTuple

from rayvitals_probe.container.rootfs import reportable
from rayvitals_probe.container.views import View
from rayvitals_probe.observers import Observation, Observer, Pod
from rayvitals_probe.records import entries, files
from rayvitals_probe.records.entries import Entry
from rayvitals_probe.records.files import Tail
from rayvitals_probe.records.ledger import Ledger

MAX_MATCHES = 8  # of a name with a wildcard, the newest
RELIST_INTERVAL = 10.0  # if there are more, since an older one may be written to again


class RecordsPlan(NamedTuple):
    temp_dir: str = "/tmp/ray"


class Session(NamedTuple):
    """What a reader is given."""

    view: View
    folder: str  # of the logs, as this process reaches it
    ledger: Ledger
    file: str = ""  # the one that is being read


class Log(NamedTuple):
    name: str  # under logs/. In a subfolder it may have a wildcard: logs/ itself can be too large to list.
    read: Callable[[Entry, Session], None]
    is_required: bool = False  # every node has it
    is_plain: bool = False  # it has no entries, so what is new is read as one
    # If given, each entry that `read` wants has one of these. A busy log is then searched, and seldom parsed.
    words: tuple[str, ...] = ()


class Follower:
    def __init__(self, logs: Sequence[Log], each_round: Callable[[Session], None] = lambda _: None) -> None:
        self._logs, self._each_round = logs, each_round
        self._ledger = Ledger()
        self._turn = threading.Lock()  # a last look may come during a round
        self._plan = RecordsPlan()
        self._session: str | None = None  # its logs' folder, as Ray sees it
        self._tails: dict[str, Tail] = {}
        self._is_understood: dict[str, bool] = {}
        self._numbers: dict[str, int] = {}
        self._listings: dict[str, tuple[int, list[str]]] = {}
        self._relist_at: dict[str, float] = {}

    def observer(self, section: str, pod: Pod, interval: float) -> Observer:
        return Observer(
            section,
            lambda plan: self.observe(pod.find_view(), plan),
            RecordsPlan,
            max_interval=interval,
            last_look=lambda: self.observe(pod.find_view(), self._plan),
        )

    def observe(self, view: View, plan: RecordsPlan) -> Observation:
        """What has been read stays true when the Ray container ends, so it is reported in any view."""
        with self._turn:
            self._plan = plan
            folder = self._find(view)
            missing = list(self._read(Session(view, folder, self._ledger))) if folder else []
            records = self._ledger.report()
            unknown = sorted(name for name, is_understood in self._is_understood.items() if not is_understood)
        facts = {
            "view": view.kind,
            "folder": reportable(self._session) if self._session else None,
            "is_followed": folder is not None,
            "missing": missing,
            "unknown": unknown,
            "records": records,
        }
        notes = [" ".join(str(each[key]) for key in ("count", "kind", "cause") if key in each) for each in records]
        notes += [f"no {name}" for name in missing] + [f"{name} is in an unknown format" for name in unknown]
        summary = "; ".join(notes) or ("nothing in Ray's logs" if folder else "Ray's logs are not found")
        return Observation(facts, f"{summary} ({view.kind} view)")

    def _find(self, view: View) -> str | None:
        session = view.root.realpath(view.log_dir or f"{view.temp_dir or self._plan.temp_dir}/session_latest/logs")
        folder = view.root.prefix + session
        if not os.path.isdir(folder):
            return None
        if session != self._session:
            self._session, self._tails, self._is_understood, self._listings = session, {}, {}, {}
            self._ledger.end_session()
            self.start_session()
        return folder

    def start_session(self) -> None:
        """For a follower that keeps more of a session than its records."""

    def _read(self, session: Session) -> Iterator[str]:
        """Yields the required files that are missing."""
        for log in self._logs:
            for name in self._matches(session.folder, log.name):
                try:
                    self._read_one(log, session._replace(file=name))
                except OSError:
                    if log.is_required and session.view.is_intact():
                        yield name
        self._each_round(session)

    def _read_one(self, log: Log, session: Session) -> None:
        tail = self._tails.setdefault(session.file, Tail())
        is_first_look = not tail.has_begun
        piece = tail.read(f"{session.folder}/{session.file}")
        if tail.has_skipped:
            session.ledger.note(0, kind="unread", cause="skipped", file=session.file)
        if piece and log.words and self._is_understood.get(session.file):
            piece = piece if any(word in piece.text for word in log.words) else None
        if piece and piece.text.strip():
            ago = max(0.0, time.time() - piece.modified_at)
            text = entries.recent(piece.text) if log.is_plain and is_first_look else piece.text
            found = [Entry("E", text, ago)] if log.is_plain else entries.split(text, ago)
            self._is_understood[session.file] = bool(found) or self._is_understood.get(session.file, False)
            for entry in found:
                log.read(entry, session)

    def _latest(self, folder: str, name: str) -> list[str]:
        """When a node has started again, the rest of its previous log comes first."""
        known = self._numbers.get(name)
        self._numbers[name] = latest = files.latest_number(f"{folder}/{name}", known or 0)
        numbers = (known, latest) if known is not None and known < latest else (latest,)
        return [files.numbered(name, number) for number in numbers]

    def _matches(self, folder: str, name: str) -> list[str]:
        """The files that a name stands for. Their folder is seldom listed unless it has changed."""
        if "*" not in name:
            return self._latest(folder, name)
        subfolder, pattern = posixpath.split(name)
        listed_at, known = self._listings.get(name, (0, []))
        with contextlib.suppress(OSError):
            is_due = len(known) == MAX_MATCHES and time.monotonic() >= self._relist_at[name]
            if (changed_at := os.stat(f"{folder}/{subfolder}").st_mtime_ns) != listed_at or is_due:
                self._relist_at[name] = time.monotonic() + RELIST_INTERVAL
                paths = (f"{subfolder}/{each}" for each in fnmatch.filter(os.listdir(f"{folder}/{subfolder}"), pattern))
                newest = sorted(paths, key=lambda path: os.stat(f"{folder}/{path}").st_mtime)[-MAX_MATCHES:]
                for path in set(known) - set(newest):
                    self._tails.pop(path, None)
                    self._is_understood.pop(path, None)
                # A folder's time is coarse, so one that has only just changed may change again unseen.
                self._listings[name] = changed_at if time.time_ns() - changed_at > 10**8 else 0, newest
        return self._listings.get(name, (0, []))[1]
