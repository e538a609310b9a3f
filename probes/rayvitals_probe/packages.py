"""Lists the installed distributions by their metadata folders' names, which is far cheaper than opening them."""

from __future__ import annotations

import hashlib
import json
import re

from rayvitals_probe import interpreter
from rayvitals_probe.board import Observation
from rayvitals_probe.rootfs import Root
from rayvitals_probe.views import View

MAX_PACKAGES = 4000
METADATA_FOLDER = re.compile(r"([A-Za-z0-9][\w.-]{0,99}?)(?:-(\d[^-]{0,63}))?(?:-py\d.*)?\.(?:dist|egg)-info")


def _installed_in(root: Root, folder: str) -> dict[str, str]:
    found = {}
    for entry in root.list(folder):
        match = METADATA_FOLDER.fullmatch(entry) if entry.endswith("-info") else None
        if match:
            name = re.sub(r"[-_.]+", "-", match[1]).lower()
            found[name] = match[2] or _declared_version(root, f"{folder}/{entry}")
    return found


def _declared_version(root: Root, metadata: str) -> str:
    match = re.search(r"(?m)^Version: *(\S{1,64})", root.read(f"{metadata}/PKG-INFO") or root.read(metadata))
    return match[1] if match else "unknown"


def observe(view: View) -> Observation:
    python = interpreter.inspect(view)
    if python is None:
        return Observation(None, f"no Python found ({view.kind} view)")
    packages: dict[str, str] = {}
    for folder in reversed(python.import_path):  # so that the copy that Python would import wins
        packages.update(_installed_in(view.root, folder))
    if len(packages) > MAX_PACKAGES:
        return Observation(None, f"more than {MAX_PACKAGES} packages")
    digest = hashlib.sha256(json.dumps(packages, sort_keys=True).encode()).hexdigest()[:16]
    return Observation(
        {"view": view.kind, "python": python.version, "digest": digest, "packages": packages},
        f"Python {python.version}, Ray {packages.get('ray')}, {len(packages)} packages "
        f"with digest {digest} ({view.kind} view)",
    )
