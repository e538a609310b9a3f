"""Plain JSON in and out, over the official client's transport and credentials.

Its typed API classes are not used: they take a second and 25 MiB to load, and drop fields that they do not know.
"""

import asyncio
import contextlib
import email.utils
import json
import time
import urllib.parse
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus

import aiohttp
import pydantic_core
from kubernetes.aio.client import ApiClient

from rayvitals.kube import credentials
from rayvitals.kube.resources import PODS, Resource
from rayvitals.model.base import Json

TIMEOUT = 20
PAGE_SIZE = 100


class ApiError(Exception):
    """The API server said no, or could not be reached."""


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    pass


class Forbidden(ApiError):
    pass


class Unreachable(ApiError):
    pass


_ERRORS: dict[int, type[ApiError]] = {
    HTTPStatus.NOT_FOUND: NotFound,
    HTTPStatus.CONFLICT: Conflict,
    HTTPStatus.FORBIDDEN: Forbidden,
    HTTPStatus.UNAUTHORIZED: Forbidden,
}


@contextlib.asynccontextmanager
async def connect(kubeconfig: str | None = None, context: str | None = None) -> AsyncIterator["Kube"]:
    api, namespace = await credentials.load(kubeconfig, context)

    async def log_in() -> None:
        with contextlib.suppress(credentials.NoCredentials):
            fresh, _ = await credentials.load(kubeconfig, context)
            async with fresh:
                api.configuration.api_key = fresh.configuration.api_key
                api.configuration.refresh_api_key_hook = fresh.configuration.refresh_api_key_hook

    async with api:
        yield Kube(api, namespace, log_in)


