"""Removes what outlives the chart. The certificate Secret stays: running probes trust only its authority."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable

from rayvitals.kube import resources
from rayvitals.kube.client import ApiError, Kube, NotFound
from rayvitals.model import names
from rayvitals.objects import clusters

PATIENCE = 45.0


async def run(kube: Kube, namespace: str) -> AsyncIterator[tuple[bool, str]]:
    """Yields how each step went. One that fails does not stop the rest."""
    give_up = time.monotonic() + PATIENCE
    while [pod async for pod in kube.each(resources.PODS, namespace, names.OPERATOR_PODS)]:
        if time.monotonic() > give_up:
            yield False, "the operator still has pods, and may put back what is removed"
            break
        await asyncio.sleep(1)
    with contextlib.suppress(NotFound):  # KubeRay is gone too
        async for cluster in kube.each(resources.RAY_CLUSTERS):
            if clusters.ray_cluster(cluster).conditions:
                metadata = {key: cluster["metadata"][key] for key in ("namespace", "name")}
                fields = {"metadata": metadata, "status": {"conditions": []}}
                removal = kube.apply(resources.RAY_CLUSTERS, fields, manager=names.FIELD_MANAGER, subresource="status")
                yield await _removed("the conditions of {namespace}/{name}".format(**metadata), removal)
    async for config_map in kube.each(resources.CONFIG_MAPS, name=names.PROBE_CONFIG_MAP):
        metadata = config_map["metadata"]
        if names.MANAGED_BY_US.items() <= metadata.get("labels", {}).items():
            deletion = kube.delete(resources.CONFIG_MAPS, metadata["namespace"], metadata["name"])
            yield await _removed("the ConfigMap {namespace}/{name}".format(**metadata), deletion)


async def _removed(what: str, removal: Awaitable[object]) -> tuple[bool, str]:
    try:
        with contextlib.suppress(NotFound):
            await removal
    except ApiError as error:
        return False, f"could not remove {what}: {error}"
    return True, f"removed {what}"
