"""Which folders hold code: the declared ones, editable installs, and what PYTHONPATH and .pth files add."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from rayvitals_probe.container import interpreter
from rayvitals_probe.container.rootfs import Root


class Tree(NamedTuple):
    origin: str  # "declared", "editable" or "import-path"
    name: str  # what is the same on every pod: an editable install's package, or else the path
    path: str


def _editable_folder(root: Root, site: str, entry: str) -> str | None:
    if entry.endswith(".egg-link"):  # its lines are the import folder, and the relative path from there to the project
        lines = root.lines(f"{site}/{entry}")
        return posixpath.join(site, *lines[:2]) if lines else None
    path = f"{site}/{entry}/direct_url.json"
    try:
        source = json.loads(root.read(path) or "{}")
        url = re.fullmatch(r"file://[^/]*(/.*)", source["url"]) if source["dir_info"]["editable"] else None
        if url is None:
            return None
        from urllib.parse import unquote_to_bytes  # most pods have no editable install, and should not pay for it

        return os.fsdecode(unquote_to_bytes(url[1]))
    except (KeyError, TypeError):
        return None
    except (ValueError, RecursionError):
        root.skip(path, "not valid JSON")
        return None


def _editable_installs(root: Root, site: str, entries: list[str]) -> Iterator[Tree]:
    for entry in entries:
        named = re.fullmatch(r"(.{1,100}?)(?:-\d[^-]*\.dist-info|\.egg-link)", entry)
        folder = _editable_folder(root, site, entry) if named else None
        if named and folder and "\0" not in folder:
            yield Tree("editable", interpreter.normalised(named[1]), posixpath.normpath(folder))


def found_on(root: Root, import_path: list[str]) -> list[Tree]:
    editable: dict[str, Tree] = {}
    folders = []
    for folder in import_path:
        entries = root.list(folder)
        for tree in _editable_installs(root, folder, entries):
            editable.setdefault(tree.name, tree)
        # Installed packages are compared by version, since a CPU and a GPU build differ in content.
        is_installed = re.search(r"/(site|dist)-packages(/|$)|\.egg$", folder)
        if folder.strip("/") and not is_installed and not any(entry.endswith(".dist-info") for entry in entries):
            folders.append(Tree("import-path", folder, folder))
    return [*editable.values(), *folders]


def to_compare(declared: tuple[str, ...], found: list[Tree]) -> list[Tree]:
    """Orders the trees outermost first, since one walk may cover another. / is left out: it holds more than code."""
    outermost_first = sorted(found, key=lambda tree: (len(tree.path), tree.origin, tree.name))
    return [*(Tree("declared", path, path) for path in declared), *(t for t in outermost_first if t.path.strip("/"))]
