"""Writes the conditions, on change only, and then an Event for each transition."""

import asyncio
import logging
import time

from rayvitals.controller import conditions
from rayvitals.controller.store import Store
from rayvitals.kube import resources
from rayvitals.kube.client import ApiError, Conflict, Kube, NotFound
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.model.finding import Verdict
from rayvitals.objects import stamp
from rayvitals.objects.clusters import RayCluster
from rayvitals.serving import telemetry

log = logging.getLogger(__name__)

PARALLEL_WRITES = 8
PAUSE_AFTER_ERROR = 5.0


class StatusWriter:
    def __init__(self, kube: Kube, store: Store) -> None:
        self._kube = kube
        self._store = store
        self._semaphore = asyncio.Semaphore(PARALLEL_WRITES)
        self._writing: dict[str, asyncio.Task[None]] = {}
        telemetry.start_at_zero(telemetry.WRITE_ERRORS, [("status",), ("event",), ("configmap",)])

    def submit(self, cluster: RayCluster, verdicts: list[Verdict], now: float) -> None:
        """Starts a write unless one is running, after which the cluster is judged again. [] removes our conditions."""
        judged = stamp.render(cluster.annotations, self._store.annotations_of_owner(cluster))
        wanted = conditions.render(cluster, verdicts, now, judged)
        if cluster.uid not in self._writing and conditions.differ(cluster, wanted):
            self._writing[cluster.uid] = asyncio.create_task(self._write(cluster, verdicts, wanted, now))

    def stop(self) -> None:
        for task in self._writing.values():
            task.cancel()

    async def _write(self, cluster: RayCluster, verdicts: list[Verdict], wanted: list[Json], now: float) -> None:
        try:
            async with self._semaphore:
                if await self._apply(cluster, wanted):
                    await self._post_events(cluster, verdicts, now)
        except NotFound:
            self._store.remove(cluster.uid)
        except ApiError as error:
            telemetry.WRITE_ERRORS.labels("status").inc()
            log.warning("Could not write to the API; retrying", extra={"cluster": str(cluster), "error": str(error)})
            await asyncio.sleep(PAUSE_AFTER_ERROR)
        finally:
            del self._writing[cluster.uid]
            self._store.changed.add(cluster.uid)

    async def _apply(self, cluster: RayCluster, wanted: list[Json]) -> bool:
        # The API ignores a wrong uid here. Only the resourceVersion guards against a new cluster of the same name.
        metadata = {"namespace": cluster.namespace, "name": cluster.name, "resourceVersion": cluster.resource_version}
        try:
            fresh = await self._kube.apply(
                resources.RAY_CLUSTERS,
                {"metadata": metadata, "status": {"conditions": wanted}},
                manager=names.FIELD_MANAGER,
                subresource="status",
            )
            is_written = True
            telemetry.STATUS_WRITES.inc()
        except Conflict:
            fresh = await self._kube.get(resources.RAY_CLUSTERS, cluster.namespace, cluster.name)
            is_written = False
        if fresh["metadata"]["uid"] != cluster.uid:
            self._store.remove(cluster.uid)
        elif self._store.clusters.get(cluster.uid) == cluster:  # unless the watch has been quicker
            self._store.put(resources.RAY_CLUSTERS, fresh, time.time())
        return is_written

    async def _post_events(self, cluster: RayCluster, verdicts: list[Verdict], now: float) -> None:
        for verdict in conditions.transitions(cluster, verdicts):
            fields = {
                "cluster": str(cluster),
                "condition": verdict.condition,
                "status": verdict.status,
                "reason": verdict.worst.reason.name,
            }
            log.info(verdict.message, extra=fields)
            try:
                await self._kube.create(resources.EVENTS, cluster.namespace, conditions.event(cluster, verdict, now))
            except ApiError as error:
                if "being terminated" in str(error):  # its namespace is going, and takes no new objects
                    return
                telemetry.WRITE_ERRORS.labels("event").inc()
                log.warning("Could not post an Event", extra={"cluster": str(cluster), "error": str(error)})
