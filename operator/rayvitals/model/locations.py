"""The items of `data-paths` and `shared-paths`. An object's key is kept as it was written."""

import hashlib
import re
from typing import NamedTuple
from urllib.parse import unquote

from rayvitals.model import addresses, lists

_URI = re.compile(r"(?P<scheme>s3|gs)://(?:anonymous@)?[A-Za-z0-9][\w.-]{0,254}(?:/[^?]*)?(?:\?(?P<query>.*))?", re.A)
_ENDPOINT = r"(?:https?://)?(?P<host>[A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(?::[0-9]{1,5})?/?"
# Any other option may be a signature, or let the client make buckets.
_OPTIONS = {
    "s3": {"endpoint_override": _ENDPOINT, "scheme": "https?", "region": "[A-Za-z0-9-]{1,40}"},
    "gs": {"endpoint_override": _ENDPOINT, "scheme": "https?"},
}


class Location(NamedTuple):
    written: str
    shared: bool

    @property
    def id(self) -> str:
        """A digest that reports use in place of the location, so that they never repeat a URI's options."""
        return hashlib.sha256(f"{self.shared} {self.written}".encode(errors="replace")).hexdigest()[:16]

    @property
    def shown(self) -> str:
        if not is_object_uri(self.written):
            return self.written
        return self.written.partition("?")[0].replace("://anonymous@", "://", 1)


def declared(data_paths: tuple[str, ...], shared_paths: tuple[str, ...]) -> list[Location]:
    return [*(Location(each, False) for each in data_paths), *(Location(each, True) for each in shared_paths)]


def is_object_uri(location: str) -> bool:
    return location.startswith(("s3://", "gs://"))


def parse(value: str) -> tuple[str, ...]:
    listed = lists.split_list(value)
    if len(listed) > lists.MAX_PATHS:
        raise ValueError(f"{len(listed)} items are more than the {lists.MAX_PATHS} allowed")
    for number, item in enumerate(listed, start=1):
        # The error gives the item's number and not its text, which may be part of a URI with a secret in it.
        if not item.startswith("/") and (problem := _problem_of_uri(item)):
            raise ValueError(f"item {number} {problem}")
    return tuple(dict.fromkeys(item if is_object_uri(item) else lists.paths(item)[0] for item in listed))


def _problem_of_uri(item: str) -> str | None:
    if not is_object_uri(item):
        return "is not an absolute path, s3://BUCKET/KEY or gs://BUCKET/KEY"
    if len(item) > lists.MAX_PATH_LENGTH or not item.isprintable():
        return f"is longer than {lists.MAX_PATH_LENGTH} characters, or has a control character"
    uri = _URI.fullmatch(item)
    if uri is None:
        return "has credentials, which belong in the Ray container" if "@" in item else "has no valid bucket name"
    allowed = _OPTIONS[uri["scheme"]]
    for option in filter(None, (uri["query"] or "").split("&")):
        name, _, value = option.partition("=")
        if name not in allowed:
            return f"has an option other than {', '.join(allowed)}"
        match = re.fullmatch(allowed[name], unquote(value))
        if match is None:
            return f"has a bad {name}"
        if addresses.is_link_local(match.groupdict().get("host", "")):
            return "has a link-local or metadata address as its endpoint"
    return None
