"""Keeps the store in step with the API. It lists whenever a watch begins, and now and then in case one has failed."""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass, field

from rayvitals.controller import watching
from rayvitals.controller.store import Store
from rayvitals.kube import resources
from rayvitals.kube.client import ApiError, Kube
from rayvitals.kube.resources import Resource
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.serving import telemetry

log = logging.getLogger(__name__)

DISCOVERY_INTERVAL = 5.0

SELECTORS = {
    resources.NAMESPACES: names.INJECT,
    resources.PODS: f"{names.NODE_TYPE} in ({','.join(names.RAY_NODE_TYPES)})",
    resources.SERVICES: f"{names.NODE_TYPE}=head",
    resources.ENDPOINT_SLICES: f"{names.NODE_TYPE}=head",  # they bear their Service's labels
    resources.NETWORK_POLICIES: "",
    resources.CLAIMS: "",
    resources.DIAGNOSES: "",
    resources.RAY_CRON_JOBS: "",
    resources.RAY_JOBS: "",
    resources.RAY_SERVICES: "",
    resources.RAY_CLUSTERS: "",  # last, so that none is judged before its pods and its owner are known
}


CUSTOM_GROUPS = (resources.RAY_CLUSTERS.group, resources.DIAGNOSES.group)
OFTEN_ABSENT = {resources.RAY_CRON_JOBS}  # only newer KubeRays have it, so it is looked for at each list, and no sooner


@dataclass
class _Progress:
    """How far one resource is in step."""

    known: set[str] = field(default_factory=set)
    newer_than_list: set[str] = field(default_factory=set)
    needs_list: asyncio.Event = field(default_factory=asyncio.Event)  # its watch has begun since it was last listed
    listing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Sync:
    def __init__(self, kube: Kube, store: Store, resync_interval: float) -> None:
        self._kube = kube
        self._store = store
        self._resync_interval = resync_interval
        self._progress = {resource: _Progress() for resource in SELECTORS}
        self._served: dict[Resource, str] = {}
        self._watch: asyncio.Task[None] | None = None
        self._next_list = 0.0
        self.has_listed = asyncio.Event()

    async def step(self) -> None:
        """Lists everything if that is due, and restarts the watches when CRDs are installed or removed."""
        if SELECTORS.keys() - self._served.keys() <= OFTEN_ABSENT and time.monotonic() < self._next_list:
            return
        served = {
            r: selector
            for r, selector in SELECTORS.items()
            if r.group not in CUSTOM_GROUPS or await self._kube.serves(r)
        }
        if served != self._served:
            await self._start_watches(served)
        if time.monotonic() >= self._next_list:
            for resource in SELECTORS:
                await self._list(resource)
            self._next_list = time.monotonic() + self._resync_interval
            telemetry.LAST_LIST.set_to_current_time()
            self.has_listed.set()

    async def catch_up(self, resource: Resource) -> None:
        """Lists a resource as soon as its watch begins anew. What it has missed would otherwise seem not to exist."""
        await self.has_listed.wait()
        await self._progress[resource].needs_list.wait()
        await self._list(resource)

    def serves(self, resource: Resource) -> bool:
        return resource in self._served

    def stop(self) -> None:
        if self._watch:
            self._watch.cancel()

    async def _start_watches(self, served: dict[Resource, str]) -> None:
        self.stop()
        self._served, self._next_list = served, 0.0
        self._store.changed_subjects.update(self._store.owners)  # they may now have somewhere to be written
        self._watch = asyncio.create_task(watching.watch(served, watching.Sink(self._on_start, self._on_event)))
        log.info("Watching", extra={"resources": [resource.plural for resource in served]})
        if resources.RAY_CLUSTERS not in served:
            log.warning("The RayCluster CRD is not installed; waiting for KubeRay")
        with contextlib.suppress(TimeoutError):  # a list that comes before its watch has to be made again
            async with asyncio.timeout(DISCOVERY_INTERVAL):
                await asyncio.gather(*(self._progress[resource].needs_list.wait() for resource in served))

    async def _list(self, resource: Resource) -> None:
        progress = self._progress[resource]
        async with progress.listing:
            progress.needs_list.clear()
            progress.newer_than_list.clear()
            unseen = set(progress.known)
            try:
                if resource in self._served:
                    async for item in self._kube.each(resource, selector=SELECTORS[resource]):
                        unseen.discard(item["metadata"]["uid"])
                        if item["metadata"]["uid"] not in progress.newer_than_list:
                            self._put(resource, item)
            except ApiError:
                progress.needs_list.set()
                raise
            for uid in unseen - progress.newer_than_list:
                self._remove(resource, uid)

    def _on_start(self, resource: Resource) -> None:
        self._progress[resource].needs_list.set()

    def _on_event(self, resource: Resource, item: Json, is_deleted: bool) -> None:
        uid = item["metadata"]["uid"]
        self._progress[resource].newer_than_list.add(uid)
        if is_deleted:
            self._remove(resource, uid)
        else:
            self._put(resource, item)

    def _put(self, resource: Resource, item: Json) -> None:
        metadata = item["metadata"]
        if self._store.synced_versions.get(metadata["uid"]) == metadata["resourceVersion"]:
            return
        self._progress[resource].known.add(metadata["uid"])
        self._store.synced_versions[metadata["uid"]] = metadata["resourceVersion"]
        try:
            self._store.put(resource, item, time.time(), api_behind=self._kube.clock_behind)
        except Exception:  # one malformed object must not stop the rest from being read
            name = f"{metadata.get('namespace', '')}/{metadata['name']}"
            log.exception("Could not read an object", extra={"kind": resource.kind, "object": name})

    def _remove(self, resource: Resource, uid: str) -> None:
        self._progress[resource].known.discard(uid)
        self._store.remove(uid)
