import os
from collections.abc import Iterator

_SUFFIXES = (".yaml", ".yml", ".json")


def identity(path: str) -> tuple[int, int]:
    """The same for every name of one file."""
    status = os.stat(path)
    return status.st_dev, status.st_ino


def candidates(folder: str) -> Iterator[str]:
    """The regular files under a folder that may hold manifests, in sorted order. Follows links, but not in circles."""
    visited = set()
    pending = [folder]
    while pending:
        path = pending.pop()
        if not os.path.isdir(path):
            if path.lower().endswith(_SUFFIXES) and not _is_special(path):
                yield path
        elif (found := identity(path)) not in visited:
            visited.add(found)
            names = {name for name in os.listdir(path) if not name.startswith(".")}
            if "Chart.yaml" in names:
                names.discard("templates")
            pending += [os.path.join(path, name) for name in sorted(names, reverse=True)]


def _is_special(path: str) -> bool:
    """A pipe, a device or a dead link. A file that we may not even look at is not, so that reading it reports why."""
    return os.path.lexists(path) and not os.path.isfile(path)
