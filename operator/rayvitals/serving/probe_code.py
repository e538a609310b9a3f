"""Publishes the packed probe in the namespaces that need it."""

import base64
from collections.abc import Iterable

from rayvitals.kube import resources
from rayvitals.kube.client import Kube
from rayvitals.model import names
from rayvitals.serving.packing import ProbeCode


async def publish(kube: Kube, namespace: str, code: ProbeCode) -> set[str]:
    """Returns the ConfigMap's keys. Each version is its own field manager, so applying one keeps the others."""
    key = names.probe_key(code.digest)
    fields = {
        "metadata": {"namespace": namespace, "name": names.PROBE_CONFIG_MAP, "labels": names.MANAGED_BY_US},
        "binaryData": {key: base64.b64encode(code.archive).decode()},
    }
    config_map = await kube.apply(resources.CONFIG_MAPS, fields, manager=f"{names.FIELD_MANAGER}-{key}")
    return set(config_map["binaryData"])


async def withdraw(kube: Kube, namespace: str, keys: Iterable[str]) -> None:
    removals = [{"op": "remove", "path": f"/binaryData/{key}"} for key in keys]
    await kube.patch(resources.CONFIG_MAPS, namespace, names.PROBE_CONFIG_MAP, removals)
