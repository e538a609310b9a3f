"""Lists the files of a code tree."""

from __future__ import annotations

import os
import posixpath
import stat
from collections.abc import Container, Iterator
from typing import Callable, NamedTuple

from rayvitals_probe.code import ignoring
from rayvitals_probe.code.ignoring import Rules
from rayvitals_probe.rootfs import Root

MAX_DEPTH = 64
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


class TooLarge(Exception):
    pass


class File(NamedTuple):
    name: str  # relative to the tree
    located: str
    stats: os.stat_result


class Walk:
    def __init__(self, root: Root, mount_points: Container[str], step: Callable[[], None], is_declared: bool) -> None:
        self._root = root
        self._mount_points = mount_points
        self._step = step
        self._built_in = ignoring.built_in(is_declared=is_declared)
        self._rule_files = (".rayignore",) if is_declared else (".gitignore", ".rayignore")

    def files(self, path: str) -> Iterator[File]:
        """`path` has no symlink in it."""
        located = self._root.locate(path)
        stats = os.stat(located)
        if stat.S_ISDIR(stats.st_mode):
            return self._folder(path, located, "", [])
        return iter([File(posixpath.basename(path), located, stats)])

    def _folder(self, path: str, located: str, folder: str, rules: list[Rules]) -> Iterator[File]:
        if folder.count("/") > MAX_DEPTH:
            raise TooLarge
        if os.path.islink(f"{located}/..data"):  # a ConfigMap's files are in a folder named for when it was mounted
            path = self._root.realpath(f"{path}/..data")
            located = self._root.locate(path)
        for name in self._rule_files:
            if os.path.lexists(f"{located}/{name}"):
                rules = rules + ignoring.parse(self._root.read(f"{path}/{name}").lstrip("\ufeff").splitlines(), folder)
        in_force = rules + self._built_in
        with os.scandir(located) as entries:
            for entry in entries:
                self._step()
                try:
                    is_folder = entry.is_dir(follow_symlinks=False)
                    if ignoring.is_ignored(in_force, folder, entry.name + "/" * is_folder):
                        continue
                    if not is_folder:
                        yield File(folder + entry.name, entry.path, entry.stat(follow_symlinks=False))
                    elif self._holds_code(f"{path}/{entry.name}", entry.path):
                        yield from self._folder(f"{path}/{entry.name}", entry.path, f"{folder}{entry.name}/", rules)
                except (FileNotFoundError, NotADirectoryError, PermissionError):
                    continue  # it has just gone, or Ray cannot see into it either

    def _holds_code(self, path: str, located: str) -> bool:
        """A volume mounted inside a project is mostly its data."""
        if path in self._mount_points:
            return False
        return not any(os.path.lexists(f"{located}/{mark}") for mark in ENVIRONMENT_MARKS)
