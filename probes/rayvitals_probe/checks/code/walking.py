"""Lists the files of a code tree."""

from __future__ import annotations

import os
import posixpath
import stat
from collections.abc import Container, Iterator
from typing import Callable, NamedTuple

from rayvitals_probe.checks.code import ignoring
from rayvitals_probe.checks.code.ignoring import Rules
from rayvitals_probe.container.rootfs import Root

MAX_DEPTH = 64
PROJECT_MARKS = (".git", "pyproject.toml", "setup.py")
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


class TooLarge(Exception):
    pass


class File(NamedTuple):
    name: str  # relative to the tree
    located: str
    stats: os.stat_result


class Walk:
    def __init__(
        self, root: Root, mount_points: Container[str], step: Callable[[str], None], is_declared: bool
    ) -> None:
        """`step` is called with "" for each directory entry, and with the path of each folder that is entered."""
        self._root = root
        self._mount_points = mount_points
        self._step = step
        self._built_in = ignoring.built_in(is_declared=is_declared)
        self._rule_files = (".rayignore",) if is_declared else (".gitignore", ".rayignore")
        self._inherits_rules = not is_declared

    def files(self, path: str) -> Iterator[File]:
        """Lists the files under `path`, which must have no symlink in it."""
        located = self._root.locate(path)
        stats = os.stat(located)
        if stat.S_ISDIR(stats.st_mode):
            return self._folder(path, located, "", self._rules_above(path) if self._inherits_rules else [])
        return iter([File(posixpath.basename(path), located, stats)])

    def _rules_in(self, path: str, located: str, folder: str) -> list[Rules]:
        names = (name for name in self._rule_files if os.path.lexists(f"{located}/{name}"))
        texts = (self._root.read(f"{path}/{name}").lstrip("\ufeff") for name in names)
        return [rules for text in texts for rules in ignoring.parse(text.splitlines(), folder)]

    def _rules_above(self, tree: str) -> list[Rules]:
        """The ignore rules between the tree and its project's root, for a tree such as src/."""
        rules: list[Rules] = []
        path = tree
        while not any(os.path.lexists(f"{self._root.locate(path)}/{mark}") for mark in PROJECT_MARKS):
            path = posixpath.dirname(path)
            if path == "/":
                return []
            found = self._rules_in(path, self._root.locate(path), "")
            rules = [*(each._replace(above=f"{tree[len(path) + 1 :]}/") for each in found), *rules]
        return rules

    def _folder(self, path: str, located: str, folder: str, rules: list[Rules]) -> Iterator[File]:
        if folder.count("/") > MAX_DEPTH:
            raise TooLarge
        self._step(path)
        if os.path.islink(f"{located}/..data"):  # a ConfigMap's files are in a folder named for when it was mounted
            path = self._root.realpath(f"{path}/..data")
            located = self._root.locate(path)
        rules = rules + self._rules_in(path, located, folder)
        in_force = rules + self._built_in
        with os.scandir(located) as entries:
            for entry in entries:
                self._step("")
                child = posixpath.join(path, entry.name)
                try:
                    is_folder = entry.is_dir(follow_symlinks=False)
                    # What is mounted inside a project is mostly its data, or its secrets.
                    is_mounted = child in self._mount_points
                    if is_mounted or ignoring.is_ignored(in_force, folder, entry.name + "/" * is_folder):
                        continue
                    if not is_folder:
                        yield File(folder + entry.name, entry.path, entry.stat(follow_symlinks=False))
                    elif not any(os.path.lexists(f"{entry.path}/{mark}") for mark in ENVIRONMENT_MARKS):
                        yield from self._folder(child, entry.path, f"{folder}{entry.name}/", rules)
                except (FileNotFoundError, NotADirectoryError, PermissionError):
                    continue  # it has just gone, or Ray cannot see into it either
