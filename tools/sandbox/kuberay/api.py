"""Just enough of a Kubernetes client for the stand-in: JSON over one connection."""

import http.client
import json

from sandbox.reading import connect


class Refused(Exception):
    """The API server answered with an error."""


class Api:
    def __init__(self, kubeconfig):
        self._connection, self._headers = connect(kubeconfig)

    def list(self, api_version, kind, selector=""):
        """The objects of every namespace."""
        found = self._call("GET", f"{_root(api_version)}/{kind.lower()}s?labelSelector={selector}")
        return [{"apiVersion": api_version, "kind": kind, **item} for item in found["items"]]

    def create(self, resource):
        return self._call("POST", _collection(resource), resource)

    def delete(self, resource):
        self._call("DELETE", _path(resource))

    def update_status(self, resource):
        self._call("PUT", f"{_path(resource)}/status", resource)

    def _call(self, method, path, body=None):
        try:
            self._connection.request(method, path, body and json.dumps(body), self._headers)
            response = self._connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException):
            self._connection.close()  # the next call connects again
            raise
        if response.status >= 400:
            raise Refused(json.loads(answer)["message"])
        return json.loads(answer)


def _root(api_version):
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def _collection(resource):
    namespace = resource["metadata"]["namespace"]
    return f"{_root(resource['apiVersion'])}/namespaces/{namespace}/{resource['kind'].lower()}s"


def _path(resource):
    return f"{_collection(resource)}/{resource['metadata']['name']}"
