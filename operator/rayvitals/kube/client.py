"""Plain JSON in and out, over the official client's transport and credentials.

Its typed API classes are not used: they take a second and 25 MiB to load, and drop fields that they do not know.
"""

import contextlib
import json
import os
from collections.abc import AsyncIterator
from http import HTTPStatus

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration

from rayvitals.kube.resources import Resource
from rayvitals.model.base import Json

TIMEOUT = 20
PAGE_SIZE = 200


class NoCredentials(Exception):
    pass


class ApiError(Exception):
    """The API server said no, or could not be reached."""


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    pass


_ERRORS: dict[int, type[ApiError]] = {HTTPStatus.NOT_FOUND: NotFound, HTTPStatus.CONFLICT: Conflict}


def is_in_cluster() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ


@contextlib.asynccontextmanager
async def connect() -> AsyncIterator["Kube"]:
    configuration = Configuration()
    try:
        if is_in_cluster():
            config.load_incluster_config(configuration)
        else:
            await config.load_kube_config(os.environ.get("KUBECONFIG"), client_configuration=configuration)
    except (config.ConfigException, OSError) as error:
        raise NoCredentials(f"no usable Kubernetes credentials, in the pod or in a kubeconfig: {error}") from error
    async with ApiClient(configuration) as api:
        yield Kube(api)


class Kube:
    def __init__(self, api: ApiClient) -> None:
        self._api = api

    async def get(self, resource: Resource, namespace: str | None, name: str) -> Json:
        return await self._call("GET", resource.path(namespace, name))

    async def find(self, resource: Resource, namespace: str | None, name: str) -> Json | None:
        try:
            return await self.get(resource, namespace, name)
        except NotFound:
            return None

    async def each(self, resource: Resource, namespace: str | None = None, selector: str = "") -> AsyncIterator[Json]:
        query = {"limit": str(PAGE_SIZE), "labelSelector": selector}
        while True:
            page = await self._call("GET", resource.path(namespace), query=query)
            for item in page["items"]:
                yield item
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    async def serves(self, resource: Resource) -> bool:
        try:
            discovered = await self._call("GET", f"/apis/{resource.api_version}")
        except NotFound:
            return False
        return any(entry["name"] == resource.plural for entry in discovered["resources"])

    async def create(self, resource: Resource, namespace: str | None, fields: Json) -> Json:
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **fields}
        return await self._call("POST", resource.path(namespace), body)

    async def apply(
        self, resource: Resource, fields: Json, *, manager: str, force: bool = True, subresource: str = ""
    ) -> Json:
        """Server-side apply. It creates too, and unlike a POST, RBAC can limit it to one name."""
        metadata = fields["metadata"]
        path = f"{resource.path(metadata['namespace'], metadata['name'])}/{subresource}".rstrip("/")
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **fields}
        query = {"fieldManager": manager, "force": str(force).lower()}
        return await self._call("PATCH", path, body, query, "application/apply-patch+yaml")

    async def patch(self, resource: Resource, namespace: str | None, name: str, operations: list[Json]) -> Json:
        return await self._call("PATCH", resource.path(namespace, name), operations, {}, "application/json-patch+json")

    async def _call(
        self,
        method: str,
        path: str,
        body: Json | list[Json] | None = None,
        query: dict[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Json:
        request = await self._api.param_serialize(
            method,
            path,
            query_params=[(name, value) for name, value in (query or {}).items() if value],
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = await self._api.call_api(*request, _request_timeout=aiohttp.ClientTimeout(total=TIMEOUT))
            payload = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(f"{method} {path}: {str(error) or type(error).__name__}") from error
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise _ERRORS.get(response.status, ApiError)(f"{method} {path}: {response.status} {_complaint(payload)}")
        result: Json = json.loads(payload)
        return result


def _complaint(payload: bytes) -> str:
    try:
        return str(json.loads(payload)["message"])
    except (ValueError, KeyError, TypeError):
        return payload[:200].decode(errors="replace")
