"""What pods ask of the controller: chiefly a plan, for a report. The token alone says which pod that is about."""

import contextlib
import logging
import time
from collections.abc import Callable
from http import HTTPStatus

import pydantic
import pydantic_core
from cachetools import TTLCache

from rayvitals.admission.injector import ephemeral, hold
from rayvitals.checks.registry import SECTIONS
from rayvitals.controller import authentication
from rayvitals.controller.authentication import Authenticator, Refused, TooManyReviews
from rayvitals.controller.evaluator import Evaluator
from rayvitals.controller.store import Store
from rayvitals.diagnosis.hold import Answer
from rayvitals.kube.client import ApiError
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.model.timing import REPORT_LIFETIME
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import EMPTY_PLAN, Heartbeat, OldPython, Report, decode, describe
from rayvitals.serving import probe_code, telemetry
from rayvitals.serving.keepalive import HttpError, Request, Response

log = logging.getLogger(__name__)

MAX_PODS = 50_000
REPORT_INTERVAL = 10.0
MIN_INTERVAL = 0.5  # probes wait at least twice this between reports
OUTCOMES = {
    200: "accepted",
    400: "malformed",
    401: "unauthorized",
    409: "unavailable",
    413: "malformed",
    429: "throttled",
    503: "unavailable",
}


