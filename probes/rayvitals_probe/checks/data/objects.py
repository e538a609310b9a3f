"""The child that looks at s3:// and gs:// locations. It reads its jobs as JSON, and answers a line at a time."""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
import re
import socket
import sys
from collections.abc import Iterator
from urllib.parse import urlsplit

from rayvitals_probe.checks.data import clients, markers
from rayvitals_probe.checks.data.clients import Client, Item, Uri
from rayvitals_probe.checks.data.identity import Identity
from rayvitals_probe.checks.data.jobs import Job, ViewSpec
from rayvitals_probe.container.mounts import is_within
from rayvitals_probe.container.rootfs import Root
from rayvitals_probe.settings import Json
from rayvitals_probe.sockets import FORBIDDEN

ENDPOINT_VARIABLES = {
    "s3": ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"),
    "gs": ("CLOUD_STORAGE_EMULATOR_ENDPOINT", "STORAGE_EMULATOR_HOST"),
}
# Matched against an error's type and text, in order: the clients have few types of error, and no codes.
ERROR_PATTERNS = (
    ("out-of-memory", r"^\w*MemoryError"),
    ("invalid-key", r"Empty path component"),
    ("no-token", r"Could not create a OAuth2 access token|^(No|Partial|Default)CredentialsError|^RefreshError"),
    ("denied", r"^PermissionError|ACCESS_DENIED|PERMISSION_DENIED|UNAUTHENTICATED|Forbidden|Invalid Credentials"),
    ("denied", r"INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|ExpiredToken|InvalidToken|HTTP status 40[13]"),
    ("no-bucket", r"NO_SUCH_BUCKET|[Bb]ucket '[^']*' not found|bucket does not exist"),
    ("missing", r"^FileNotFoundError|Status\(NOT_FOUND"),
    ("unreachable", r"NETWORK_CONNECTION|curlCode|CURL error|UNAVAILABLE|DEADLINE_EXCEEDED|REQUEST_TIMEOUT"),
    ("unreachable", r"^\w*(Connect|Timeout)\w*:"),
)
MAX_DEPTH = 8


class Prefix:
    def __init__(self, client: Client, path: str) -> None:
        self._client = client
        self._path = path

    def _entry(self, item: Item) -> markers.Entry:
        is_empty_file = item.is_file and item.size == 0 and item.modified is not None
        return markers.Entry(item.path[len(self._path) + 1 :], is_empty_file, item.modified or 0.0)

    def write(self, name: str) -> None:
        self._client.write_empty(f"{self._path}/{name}")

    def find(self, name: str) -> markers.Entry | None:
        item = self._client.stat(f"{self._path}/{name}")
        return item and self._entry(item)

    def delete(self, name: str) -> None:
        self._client.delete(f"{self._path}/{name}")

    def candidates(self) -> Iterator[markers.Entry]:
        return map(self._entry, self._client.below(self._path))


def leads_to_link_local(uri: Uri) -> bool:
    endpoints = [uri.options.get("endpoint_override"), *map(os.environ.get, ENDPOINT_VARIABLES[uri.scheme])]
    for endpoint in filter(None, endpoints):
        with contextlib.suppress(OSError, ValueError):  # the client will say what is wrong with it
            host = urlsplit(endpoint if "://" in endpoint else f"//{endpoint}").hostname
            if any(str(answer[4][0]).startswith(FORBIDDEN) for answer in socket.getaddrinfo(host, None)):
                return True
    return False


def _read(client: Client, uri: Uri) -> str:
    item = client.stat(uri.path)
    if item is None:
        # A role that is confined to a prefix may not ask about the bucket.
        with contextlib.suppress(OSError):
            return "missing" if uri.key and client.stat(uri.bucket) else "no-bucket"
        return "missing"
    if item.is_file and item.size:
        client.read_a_byte(uri.path)
    return "ok"


