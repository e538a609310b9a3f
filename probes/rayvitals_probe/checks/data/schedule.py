"""Runs what is due in two threads, one for files and one for object stores, which end when they are done."""

from __future__ import annotations

import contextlib
import functools
import threading
import time
from collections.abc import Generator, Iterator, Sequence

from rayvitals_probe import log
from rayvitals_probe.checks.data import files, identity
from rayvitals_probe.checks.data.jobs import Job, Vantage, is_object_uri
from rayvitals_probe.checks.data.launcher import Launcher
from rayvitals_probe.checks.data.tracker import Attempt, Circumstances, Tracker
from rayvitals_probe.container.mounts import Mounts
from rayvitals_probe.container.views import View
from rayvitals_probe.isolation import Isolator, NoResult
from rayvitals_probe.settings import Json

FILE_DEADLINE = 10.0
PATIENCE = 2.0  # what is answered by then goes out in the same round


def _vantage(view: View, hidden: Sequence[str]) -> Vantage:
    return Vantage(view.root.locate("/").rstrip("/"), view.kind == "image", hidden)


class Schedule:
    def __init__(self) -> None:
        self._trackers: dict[str, Tracker] = {}
        self._lock = threading.Lock()
        self._lanes: dict[bool, threading.Thread] = {}  # by whether it is the object stores'
        self._isolator = Isolator(FILE_DEADLINE)
        self._launcher = Launcher()

    @property
    def is_idle(self) -> bool:
        return not self._trackers

    def advance(self, view: View, orders: Json, *, expired: bool) -> list[tuple[str, Json]]:
        """Returns each location that has a result, with it."""
        with self._lock:
            self._follow(orders.get("tasks", ()))
            started = [self._start(for_objects, view, orders, expired) for for_objects in (False, True)]
        give_up = time.monotonic() + PATIENCE
        for lane in filter(None, started):
            lane.join(max(0.0, give_up - time.monotonic()))
        with self._lock:
            now = time.monotonic()
            return [(each.location, result) for each in self._trackers.values() if (result := each.result(now))]

    def _follow(self, tasks: Sequence[Json]) -> None:
        for tracker in self._trackers.values():
            tracker.is_declared = False
        for task in tasks:
            if task["id"] not in self._trackers:
                self._trackers[task["id"]] = Tracker(task)
            self._trackers[task["id"]].task, self._trackers[task["id"]].is_declared = task, True
        # One that is at work may be about to leave a marker.
        if not any(lane.is_alive() for lane in self._lanes.values()):
            self._trackers = {id_: tracker for id_, tracker in self._trackers.items() if not tracker.is_finished}

    def _start(self, for_objects: bool, view: View, orders: Json, expired: bool) -> threading.Thread | None:
        if for_objects in self._lanes and self._lanes[for_objects].is_alive():
            return None
        circumstances, now = Circumstances(view.kind, view.process, orders.get("ready", False)), time.monotonic()
        due = [
            (tracker, attempt)
            for tracker in sorted(self._trackers.values(), key=lambda tracker: tracker.due)
            if is_object_uri(tracker.location) == for_objects
            if (attempt := tracker.next_attempt(circumstances, now, expired=expired))
        ]
        if not due:
            return None
        lane = self._lanes[for_objects] = threading.Thread(target=self._work, args=(due, view, orders), daemon=True)
        lane.start()
        return lane

    def _work(self, due: list[tuple[Tracker, Attempt]], view: View, orders: Json) -> None:
        jobs = [attempt.job for _, attempt in due]
        try:
            with contextlib.closing(self._answers(jobs, view, _vantage(view, orders.get("hidden", ())))) as answers:
                for (tracker, attempt), answer in zip(due, answers):
                    if not view.is_intact():  # with its container gone, everything looks missing
                        return
                    with self._lock:
                        tracker.record(attempt, answer, time.monotonic(), orders.get("interval", 60.0))
        except (OSError, MemoryError) as error:  # such as no room to fork; the jobs stay due
            log.on_change("data", f"could not look: {type(error).__name__}")

    def _answers(self, jobs: list[Job], view: View, vantage: Vantage) -> Generator[Json, None, None]:
        if is_object_uri(jobs[0].location):
            variables = identity.of(view.whole_environ())
            yield from self._launcher.run(jobs, vantage, variables)
        else:
            yield from self._files(jobs, vantage, Mounts.of(view))

    def _files(self, jobs: list[Job], vantage: Vantage, mounts: Mounts) -> Iterator[Json]:
        for job in jobs:
            try:
                yield self._isolator.run(job.location, functools.partial(files.examine, vantage, mounts, job))
            except NoResult as why:
                yield {"outcome": "hung" if str(why) == "hung" else "failed"}