class ReportServer:
    def __init__(
        self,
        store: Store,
        authenticator: Authenticator,
        evaluator: Evaluator,
        hold_answer: Callable[[str], Answer],
        *,
        attaches: bool,
    ) -> None:
        self._attaches = attaches
        self._hold_answer = hold_answer
        self._started = 0.0  # at the first request
        self._store = store
        self._authenticator = authenticator
        self._evaluator = evaluator
        self._last_tried: TTLCache[tuple[str, str], bool] = TTLCache(MAX_PODS, MIN_INTERVAL)
        self._heard: TTLCache[tuple[str, str], bool] = TTLCache(MAX_PODS, REPORT_LIFETIME.seconds)  # attached probes
        self._idle: TTLCache[tuple[str, str], bool] = TTLCache(MAX_PODS, REPORT_LIFETIME.seconds)
        telemetry.start_at_zero(telemetry.REPORTS, ((outcome,) for outcome in OUTCOMES.values()))
        self._accepted = telemetry.REPORTS.labels("accepted")

    async def handle(self, request: Request) -> Response:
        self._started = self._started or time.monotonic()
        if (request.method, request.path) == ("POST", "/v1/reports"):
            return await self._count(request)
        if (request.method, request.path) == ("GET", ephemeral.CODE_PATH):
            await self._authenticate(request)
            return Response(probe_code.pack(compressed=False).archive, "application/zip")
        route, _, job_uid = request.path.rpartition("/")
        if (request.method, route) == ("GET", hold.PATH):  # it changes nothing, and needs no token
            return Response(pydantic_core.to_json(self._hold_answer(job_uid)._asdict()))
        raise HttpError(HTTPStatus.NOT_FOUND, "there is no such route")

    async def _count(self, request: Request) -> Response:
        try:
            reply = await self._take(request)
        except HttpError as refusal:
            telemetry.REPORTS.labels(OUTCOMES.get(refusal.response.status, "unavailable")).inc()
            raise
        self._accepted.inc()
        return Response(pydantic_core.to_json(reply))

    async def _take(self, request: Request) -> Json:
        pod_uid, container = sender = await self._authenticate(request)
        if sender in self._last_tried:
            raise HttpError(HTTPStatus.TOO_MANY_REQUESTS, "reports come too often")
        self._last_tried[sender] = True
        body = await request.read()
        member = self._store.pods.get(pod_uid)
        if member is None:
            raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, "the pod has been deleted")
        now = time.time()
        match self._parse(body, pod_uid):
            case OldPython(old_python=version):
                self._store.note_old_python(member, version)
                reply = {}
            case Heartbeat(since=receipt):
                reply = self._on_heartbeat(member, container, receipt, now)
            case report:
                reply = self._on_report(member, container, report, now)
        return reply | {"time": now}

    def _on_heartbeat(self, pod: Member, container: str, receipt: float, now: float) -> Json:
        """It stands for a report if the cluster has been calm since before the last one. If not, a report follows."""
        is_calm = self._evaluator.calm_since(self._store.pods.owners[pod.id]) <= receipt
        time_left = receipt + self._evaluator.refresh_interval - now
        if self._store.receipts.get(pod.id) != receipt or not self._speaks_for(pod, container):
            return {"is_enough": False}
        if not is_calm or time_left < 0 or now < receipt:
            return {"is_enough": False, "receipt": receipt}
        self._store.note_heartbeat(pod.id, now)
        is_due = round(time_left / REPORT_INTERVAL) <= 1  # at its next turn
        may_wait = () if is_due else self._store.reports[pod.id].report.keys_that_may_wait
        return {"is_enough": True, "receipt": receipt, "may_wait": may_wait}

    def _on_report(self, pod: Member, container: str, report: Report, now: float) -> Json:
        sender, cluster_uid = (pod.id, container), self._store.pods.owners[pod.id]
        if not self._speaks_for(pod, container):
            self._idle[sender] = True
            return EMPTY_PLAN | {"paused": True, "is_unwanted": container != names.SIDECAR}
        # Even if its cluster is gone, a report may say why a job failed. One that was made while idle says nothing.
        was_idle = self._idle.pop(sender, False)
        whole = report if was_idle else self._store.receive(pod.id, report, now)
        planner = self._evaluator.planners.get(cluster_uid)
        if planner is None and report.is_last:  # or it would try again, and hold up its pod's end
            return EMPTY_PLAN | {"paused": True}
        if planner is None:
            raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, "the pod's RayCluster is not known, or is being deleted")
        may_wait = whole.keys_that_may_wait if self._evaluator.calm_since(cluster_uid) <= now else ()
        return planner.plan(pod, whole, now) | ({} if was_idle else {"receipt": now, "may_wait": may_wait})

    def _speaks_for(self, pod: Member, container: str) -> bool:
        """A pod has one voice. Its sidecar idles for as long as an attached probe reports."""
        if container == names.SIDECAR:
            is_too_soon = not REPORT_LIFETIME.has_expired(time.monotonic() - self._started)  # to have heard it
            other = pod.sidecar.container if pod.sidecar and pod.sidecar.is_attached else None
            return not (other and (is_too_soon or (pod.id, other) in self._heard))
        self._heard[pod.id, container] = True
        is_wanted = self._attaches and self._store.pods.owners[pod.id] not in self._evaluator.left_out
        return is_wanted and container == pod.attachments[-1].name

    async def _authenticate(self, request: Request) -> tuple[str, str]:
        """Returns the pod's uid, and the name of the probe's container."""
        token = request.authorization.removeprefix("Bearer ")
        try:
            if token.startswith(authentication.CREDENTIAL_PREFIX):
                return authentication.attached_probe(token, self._store.pods.get)
            return await self._authenticator.pod_uid(token, request.remote), names.SIDECAR
        except Refused as why:
            log.debug("Refused a report", extra={"sender": request.remote, "because": str(why)})
            raise HttpError(HTTPStatus.UNAUTHORIZED, str(why)) from None
        except TooManyReviews:
            raise HttpError(HTTPStatus.TOO_MANY_REQUESTS, "too many tokens await review") from None
        except ApiError as error:
            log.warning("Could not review a token", extra={"error": str(error)})
            raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, "the token could not be reviewed") from None

    def _parse(self, body: bytearray, pod_uid: str) -> Report | Heartbeat | OldPython:
        """A report may hold only what has changed `since` an earlier one, whose receipt is the time of its arrival."""
        try:
            fields = decode(body)
            if "since" not in fields:
                return Report.read(fields, SECTIONS)
            if "is_heartbeat" in fields:
                return Heartbeat.model_validate(fields)
            if pod_uid not in self._store.receipts or self._store.receipts[pod_uid] != fields["since"]:
                raise HttpError(HTTPStatus.CONFLICT, "the report that this one amends is not the pod's latest")
            return self._store.reports[pod_uid].report.amended(fields, SECTIONS)
        except pydantic.ValidationError as error:
            with contextlib.suppress(pydantic.ValidationError):
                return OldPython.model_validate_json(body)
            raise HttpError(HTTPStatus.BAD_REQUEST, f"malformed report: {describe(error)}") from None
