"""The code check: each round starts a walk of the source trees if one is due, and reports the last one's result."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from typing import NamedTuple

from rayvitals_probe.background import BackgroundTask, Tick
from rayvitals_probe.checks.code import trees, walking
from rayvitals_probe.checks.code.fingerprints import MAX_LISTED_BYTES, Fingerprinter, Listing
from rayvitals_probe.checks.code.trees import Tree
from rayvitals_probe.container import interpreter, skips
from rayvitals_probe.container.mounts import Mounts
from rayvitals_probe.container.rootfs import reportable
from rayvitals_probe.container.views import View, until_files_change
from rayvitals_probe.isolation import Isolator, NoResult
from rayvitals_probe.observers import Observation, Observer, Pod, Streaks
from rayvitals_probe.settings import Json

MAX_TREES = 32
WATCH_DEADLINE = 3.0
INSTALLING = 30.0  # an installer makes a package's folder some time before it says where the package came from


class CodePlan(NamedTuple):
    code_paths: tuple[str, ...] = ()
    code_questions: Json | None = None  # for each tree, the buckets whose files are to be listed


def _walk(view: View, wanted: list[Tree], plan: CodePlan, cache: list[bytes], tick: Tick) -> tuple[object, ...]:
    questions = plan.code_questions or {}
    room = MAX_LISTED_BYTES // max(1, sum(map(bool, questions.values())))
    hasher = Fingerprinter(view.root, Mounts.of(view), cache, tick)
    results = [hasher.of(tree, Listing(questions.get(reportable(tree.name), ()), room)) for tree in wanted]
    # Past the limits the next walk is minutes away, and the user has been asked to write an ignore file.
    is_too_large = any(result["outcome"] == "too-large" for result in results)
    return results, hasher.cache, hasher.watched if is_too_large else {}


def _digests(facts: Json) -> str:
    return "/".join(part["digest"] for part in facts.get("parts", ()))


def _describe(facts: Json) -> str:
    skipped = skips.describe(facts.get("skipped", ()))
    if facts["outcome"] != "ok":
        error = f" ({facts['error']})" if facts.get("error") else ""
        return f"{facts['path']}: {facts['outcome']}{error}{skipped}"
    listed = f", {sum(map(len, facts['listed'].values()))} listed for comparison" if facts["listed"] else ""
    files = sum(part["files"] for part in facts["parts"])
    return f"{facts['path']}: {files} files, digest {_digests(facts)}{listed}{skipped}"


class CodeObserver:
    def __init__(self) -> None:
        self._python_of = until_files_change(interpreter.inspect)
        self._task = BackgroundTask()
        self._streaks = Streaks()
        self._found: tuple[object, list[Tree]] = None, []
        self._unread_metadata: dict[str, str] = {}
        self._isolator = Isolator(WATCH_DEADLINE)
        self._watched: dict[str, object] = {}
        self._container: object = None
        self._walking: list[Tree] = []
        self._questions: Json | None = None
        self._results: dict[Tree, Json] = {}
        self._cache: list[bytes] = []

    def __call__(self, view: View, plan: CodePlan) -> Observation:
        python = self._python_of(view)
        wanted = trees.to_compare(plan.code_paths, self._found_in(view, python.import_path if python else []))
        skipped = skips.entries({**self._unread_metadata, **(python.skipped if python else {})})
        try:
            self._advance(view, plan, wanted)
        except NoResult as error:
            self._results = {tree: {"outcome": str(error)} for tree in wanted}
        results = {tree: self._results.get(tree, {"outcome": "pending"}) for tree in wanted}
        separate = [tree for tree in wanted if results[tree]["outcome"] != "covered"]
        facts = [
            {**{field: reportable(value) for field, value in tree._asdict().items()}, **results[tree]}
            for tree in separate[:MAX_TREES]
        ]
        states = [(each["name"], each["outcome"], _digests(each)) for each in facts]
        self._streaks.update(states, time.monotonic())
        return Observation(
            {
                "view": view.kind,
                "trees": [{**each, "lasted": self._streaks.seconds(state)} for each, state in zip(facts, states)],
                "is_complete": len(separate) <= MAX_TREES or not self._results,
                "skipped": skipped,
            },
            f"{'; '.join(map(_describe, facts)) or 'no code to compare'}{skips.describe(skipped)} ({view.kind} view)",
        )

    def _advance(self, view: View, plan: CodePlan, wanted: list[Tree]) -> None:
        if view.process != self._container:  # what was read before Ray started may have been half written
            self._container, self._walking, self._results = view.process, [], {}
        if not wanted:
            self._task.cancel()
            self._walking, self._results, self._cache = [], {}, []
            return
        if plan.code_questions != self._questions:
            is_due = self._task.is_due(0, 2)
        else:
            is_due = self._task.is_due(3, 20) if plan.code_questions else self._task.is_due(8, 300)
        if self._watched and not (is_due or self._task.is_running) and self._task.is_due(0, 2):
            is_due = self._has_new_rules(view)
        if wanted != self._walking or (is_due and not self._task.is_running):
            self._task.start(functools.partial(_walk, view, wanted, plan, self._cache))
            self._walking, self._questions = wanted, plan.code_questions
        if result := self._task.result():
            results, self._cache, self._watched = result
            self._results = dict(zip(self._walking, results))

    def _has_new_rules(self, view: View) -> bool:
        def compare() -> bool:
            return any(walking.signature(view.root, path) != known for path, known in self._watched.items())

        try:
            return bool(self._isolator.run("ignore files", compare))  # a declared tree may be on a dead mount
        except NoResult:
            return False

    def _found_in(self, view: View, import_path: list[str]) -> list[Tree]:
        """Finds the undeclared trees. That opens a file per package, so it is cached until an import folder changes."""
        changed = []
        for folder in import_path:
            with contextlib.suppress(OSError):
                changed.append(os.stat(view.root.locate(folder)).st_mtime)
        is_installing = any(abs(time.time() - at) < INSTALLING for at in changed)
        stamp = view.process, import_path, changed
        if is_installing or stamp != self._found[0]:
            self._unread_metadata = {}
            self._found = stamp, trees.found_on(view.root.noting(self._unread_metadata), import_path)
        return self._found[1]


def observers(pod: Pod) -> list[Observer]:
    return [Observer("code", pod.in_ray(CodeObserver()), CodePlan, is_timed=True, runs_on_caller=True)]
