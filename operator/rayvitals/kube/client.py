"""Plain JSON in and out, over the official client's transport and credentials.

Its typed API classes are not used: they take a second and 25 MiB to load, and drop fields that they do not know.
"""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator
from http import HTTPStatus
from pathlib import Path

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration

from rayvitals.kube.resources import Resource
from rayvitals.model.base import Json

TIMEOUT = 20
PAGE_SIZE = 200
POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class NoCredentials(Exception):
    pass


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


def is_in_cluster() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ


@contextlib.asynccontextmanager
async def connect(kubeconfig: str | None = None, context: str | None = None) -> AsyncIterator["Kube"]:
    configuration = Configuration()
    try:
        if is_in_cluster() and not (kubeconfig or context):
            config.load_incluster_config(configuration)
            namespace = await asyncio.to_thread(POD_NAMESPACE.read_text)
        else:
            path = kubeconfig or os.environ.get("KUBECONFIG") or None
            loader = await config.load_kube_config(path, context, configuration, persist_config=False)
            namespace = loader.current_context["context"].get("namespace") or "default"
    except Exception as error:  # a kubeconfig of the wrong shape raises all sorts
        # A YAML error would quote the file, which holds keys.
        why = error if isinstance(error, config.ConfigException | OSError) else "it is malformed"
        raise NoCredentials(f"no usable Kubernetes credentials, in the pod or in a kubeconfig: {why}") from error
    async with ApiClient(configuration) as api:
        yield Kube(api, namespace)


class Kube:
    def __init__(self, api: ApiClient, namespace: str) -> None:
        self._api = api
        self.namespace = namespace  # the pod's, or the context's

    async def get(self, resource: Resource, namespace: str | None, name: str) -> Json:
        return await self._call("GET", resource.path(namespace, name))

    async def find(self, resource: Resource, namespace: str | None, name: str) -> Json | None:
        try:
            return await self.get(resource, namespace, name)
        except NotFound:
            return None

    async def each(
        self, resource: Resource, namespace: str | None = None, selector: str = "", name: str = ""
    ) -> AsyncIterator[Json]:
        query = {"limit": str(PAGE_SIZE), "labelSelector": selector, "fieldSelector": name and f"metadata.name={name}"}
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
        return (await self._exchange("POST", resource.path(namespace), body, {}))[0]

    async def rehearse_create(self, resource: Resource, namespace: str, fields: Json) -> list[str]:
        """Nothing is stored. Returns the admission warnings."""
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **fields}
        return (await self._exchange("POST", resource.path(namespace), body, {"dryRun": "All"}))[1]

    async def delete(self, resource: Resource, namespace: str | None, name: str) -> None:
        with contextlib.suppress(NotFound):
            await self._call("DELETE", resource.path(namespace, name))

    async def apply(
        self, resource: Resource, fields: Json, *, manager: str, force: bool = True, subresource: str = ""
    ) -> Json:
        """Server-side apply. It creates too, and unlike a POST, RBAC can limit it to one name."""
        metadata = fields["metadata"]
        path = f"{resource.path(metadata['namespace'], metadata['name'])}/{subresource}".rstrip("/")
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **fields}
        query = {"fieldManager": manager, "force": str(force).lower()}
        return (await self._exchange("PATCH", path, body, query, "application/apply-patch+yaml"))[0]

    async def patch(self, resource: Resource, namespace: str | None, name: str, operations: list[Json]) -> Json:
        path = resource.path(namespace, name)
        return (await self._exchange("PATCH", path, operations, {}, "application/json-patch+json"))[0]

    async def _call(self, method: str, path: str, query: dict[str, str] | None = None) -> Json:
        return (await self._exchange(method, path, None, query or {}))[0]

    async def _exchange(
        self, method: str, path: str, body: object, query: dict[str, str], content_type: str = "application/json"
    ) -> tuple[Json, list[str]]:
        request = await self._api.param_serialize(
            method,
            path,
            query_params=[(name, value) for name, value in query.items() if value],
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = await self._api.call_api(*request, _request_timeout=aiohttp.ClientTimeout(total=TIMEOUT))
            payload = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"{method} {path}: {str(error) or type(error).__name__}") from error
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise _ERRORS.get(response.status, ApiError)(f"{method} {path}: {response.status} {_complaint(payload)}")
        try:
            return json.loads(payload), response.response.headers.getall("Warning", [])
        except ValueError:
            raise Unreachable(f"{method} {path}: what answered is no Kubernetes API server") from None


def _complaint(payload: bytes) -> str:
    try:
        return str(json.loads(payload)["message"])
    except (ValueError, KeyError, TypeError):
        return payload[:200].decode(errors="replace")
