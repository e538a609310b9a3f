"""Authenticates a sidecar by its token, and an attached probe's credential by its hash in the pod."""

import asyncio
import base64
import hashlib
import json
import logging
import secrets
import time
from collections.abc import Callable, Container
from typing import NamedTuple

import jwt
from aiolimiter import AsyncLimiter
from cachetools import TTLCache

from rayvitals.admission.injector import ephemeral
from rayvitals.kube import resources
from rayvitals.kube.client import ApiError, Forbidden, Kube, NotFound
from rayvitals.model import names
from rayvitals.objects.pods import Member

log = logging.getLogger(__name__)

MAX_TOKEN_LENGTH = 4096
MAX_TOKENS = 50_000
# Every request checks that the pod exists. A token whose key is withdrawn works for at most the sum of these two.
REVIEW_LIFETIME = KEYS_INTERVAL = 600
TOKEN_LIFETIME = 3600  # and how long keys and reviews stand while the API server cannot renew them
REVIEWS_PER_SECOND = 200
# After a restart every pod asks at once. Unbounded, they would hold up every other call to the API.
PARALLEL_REVIEWS = 48
QUEUE_TIMEOUT = 5  # seconds; a probe's own timeout is twice this
PAUSE_AFTER_FORGERY = 2

CREDENTIAL_PREFIX = "attached."
POD_UID = "authentication.kubernetes.io/pod-uid"


class Refused(Exception):
    pass


class TooManyReviews(Exception):
    pass


class Claims(NamedTuple):
    pod: str
    expires: float


def claims_of(token: str) -> Claims:
    """The signature is not checked, so this alone must admit nobody."""
    try:
        payload = token.split(".")[1] if len(token) <= MAX_TOKEN_LENGTH else ""
        claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
        audiences, expires, pod = claims["aud"], float(claims["exp"]), claims["kubernetes.io"]["pod"]["uid"]
    except (IndexError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise Refused("this is not a pod's service account token") from None
    if audiences != [names.TOKEN_AUDIENCE]:
        raise Refused(f"the token's audience is not {names.TOKEN_AUDIENCE}")
    return Claims(str(pod), expires)


def new_credential(pod_uid: str) -> str:
    return f"{CREDENTIAL_PREFIX}{pod_uid}.{secrets.token_urlsafe(32)}"


def attached_probe(credential: str, find_pod: Callable[[str], Member | None]) -> tuple[str, str]:
    """Returns the pod's uid and the container's name. The spec has only a hash, which is no use to its readers."""
    digest = ephemeral.digest_of(credential)
    if pod := find_pod(credential.split(".")[1]):
        for each in pod.attachments:
            if each.credential_digest == digest:
                return pod.id, each.name
    raise Refused("no probe with this credential is attached to a Ray pod that the controller knows")


class Authenticator:
    def __init__(self, kube: Kube, ray_pods: Container[str]) -> None:
        self._kube = kube
        self._ray_pods = ray_pods
        self._genuine: TTLCache[bytes, Claims] = TTLCache(MAX_TOKENS, REVIEW_LIFETIME)
        self._once_reviewed: TTLCache[bytes, bool] = TTLCache(MAX_TOKENS, TOKEN_LIFETIME)
        self._suspects: TTLCache[tuple[str, str], bool] = TTLCache(MAX_TOKENS, PAUSE_AFTER_FORGERY)
        self._reviews = AsyncLimiter(REVIEWS_PER_SECOND, 1)
        self._semaphore = asyncio.Semaphore(PARALLEL_REVIEWS)
        self._keys: jwt.PyJWKSet | None = None
        self._keys_read_at = 0.0
        self.has_asked_for_keys = asyncio.Event()

    async def read_keys(self) -> None:
        try:
            self._keys = jwt.PyJWKSet.from_dict(await self._kube.token_keys())
            self._keys_read_at = time.monotonic()
        except (Forbidden, NotFound, jwt.PyJWTError) as error:
            self._keys = None
            log.info("The API server's keys cannot be had, so tokens get a TokenReview", extra={"error": str(error)})
        finally:
            self.has_asked_for_keys.set()

    async def pod_uid(self, token: str, sender: str) -> str:
        fingerprint = hashlib.sha256(token.encode(errors="replace")).digest()
        known = self._genuine.get(fingerprint)
        pod, expires = claims = known or claims_of(token)
        if expires <= time.time():
            raise Refused("the token has expired")
        if pod not in self._ray_pods:
            raise Refused("the token's pod is not a Ray pod that the controller knows")
        if not known:
            try:
                if not self._is_signed(token):
                    await self._review(token, pod, sender)
                    self._once_reviewed[fingerprint] = True
            except Refused:
                self._once_reviewed.pop(fingerprint, None)
                raise
            except (ApiError, TooManyReviews):
                # The last answer stands, or an outage of the API would silence healthy pods one by one.
                if fingerprint not in self._once_reviewed:
                    raise
            else:
                self._genuine[fingerprint] = claims
        return pod

    def _is_signed(self, token: str) -> bool:
        """False is no refusal: the key may be newer than those that are held, or a clock may be wrong."""
        if self._keys is None or time.monotonic() - self._keys_read_at >= TOKEN_LIFETIME or not token.isascii():
            return False
        try:
            key = self._keys[jwt.get_unverified_header(token)["kid"]]
            jwt.decode(token, key, [key.algorithm_name], audience=names.TOKEN_AUDIENCE)
        except (KeyError, jwt.PyJWTError):
            return False
        return True

    async def _review(self, token: str, pod: str, sender: str) -> None:
        # A sender is a suspect until cleared, so that a forger cannot spend everyone's reviews.
        if (sender, pod) in self._suspects or not self._reviews.has_capacity():
            raise TooManyReviews
        self._suspects[sender, pod] = True
        spec = {"token": token, "audiences": [names.TOKEN_AUDIENCE]}
        try:
            async with self._reviews, asyncio.timeout(QUEUE_TIMEOUT) as waiting, self._semaphore:
                waiting.reschedule(None)
                status = (await self._kube.create(resources.TOKEN_REVIEWS, None, {"spec": spec}))["status"]
        except TimeoutError:
            raise TooManyReviews from None
        if not status.get("authenticated") or status["user"].get("extra", {}).get(POD_UID) != [pod]:
            raise Refused("the API server does not accept the token")
        self._suspects.pop((sender, pod), None)
