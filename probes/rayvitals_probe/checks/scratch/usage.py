"""Adds up what a volume or the writable layer holds, as the kubelet does, and finds the directory that holds most."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Container
from typing import NamedTuple

from rayvitals_probe.background import Tick
from rayvitals_probe.container.rootfs import Root, reportable
from rayvitals_probe.settings import Json

MAX_ENTRIES = 500_000
MAX_DEPTH = 100
MAX_HARD_LINKS = 50_000
NAMED_DEPTH = 5  # deeper names are mostly hashes
DOMINANT = 2 / 3
BLOCK = 512


class Weight(NamedTuple):
    """A directory's total, in bytes or in files, and the subdirectory that accounts for most of it."""

    total: int
    culprit_total: int
    culprit: str

    @classmethod
    def of(cls, path: str, total: int, heaviest_child: Weight) -> Weight:
        """Blames the heaviest child's culprit if that child holds most of the total, and otherwise this directory."""
        if path.count("/") < NAMED_DEPTH and heaviest_child.total > (DOMINANT * total if path else 0):
            return heaviest_child._replace(total=total)
        return cls(total, total, path or "/")


NOTHING = Weight(0, 0, "")


class Count:
    def __init__(self, root: Root, mount_points: Container[str], tick: Tick, written_since: float = 0.0) -> None:
        """Entries older than `written_since` are the image's: overlayfs copies up every ancestor of a written file."""
        self._root = root
        self._mount_points = mount_points
        self._tick = tick
        self._written_since = written_since
        self._entries = 0
        self._linked: set[int] = set()
        self._is_complete = True

    def of(self, path: str) -> Json:
        size, files = self._folder(path.rstrip("/"), self._root.locate(path))
        return {
            "size": size.total,
            "files": files.total,
            "largest": reportable(size.culprit),
            "largest_size": size.culprit_total,
            "most_files": reportable(files.culprit),
            "is_complete": self._is_complete,
        }

    def _folder(self, path: str, located: str) -> tuple[Weight, Weight]:
        size = files = 0
        largest = fullest = NOTHING
        # A folder that is denied to the probe is denied to Ray too. One that has gone holds nothing.
        with contextlib.suppress(OSError), os.scandir(located) as entries:
            for entry in entries:
                self._tick()
                self._entries += 1
                if self._entries > MAX_ENTRIES or path.count("/") > MAX_DEPTH:
                    self._is_complete = False
                    break
                child = f"{path}/{entry.name}"
                stats = None if child in self._mount_points else self._own_stats(entry)
                if stats is None:
                    continue
                size, files = size + self._size(stats), files + 1
                if stat.S_ISDIR(stats.st_mode):
                    its_size, its_files = self._folder(child, entry.path)
                    size, files = size + its_size.total, files + its_files.total
                    largest, fullest = max(largest, its_size), max(fullest, its_files)
        return Weight.of(path, size, largest), Weight.of(path, files, fullest)

    def _own_stats(self, entry: os.DirEntry[str]) -> os.stat_result | None:
        """Stats an entry. Returns None if it takes no extra space: a file of the image, or a second hard link."""
        try:
            stats = entry.stat(follow_symlinks=False)
        except OSError:
            return None
        if stats.st_ctime < self._written_since:
            return None
        if stats.st_nlink > 1 and not stat.S_ISDIR(stats.st_mode):
            if stats.st_ino in self._linked:
                return None
            if len(self._linked) < MAX_HARD_LINKS:
                self._linked.add(stats.st_ino)
        return stats

    def _size(self, stats: os.stat_result) -> int:
        """The bytes that an entry takes. Beyond MAX_HARD_LINKS, each link counts for its share of the file."""
        is_whole = stat.S_ISDIR(stats.st_mode) or stats.st_ino in self._linked
        return stats.st_blocks * BLOCK // (1 if is_whole else max(1, stats.st_nlink))
