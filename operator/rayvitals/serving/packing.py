"""Packs the probe as a zipapp."""

import hashlib
import importlib.resources
import io
import zipfile
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from typing import NamedTuple

PACKAGE = "rayvitals_probe"


class ProbeCode(NamedTuple):
    archive: bytes
    digest: str


def _sources(folder: Traversable, path: str) -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _sources(entry, f"{path}/{entry.name}")
        elif entry.name.endswith(".py"):
            yield f"{path}/{entry.name}", entry.read_bytes()


def pack() -> ProbeCode:
    """The same sources always give the same bytes, so both processes arrive at one digest."""
    sources = dict(_sources(importlib.resources.files(PACKAGE), PACKAGE))
    sources["__main__.py"] = f"from {PACKAGE}.main import main\nmain()\n".encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, source in sorted(sources.items()):
            archive.writestr(zipfile.ZipInfo(name), source, zipfile.ZIP_DEFLATED)
    return ProbeCode(buffer.getvalue(), hashlib.sha256(buffer.getvalue()).hexdigest())
