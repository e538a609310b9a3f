"""A cache of folders, each named by a hash of what it is made from."""

import fcntl
import hashlib
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("RAYVITALS_CACHE") or _USER_CACHE / "rayvitals").resolve()


def digest(*inputs):
    """A short hash of some values, where a Path stands for the file's content."""
    total = hashlib.sha256()
    for item in inputs:
        total.update(hashlib.sha256(item.read_bytes() if isinstance(item, Path) else repr(item).encode()).digest())
    return total.hexdigest()[:12]


def open_lock(name):
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    return (CACHE / "locks" / name).open("a+")


@contextmanager
def locked(name):
    with open_lock(name) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name, inputs, fill):
    """The folder that `fill(folder)` made from these inputs. It replaces older and unfinished ones."""
    folder = CACHE / name / digest(*inputs)
    finished = folder / ".finished"
    with locked(name):
        if not finished.exists():
            shutil.rmtree(folder.parent, ignore_errors=True)
            folder.mkdir(parents=True)
            fill(folder)
            finished.touch()
    return folder