def _similar_key(client: Client, path: str, *, may_list: bool) -> str | None:
    """Looks for a key that differs only in case or doubled slashes. pyarrow lists the latter, but cannot stat it."""
    wanted = re.sub("/+", "/", path)
    if wanted != path and client.stat(wanted):
        return wanted
    if not may_list:
        return None
    if client.lists_folders:
        return _folder_by_folder(client, wanted)
    folders = dict.fromkeys((posixpath.dirname(wanted), wanted.partition("/")[0]))
    return next(filter(None, (_anywhere_below(client, folder, wanted) for folder in folders)), None)


def _folder_by_folder(client: Client, wanted: str) -> str | None:
    folder, *parts = wanted.split("/")
    for part in parts[:MAX_DEPTH]:
        names = {item.path[len(folder) :].strip("/") for item in client.below(folder)}
        if "" in names and (found := _anywhere_below(client, folder, wanted)):  # between two slashes
            return found
        alike = sorted((name for name in names if name.lower() == part.lower()), key=lambda name: (name != part, name))
        if not alike:
            return None
        folder += f"/{alike[0]}"
    return folder if folder != wanted and len(parts) <= MAX_DEPTH else None


def _anywhere_below(client: Client, folder: str, wanted: str) -> str | None:
    alike = re.compile(re.escape(wanted).replace("/", "/+") + "(?=/|$)", re.IGNORECASE)
    matches = (alike.match(item.path) for item in client.below(folder, recursive=True))
    found = min((match[0] for match in matches if match), default=None)
    if found and "//" not in found and not client.stat(found):
        return found.replace("/", "//", 1)  # listing GCS, pyarrow drops the slash that a key starts with
    return found


def _explain(error: Exception, uri: Uri, identity: Identity, view_spec: ViewSpec) -> str:
    text = f"{type(error).__name__}: {error}"
    outcome = next((outcome for outcome, pattern in ERROR_PATTERNS if re.search(pattern, text)), "failed")
    if outcome not in ("denied", "no-token"):
        return outcome
    if uri.anonymous:
        return "denied"
    files = identity.files(uri.scheme).values()
    if view_spec.image_view and any(is_within(path, *view_spec.hidden) for path in files):
        return "credentials-not-visible"
    if not identity.has_credentials(uri.scheme):
        return "no-credentials"
    return "unreachable" if "CURL error" in text else "denied"


def examine(job: Job, identity: Identity, view_spec: ViewSpec) -> Iterator[Json]:
    """Yields ever fuller answers, so that the outcome is already out if the slow search for a similar key times out."""
    uri = Uri.parse(job.location)
    library = clients.load(uri.scheme)
    if library is None or leads_to_link_local(uri):
        yield {"outcome": "link-local" if library else "no-client"}
        return
    client = None
    try:
        client = library(uri)
        if job.action != "read":
            yield from markers.share(Prefix(client, uri.path), job)
            return
        outcome = _read(client, uri)
    except Exception as error:
        outcome = _explain(error, uri, identity, view_spec)
    yield {"outcome": outcome}
    if client and job.action == "read" and outcome in ("missing", "invalid-key"):
        with contextlib.suppress(Exception):
            if near := _similar_key(client, uri.path, may_list=job.may_list):
                yield {"outcome": outcome, "near": f"{uri.scheme}://{near}"}


def main() -> None:
    # The libraries may print, and standard error leads nowhere.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    request = json.load(sys.stdin)
    view_spec, jobs = ViewSpec(*request["view_spec"]), [Job(*job) for job in request["jobs"]]
    identity = Identity(request["variables"], Root(view_spec.root))
    os.environ.update(identity.environment())
    for job in jobs:
        clients.load(Uri.parse(job.location).scheme)
        print(json.dumps("begun"), file=answers)
        for answer in examine(job, identity, view_spec):
            print(json.dumps(answer), file=answers)
        print(json.dumps("done"), file=answers)
    os._exit(0)  # the clients' threads can hang or crash an orderly exit
