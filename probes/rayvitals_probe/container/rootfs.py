"""Reads another container's files through /proc/PID/root.

The kernel resolves an absolute symlink found there against *our* root, so paths are resolved step by step.
Nothing is held open: a held file would pin a dead container's disk or shared memory.
"""

from __future__ import annotations

import errno
import os
import posixpath
import stat
import time

MAX_LINKS = 40
MAX_READ = 64 * 1024
COARSEST_TIME = 2 * 10**9  # nanoseconds, of a filesystem's timestamps
BOM = os.fsdecode(b"\xef\xbb\xbf")
KINDS = {stat.S_IFDIR: "a directory", stat.S_IFIFO: "a named pipe", stat.S_IFSOCK: "a socket", stat.S_IFREG: "a file"}


class Stamps:
    """Tells whether any of some paths has changed, at one system call each."""

    def __init__(self) -> None:
        self.is_reliable = True
        self._stamps: dict[str, tuple[int, int]] = {}

    def add(self, path: str) -> None:
        _, changed_at = self._stamps.setdefault(path, _stamp_of(path))
        if time.time_ns() - changed_at < COARSEST_TIME:  # it may change again, and keep that time
            self.is_reliable = False

    def are_unchanged(self) -> bool:
        return self.is_reliable and all(_stamp_of(path) == stamp for path, stamp in self._stamps.items())


def _stamp_of(path: str) -> tuple[int, int]:
    try:
        found = os.lstat(path)
    except OSError as error:
        return -(error.errno or 0), 0
    return found.st_ino, found.st_ctime_ns


class Root:
    """Its readers take what they cannot read for absent, as Python does, so that one bad entry stops no check."""

    def __init__(self, prefix: str = "", skipped: dict[str, str] | None = None, stamps: Stamps | None = None) -> None:
        self.prefix = prefix
        self._skipped = skipped
        self._stamps = stamps

    def noting(self, skipped: dict[str, str]) -> Root:
        """The same root, which notes in `skipped` each path that is there but cannot be read, and why."""
        return Root(self.prefix, skipped, self._stamps)

    def stamping(self, stamps: Stamps) -> Root:
        """The same root, which adds to `stamps` each path that it locates, and each symlink on the way."""
        return Root(self.prefix, self._skipped, stamps)

    def skip(self, path: str, why: OSError | str) -> None:
        if self._stamps:
            self._stamps.is_reliable = False  # the error may pass with no change to the file
        if self._skipped is not None:
            self._skipped.setdefault(path, why if isinstance(why, str) else cause(why))

    def realpath(self, path: str) -> str:
        """The path without symlinks, as the container sees it. What does not exist is kept as written."""
        resolved, pending, links = "/", path.split("/")[::-1], 0
        while pending:
            candidate = posixpath.normpath(posixpath.join(resolved, pending.pop()))
            try:
                target = os.readlink(self.prefix + candidate) if candidate != "/" else None
            except OSError as error:
                target = None
                if error.errno == errno.ENOENT:  # it may become a symlink, which a later stamp would not follow
                    self._stamp(candidate)
            if target is None:
                resolved = candidate
                continue
            links += 1
            self._stamp(candidate)
            if links > MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            pending += target.split("/")[::-1]
            if target.startswith("/"):
                resolved = "/"
        return resolved

    def locate(self, path: str) -> str:
        """Translates a path in the container to one that this process can open."""
        real = self.realpath(path)
        self._stamp(real)
        return self.prefix + real

    def _stamp(self, real: str) -> None:
        if self._stamps:
            self._stamps.add(self.prefix + real)

    def stat(self, path: str) -> os.stat_result | None:
        try:
            return os.stat(self.locate(path))
        except (FileNotFoundError, NotADirectoryError):
            folder, name = posixpath.split(path)
            if os.path.islink(f"{self.locate(folder)}/{name}"):
                self.skip(path, "a symlink to nothing")
        except OSError as error:
            self.skip(path, error)
        return None

    def is_file(self, path: str) -> bool:
        found = self.stat(path)
        return found is not None and stat.S_ISREG(found.st_mode)

    def lines(self, path: str) -> list[str]:
        """Reads a file of settings. A line that `read` has cut is left out, since it might mean something else."""
        content = self._content(path)
        if b"\0" in content:
            self.skip(path, "UTF-16 or binary, not UTF-8 text")
            return []
        lines = content.splitlines()
        if len(content) > MAX_READ:
            self.skip(path, f"only its first {MAX_READ // 1024} KiB are read")
            lines.pop()
        return [os.fsdecode(line) for line in lines]  # as file names are, so that one in Latin-1 still matches

    def list(self, path: str) -> list[str]:
        try:
            return sorted(os.listdir(self.locate(path)))
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self.skip(path, error)
        return []

    def read(self, path: str) -> str:
        """Reads the start of a regular file. Returns "" for anything else, since opening a FIFO would hang."""
        return self._content(path)[:MAX_READ].decode(errors="replace")

    def _content(self, path: str) -> bytes:
        found = self.stat(path)
        if found is None:
            return b""
        if not stat.S_ISREG(found.st_mode):
            self.skip(path, f"{kind_of(found.st_mode)}, not a file")
            return b""
        try:
            with open(self.locate(path), "rb") as file:
                return file.read(MAX_READ + 1)
        except OSError as error:
            self.skip(path, error)
            return b""


def cause(error: OSError) -> str:
    return error.strerror or type(error).__name__


def kind_of(mode: int) -> str:
    return KINDS.get(stat.S_IFMT(mode), "a device")


def _signature(path: str) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return (found.st_size, found.st_mtime_ns) if stat.S_ISREG(found.st_mode) else stat.S_IFMT(found.st_mode)


def is_same_file(one: str, other: str) -> bool:
    """Whether two containers have the same thing there, or both nothing. Files from one image keep their times."""
    return _signature(one) == _signature(other)


def reportable(path: str, limit: int = 512) -> str:
    """Makes a file name valid UTF-8, and short. The controller would otherwise refuse the whole report."""
    return os.fsencode(path).decode(errors="replace")[:limit]