class Kube:
    def __init__(self, api: ApiClient, namespace: str, log_in: Callable[[], Awaitable[None]]) -> None:
        self._api = api
        self._log_in = log_in
        self.namespace = namespace  # the pod's, or the context's
        self.clock_behind = 0  # whole seconds by which the API server's clock was behind ours, at its last answer

    async def get(self, resource: Resource, namespace: str | None, name: str) -> Json:
        return await self._call("GET", resource.path(namespace, name))

    async def find(self, resource: Resource, namespace: str | None, name: str) -> Json | None:
        try:
            return await self.get(resource, namespace, name)
        except NotFound:
            return None

    async def each(
        self, resource: Resource, namespace: str | None = None, selector: str = "", name: str = "", fields: str = ""
    ) -> AsyncIterator[Json]:
        query = {
            "limit": str(PAGE_SIZE),
            "labelSelector": selector,
            "fieldSelector": f"metadata.name={name}" if name else fields,
        }
        page = await self._call("GET", resource.path(namespace), query)
        while token := page["metadata"].get("continue"):
            following = asyncio.create_task(self._call("GET", resource.path(namespace), query | {"continue": token}))
            try:
                await asyncio.sleep(0)  # so the API server prepares that page while the caller reads this one
                for item in page["items"]:
                    yield item
                page = await following
            finally:
                following.cancel()
        for item in page["items"]:
            yield item

    async def log(self, namespace: str, pod: str, container: str, lines: int, size: int) -> str:
        query = {"container": container, "tailLines": str(lines), "limitBytes": str(size)}
        payload, _ = await self._request("GET", f"{PODS.path(namespace, pod)}/log", None, query)
        return payload.decode(errors="replace")

    async def version(self) -> str:
        return str((await self._call("GET", "/version"))["gitVersion"])

    async def token_keys(self) -> Json:
        """The public keys of service accounts' tokens, as a JSON Web Key Set."""
        return await self._call("GET", "/openid/v1/jwks")

    async def serves(self, resource: Resource) -> bool:
        try:
            discovered = await self._call("GET", f"/apis/{resource.api_version}")
        except NotFound:
            return False
        return any(entry["name"] == resource.plural for entry in discovered["resources"])

    async def openapi_address(self, resource: Resource) -> str | None:
        """Where the resource's group is described, if it is yet. The address changes with the description."""
        listed = (await self._call("GET", "/openapi/v3")).get("paths", {}).get(f"apis/{resource.api_version}")
        return str(listed["serverRelativeURL"]) if listed else None

    async def openapi(self, address: str) -> Json:
        path, _, query = address.partition("?")
        return await self._call("GET", path, dict(urllib.parse.parse_qsl(query)))

    async def websocket(
        self, session: aiohttp.ClientSession, path: str, query: list[tuple[str, str]], protocol: str
    ) -> "aiohttp.ClientWebSocketResponse[bool]":
        """The library's own WebSocket client ignores the kubeconfig's proxy-url and tls-server-name."""
        _, url, headers, *_ = await self._api.param_serialize("GET", path, auth_settings=["BearerToken"])
        configuration = self._api.configuration
        return await session.ws_connect(
            url,
            params=query,
            headers=headers,
            protocols=[protocol],
            ssl=self._api.rest_client.ssl_context,
            server_hostname=configuration.tls_server_name,
            proxy=configuration.proxy,
            proxy_headers=configuration.proxy_headers,
        )

    async def create(self, resource: Resource, namespace: str | None, fields: Json) -> Json:
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **fields}
        return (await self._exchange("POST", resource.path(namespace), body, {}))[0]

    async def dry_run_create(self, resource: Resource, namespace: str, fields: Json) -> list[str]:
        """Nothing is stored. Returns the admission warnings."""
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **fields}
        return (await self._exchange("POST", resource.path(namespace), body, {"dryRun": "All"}))[1]

    async def delete(self, resource: Resource, namespace: str | None, name: str, resource_version: str = "") -> None:
        """With a `resource_version`, it raises Conflict if the object has changed since."""
        options = {"preconditions": {"resourceVersion": resource_version}} if resource_version else None
        with contextlib.suppress(NotFound):
            await self._exchange("DELETE", resource.path(namespace, name), options, {})

    async def apply(
        self,
        resource: Resource,
        fields: Json,
        *,
        manager: str,
        force: bool = True,
        subresource: str = "",
        dry_run: bool = False,
    ) -> Json:
        """Server-side apply. It also creates the object, and unlike a POST, RBAC can limit it to one name."""
        metadata = fields["metadata"]
        path = f"{resource.path(metadata['namespace'], metadata['name'])}/{subresource}".rstrip("/")
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **fields}
        query = {"fieldManager": manager, "force": str(force).lower(), "dryRun": "All" if dry_run else ""}
        return (await self._exchange("PATCH", path, body, query, "application/apply-patch+yaml"))[0]

    async def patch(self, resource: Resource, namespace: str | None, name: str, operations: list[Json]) -> Json:
        path = resource.path(namespace, name)
        return (await self._exchange("PATCH", path, operations, {}, "application/json-patch+json"))[0]

    async def add_ephemeral_container(self, pod: Json, container: Json, *, dry_run: bool = False) -> None:
        """With the pod's uid, so that one that has taken its name is left alone."""
        metadata = pod["metadata"]
        path = f"{PODS.path(metadata['namespace'], metadata['name'])}/ephemeralcontainers"
        body = {"metadata": {"uid": metadata["uid"]}, "spec": {"ephemeralContainers": [container]}}
        await self._exchange("PATCH", path, body, {"dryRun": "All" * dry_run}, "application/strategic-merge-patch+json")

    async def _call(self, method: str, path: str, query: dict[str, str] | None = None) -> Json:
        return (await self._exchange(method, path, None, query or {}))[0]

    async def _exchange(
        self, method: str, path: str, body: object, query: dict[str, str], content_type: str = "application/json"
    ) -> tuple[Json, list[str]]:
        payload, warnings = await self._request(method, path, body, query, content_type)
        try:
            return pydantic_core.from_json(payload), warnings  # quicker than json, and shares equal strings
        except ValueError:
            raise Unreachable(f"{method} {path}: what answered is no Kubernetes API server") from None

    async def _request(
        self, method: str, path: str, body: object, query: dict[str, str], content_type: str = "application/json"
    ) -> tuple[bytes, list[str]]:
        request = await self._api.param_serialize(
            method,
            path,
            query_params=[(name, value) for name, value in query.items() if value],
            header_params={"Accept": "application/json, application/jwk-set+json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = await self._api.call_api(*request, _request_timeout=aiohttp.ClientTimeout(total=TIMEOUT))
            payload = await response.read()
        except (aiohttp.ClientError, OSError, asyncio.TimeoutError) as error:
            raise Unreachable(f"{method} {path}: {str(error) or type(error).__name__}") from error
        if date := email.utils.parsedate_tz(response.response.headers.get("Date", "")):
            self.clock_behind = int(time.time() - email.utils.mktime_tz(date))
        if response.status == HTTPStatus.UNAUTHORIZED:  # the token may have been replaced: the next try has the new one
            await self._log_in()
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise refusal(response.status, payload, f"{method} {path}: {response.status} ")
        return payload, response.response.headers.getall("Warning", [])


def refusal(status: int, payload: bytes, prefix: str = "") -> ApiError:
    return _ERRORS.get(status, ApiError)(prefix + _message(payload))


def _message(payload: bytes) -> str:
    try:
        return str(json.loads(payload)["message"])
    except (ValueError, KeyError, TypeError):
        return payload[:200].decode(errors="replace")
