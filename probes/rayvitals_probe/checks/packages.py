"""Lists the installed distributions by their metadata folders' names, which is far cheaper than opening them."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import posixpath
import re
import stat
from typing import NamedTuple

from rayvitals_probe.container import interpreter, skips
from rayvitals_probe.container.installation import prefix_of
from rayvitals_probe.container.interpreter import Interpreter
from rayvitals_probe.container.rootfs import Root, kind_of, reportable
from rayvitals_probe.container.views import View, until_files_change
from rayvitals_probe.observers import Observation, Observer, Pod

MAX_PACKAGES = 4000
MAX_ADDED = 128
METADATA_FOLDER = re.compile(
    r"([A-Za-z0-9][\w.-]{0,99}?)(?:-(\d[^-]{0,63}))?(?:-py\d.*)?\.(?:dist-info|egg-info|egg)", re.ASCII
)


class Distribution(NamedTuple):
    version: str
    metadata: str  # its metadata folder, as this process can open it


def _metadata_in(root: Root, folder: str) -> dict[str, bool]:
    """The entries that are named like metadata, and whether each is plainly a directory, which spares a stat."""
    try:
        with os.scandir(root.locate(folder)) as entries:
            return {each.name: each.is_dir(follow_symlinks=False) for each in entries if each.name.endswith("-info")}
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        root.skip(folder, error)
    return {}


def _written_at(root: Root, metadata: str) -> int | None:
    """Returns None if the entry cannot hold metadata. That of an egg may be a single file."""
    found = root.stat(metadata)
    if found is None:
        return None
    if stat.S_ISDIR(found.st_mode) or (stat.S_ISREG(found.st_mode) and not metadata.endswith(".dist-info")):
        return found.st_mtime_ns
    root.skip(metadata, f"{kind_of(found.st_mode)}, not a directory")
    return None


def _installed_in(view: View, folder: str, skipped: dict[str, str]) -> dict[str, Distribution | None]:
    """None stands for a package whose metadata cannot be read, so that it may or may not be there."""
    root = view.root.noting(skipped)
    if folder.endswith(".egg"):
        folder, egg = posixpath.split(folder)
        entries = {egg: True} if root.stat(f"{folder}/{egg}") else {}
    else:
        entries = _metadata_in(root, folder)
    by_name: dict[str, list[re.Match[str]]] = {}
    for match in filter(None, map(METADATA_FOLDER.fullmatch, sorted(entries))):
        by_name.setdefault(interpreter.normalised(match[1]), []).append(match)
    found: dict[str, Distribution | None] = {}
    located = root.locate(folder)
    for name, matches in by_name.items():
        latest: re.Match[str] | None = matches[0]
        # Of several, an upgrade left the old metadata behind, but overwrote the code.
        if len(matches) > 1 or not entries[matches[0][0]]:
            dated = {each: at for each in matches if (at := _written_at(root, f"{folder}/{each[0]}")) is not None}
            latest = max(reversed(dated), key=dated.__getitem__, default=None)
        version = latest and (latest[2] or _declared_version(view, f"{folder}/{latest[0]}", skipped))
        found[name] = Distribution(reportable(version), f"{located}/{latest[0]}") if latest and version else None
    return found


def _declared_version(view: View, metadata: str, skipped: dict[str, str]) -> str | None:
    path = metadata if view.root.is_file(metadata) else f"{metadata}/PKG-INFO"
    match = re.search(r"(?m)^Version: *([!-~]{1,64})", view.root.noting(skipped).read(path))
    return match[1] if match else None if path in skipped else "unknown"


def _added(view: View, installed: dict[str, Distribution]) -> list[str]:
    """The latest of those installed since the container started, which therefore did not come with its image."""
    if view.process is None:
        return []
    # A machine has no image, and its set-up ends when Ray starts.
    started = view.process.started_at() if view.is_shared else view.process.container_started_at()
    added = {}
    for name, distribution in installed.items():
        with contextlib.suppress(OSError):  # it is being uninstalled
            if (written := os.lstat(distribution.metadata).st_mtime) > started:
                added[name] = written
    return sorted(sorted(added, key=added.__getitem__)[-MAX_ADDED:])


def _sees_more(view: View, python: Interpreter) -> bool:
    """Whether there are packages where the probes of earlier releases do not look."""
    prefixes = prefix_of(python.executable), prefix_of(view.root.realpath(python.executable))
    user_base = view.environ.get("PYTHONUSERBASE") or view.environ.get("HOME", "") + "/.local"
    known = tuple(f"{prefix}/lib" for prefix in (*prefixes, user_base))
    debian = tuple(f"{prefix}/local/lib" for prefix in prefixes)
    sites = (site for site in python.sites if not site.startswith(known + debian * site.endswith("/dist-packages")))
    return any(_metadata_in(view.root, site) for site in sites)


def observe(view: View) -> Observation:
    python = interpreter.inspect(view)
    if python is None:
        return Observation(None, f"no Python found ({view.kind} view)")
    found: dict[str, Distribution | None] = {}
    skipped = dict(python.skipped)
    for folder in reversed(python.import_path):  # so that the copy that Python would import wins
        found.update(_installed_in(view, folder, skipped))
    is_complete = len(found) <= MAX_PACKAGES
    installed = {name: distribution for name, distribution in found.items() if distribution and is_complete}
    packages = {name: distribution.version for name, distribution in installed.items()}
    digest = hashlib.sha256(json.dumps(packages, sort_keys=True).encode()).hexdigest()[:16]
    named = skips.entries(skipped)
    facts = {
        "view": view.kind,
        "python": python.version,
        "digest": digest,
        "packages": packages,
        "added": _added(view, installed),
        "unread": sorted(found.keys() - packages.keys()) if is_complete else [],
        "skipped": named,
        "is_complete": is_complete,
        "sees_more": _sees_more(view, python),
    }
    listed = f"Ray {packages.get('ray')}, {len(packages)} packages with digest {digest}"
    listed = listed if is_complete else f"more than {MAX_PACKAGES} packages, so none is listed"
    return Observation(facts, f"Python {python.version}, {listed}{skips.describe(named)} ({view.kind} view)")


def observers(pod: Pod) -> list[Observer]:
    latest = until_files_change(observe)
    return [Observer("inventory", pod.in_ray(lambda view, _: latest(view)), runs_on_caller=True)]
