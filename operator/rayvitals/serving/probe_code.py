"""Packs the probe as a zipapp, and publishes it in a ConfigMap in each namespace that needs it."""

import base64
import hashlib
import importlib.resources
import io
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rayvitals.kube import resources
from rayvitals.model import names

if TYPE_CHECKING:  # slow to import, and `rayvitals check` only packs
    from rayvitals.kube.client import Kube

PACKAGE = "rayvitals_probe"


class ProbeCode(NamedTuple):
    archive: bytes
    digest: str


def pack() -> ProbeCode:
    """The same sources always give the same bytes, so both processes compute the same digest."""
    package = Path(str(importlib.resources.files(PACKAGE)))
    sources = {file.relative_to(package.parent).as_posix(): file.read_bytes() for file in package.rglob("*.py")}
    sources["__main__.py"] = f"from {PACKAGE}.main import main\nmain()\n".encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, source in sorted(sources.items()):
            archive.writestr(zipfile.ZipInfo(name), source, zipfile.ZIP_DEFLATED)
    return ProbeCode(buffer.getvalue(), hashlib.sha256(buffer.getvalue()).hexdigest())


async def publish(kube: "Kube", namespace: str, code: ProbeCode) -> set[str]:
    """Returns the ConfigMap's keys. Each version is its own field manager, so applying one keeps the others."""
    key = names.probe_key(code.digest)
    fields = {
        "metadata": {"namespace": namespace, "name": names.PROBE_CONFIG_MAP, "labels": names.MANAGED_BY_US},
        "binaryData": {key: base64.b64encode(code.archive).decode()},
    }
    config_map = await kube.apply(resources.CONFIG_MAPS, fields, manager=f"{names.FIELD_MANAGER}-{key}")
    return set(config_map["binaryData"])


async def withdraw(kube: "Kube", namespace: str, keys: Iterable[str]) -> None:
    removals = [{"op": "remove", "path": f"/binaryData/{key}"} for key in keys]
    await kube.patch(resources.CONFIG_MAPS, namespace, names.PROBE_CONFIG_MAP, removals)
