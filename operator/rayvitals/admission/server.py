"""Answers admission reviews. Whatever goes wrong, the answer is "allowed": failurePolicy does not cover a denial."""

import asyncio
import base64
import json
import logging

from aiohttp import web

from rayvitals.admission.injector.inject import Injection, inject, rescue
from rayvitals.admission.lookups import Lookups
from rayvitals.kube.client import ApiError
from rayvitals.model import raypod
from rayvitals.model.base import Json

log = logging.getLogger(__name__)

MAX_REVIEW = 8 * 2**20
DEADLINE = 1.5  # the API server waits for 2 s
UNCHANGED = Injection([])


class AdmissionServer:
    def __init__(self, lookups: Lookups, *, paused: bool) -> None:
        self._lookups = lookups
        self._paused = paused
        self.app = web.Application(client_max_size=MAX_REVIEW)
        self.app.router.add_post("/inject", self._handle)

    async def _handle(self, http_request: web.Request) -> web.Response:
        try:
            request = (await http_request.json())["request"]
            response = {"uid": request["uid"], "allowed": True}
        except (ValueError, KeyError, TypeError, RecursionError):
            raise web.HTTPBadRequest(text="The body is not an AdmissionReview.\n") from None
        injection = await self._inject_or_pass(request)
        if injection.patch:
            patch = base64.b64encode(json.dumps(injection.patch).encode()).decode()
            response.update(patchType="JSONPatch", patch=patch)
        if injection.skipped_because:
            response["warnings"] = [f"rayvitals adds no probe to this pod, because {injection.skipped_because}"]
        return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    async def _inject_or_pass(self, request: Json) -> Injection:
        where = {"namespace": request.get("namespace")}
        try:
            async with asyncio.timeout(DEADLINE):
                return await self._inject(request)
        except (ApiError, TimeoutError) as error:
            log.warning("Admitted a pod unchanged", extra={**where, "error": str(error) or "the API server is slow"})
        except Exception:
            log.exception("Admitted a pod unchanged", extra=where)
        return UNCHANGED

    async def _inject(self, request: Json) -> Injection:
        if request["operation"] != "CREATE" or not (cluster := raypod.cluster_of(request["object"])):
            return UNCHANGED
        if rescued := rescue(request["object"]):
            return rescued
        if self._paused:
            return UNCHANGED
        namespace = request["namespace"]
        surroundings = await self._lookups.surroundings(namespace, cluster["name"], cluster["uid"])
        injection = inject(request["object"], surroundings, self._lookups.pins())
        where = {"namespace": namespace, "cluster": cluster["name"]}
        if injection.skipped_because:
            log.info("Left the probe out", extra={**where, "because": injection.skipped_because})
        elif injection.patch and not request.get("dryRun"):
            await self._lookups.publish_probe(namespace, cluster["uid"])
            log.debug("Injected the probe", extra=where)
        return injection
