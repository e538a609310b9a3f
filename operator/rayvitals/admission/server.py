"""Answers admission reviews. Whatever goes wrong, the answer is "allowed": failurePolicy does not cover a denial."""

import asyncio
import base64
import functools
import json
import logging
from collections.abc import Awaitable, Callable

from aiohttp import web

from rayvitals.admission.injector.context import Obstacle
from rayvitals.admission.injector.inject import Injection, inject, rescue
from rayvitals.admission.lookups import Lookups
from rayvitals.admission.validation import Validator
from rayvitals.kube.client import ApiError
from rayvitals.model.base import Json
from rayvitals.objects import raypod
from rayvitals.serving import telemetry

log = logging.getLogger(__name__)

# The API server takes 3 MiB. A review holds that twice, and it may write a character as six.
MAX_REVIEW = 40 * 2**20
DEADLINE = 1.5  # the API server waits for 2 s
UNCHANGED = Injection([])
# By the first of these fields that an answer has.
OUTCOMES = {
    "inject": {"warnings": "skipped", "patch": "injected", "": "unchanged"},
    "validate": {"status": "denied", "warnings": "warned", "": "allowed"},
}

# From a request to the fields of its response that differ from a plain "allowed".
Answerer = Callable[[Json], Awaitable[Json]]


class AdmissionServer:
    def __init__(self, lookups: Lookups, *, paused: bool, enforces: bool) -> None:
        self._lookups = lookups
        self._paused = paused
        self.app = web.Application(client_max_size=MAX_REVIEW)
        for path, answerer in (("inject", self._patch), ("validate", Validator(lookups, enforces=enforces).answer)):
            self.app.router.add_post(f"/{path}", functools.partial(self._handle, path, answerer))
            telemetry.start_at_zero(
                telemetry.ADMISSIONS, ((path, name) for name in (*OUTCOMES[path].values(), "error"))
            )
        telemetry.start_at_zero(telemetry.SKIPS, ((obstacle,) for obstacle in Obstacle))

    async def _handle(self, webhook: str, answerer: Answerer, http_request: web.Request) -> web.Response:
        try:
            request = json.loads(await http_request.read())["request"]
            response = {"uid": request["uid"], "allowed": True}
        except (ValueError, KeyError, TypeError, RecursionError):
            raise web.HTTPBadRequest(text="The body is not an AdmissionReview.\n") from None
        where = {"webhook": webhook, "namespace": request.get("namespace")}
        outcome = "error"
        try:
            with telemetry.ADMISSION_DURATION.labels(webhook).time():
                async with asyncio.timeout(DEADLINE):
                    answer = await answerer(request)
            response |= answer
            outcome = next(name for field, name in OUTCOMES[webhook].items() if field in answer or not field)
        except (ApiError, TimeoutError) as error:
            log.warning("Admitted an object unchanged", extra={**where, "error": str(error) or "it took too long"})
        except Exception:
            log.exception("Admitted an object unchanged", extra=where)
        telemetry.ADMISSIONS.labels(webhook, outcome).inc()
        return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    async def _patch(self, request: Json) -> Json:
        injection = await self._inject(request)
        answer: Json = {}
        if injection.patch:
            answer.update(patchType="JSONPatch", patch=base64.b64encode(json.dumps(injection.patch).encode()).decode())
        if injection.skipped_because:
            telemetry.SKIPS.labels(injection.skipped_because.obstacle).inc()
            answer["warnings"] = [f"rayvitals adds no probe to this pod, because {injection.skipped_because}"]
        return answer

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
            log.info("Left the probe out", extra={**where, "because": str(injection.skipped_because)})
        elif injection.patch and not request.get("dryRun"):
            await self._lookups.publish_probe(namespace, cluster["uid"])
            log.debug("Injected the probe", extra=where)
        return injection
