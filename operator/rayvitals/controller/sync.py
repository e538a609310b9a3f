"""Keeps the store in step with the API. It lists whenever a watch begins, and now and then in case one has failed."""

import asyncio
import contextlib
import logging
import time

from rayvitals.controller import watching
from rayvitals.controller.store import Store
from rayvitals.kube import resources
from rayvitals.kube.client import Kube
from rayvitals.kube.resources import Resource
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.serving import telemetry

log = logging.getLogger(__name__)

DISCOVERY_INTERVAL = 5.0
LONGEST_PAUSE = 30.0  # between lists while watches keep beginning. A large fleet's probes need that time.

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


class Sync:
    def __init__(self, kube: Kube, store: Store, resync_interval: float) -> None:
        self._kube = kube
        self._store = store
        self._resync_interval = resync_interval
        self._known: dict[Resource, set[str]] = {resource: set() for resource in SELECTORS}
        self._newer_than_list: set[str] = set()
        self._served: dict[Resource, str] = {}
        self._watch: asyncio.Task[None] | None = None
        self._next_list = self._not_before = 0.0
        self._may_have_missed = False
        self._yet_to_start: set[Resource] = set()
        self._all_started = asyncio.Event()
        self.has_listed = asyncio.Event()

    async def step(self) -> None:
        """Relists if that is due, and restarts the watches when CRDs are installed or removed."""
        if self._may_have_missed:
            self._next_list = min(self._next_list, self._not_before)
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
            await self._list(served)

    def serves(self, resource: Resource) -> bool:
        return resource in self._served

    def stop(self) -> None:
        if self._watch:
            self._watch.cancel()

    async def _start_watches(self, served: dict[Resource, str]) -> None:
        self.stop()
        self._served, self._next_list, self._yet_to_start = served, 0.0, set(served)
        self._all_started.clear()
        self._store.changed_subjects.update(self._store.owners)  # they may now have somewhere to be written
        self._watch = asyncio.create_task(watching.watch(served, watching.Sink(self._on_start, self._on_event)))
        log.info("Watching", extra={"resources": [resource.plural for resource in served]})
        if resources.RAY_CLUSTERS not in served:
            log.warning("The RayCluster CRD is not installed; waiting for KubeRay")
        with contextlib.suppress(TimeoutError):  # a list that comes before a watch has to be made again
            await asyncio.wait_for(self._all_started.wait(), DISCOVERY_INTERVAL)

    async def _list(self, served: dict[Resource, str]) -> None:
        self._may_have_missed = False
        self._newer_than_list.clear()
        started = time.monotonic()
        for resource, known in self._known.items():
            unseen = set(known)
            if resource in served:
                async for item in self._kube.each(resource, selector=served[resource]):
                    unseen.discard(item["metadata"]["uid"])
                    if item["metadata"]["uid"] not in self._newer_than_list:
                        self._put(resource, item)
            for uid in unseen - self._newer_than_list:
                self._remove(resource, uid)
        self._next_list = time.monotonic() + self._resync_interval
        self._not_before = time.monotonic() + min(4 * (time.monotonic() - started), LONGEST_PAUSE)
        telemetry.LAST_LIST.set_to_current_time()
        self.has_listed.set()

    def _on_start(self, resource: Resource) -> None:
        self._may_have_missed = True
        self._yet_to_start.discard(resource)
        if not self._yet_to_start:
            self._all_started.set()

    def _on_event(self, resource: Resource, item: Json, is_deleted: bool) -> None:
        uid = item["metadata"]["uid"]
        self._newer_than_list.add(uid)
        if is_deleted:
            self._remove(resource, uid)
        else:
            self._put(resource, item)

    def _put(self, resource: Resource, item: Json) -> None:
        metadata = item["metadata"]
        if self._store.synced_versions.get(metadata["uid"]) == metadata["resourceVersion"]:
            return
        self._known[resource].add(metadata["uid"])
        self._store.synced_versions[metadata["uid"]] = metadata["resourceVersion"]
        try:
            self._store.put(resource, item, time.time(), api_behind=self._kube.clock_behind)
        except Exception:  # one malformed object must not stop the rest from being read
            name = f"{metadata.get('namespace', '')}/{metadata['name']}"
            log.exception("Could not read an object", extra={"kind": resource.kind, "object": name})

    def _remove(self, resource: Resource, uid: str) -> None:
        self._known[resource].discard(uid)
        self._store.remove(uid)
