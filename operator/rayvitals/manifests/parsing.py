"""From the bytes of one file to its manifests, without I/O."""

import re
from collections.abc import Collection, Iterable

from rayvitals.manifests import json_reader, yaml_reader
from rayvitals.manifests.decoding import decode
from rayvitals.manifests.errors import Malformed, Refused, Unreadable
from rayvitals.manifests.limits import MAX_BYTES
from rayvitals.manifests.manifest import Manifest, manifests_in
from rayvitals.manifests.node import Node

_TEMPLATE = "this looks like an unrendered template; for a Helm chart, run: helm template CHART | rayvitals lint -"
_MEANT_AS_JSON = re.compile(r'[\s\[]*+(?:\{\s*+["/]|/[/*])')  # a quoted key or a JavaScript comment comes first


def parse(file: str, data: bytes, kinds: Collection[str]) -> list[Manifest]:
    if len(data) > MAX_BYTES:
        raise Unreadable(file, f"too large: more than {MAX_BYTES >> 20} MiB; split it into several files")
    try:
        manifests = _json_or_yaml(file, decode(data), kinds)
    except Refused as refusal:
        raise Unreadable(file, refusal.cause, refusal.line) from None
    for manifest in manifests:
        # A template that quotes all its actions is valid YAML. Other fields may hold braces, but a name cannot.
        metadata = manifest.resource.get("metadata")
        if isinstance(metadata, dict) and "{{" in str(metadata.get("name")):
            raise Unreadable(file, _TEMPLATE, manifest.line_of(("metadata", "name")))
    return manifests


def _json_or_yaml(file: str, text: str, kinds: Collection[str]) -> list[Manifest]:
    json_error = None
    if json_reader.looks_like_json(text):
        try:
            return _wanted(file, json_reader.documents(text), kinds)
        except Malformed as error:
            json_error = error.with_traceback(None)  # its frames hold all that was read
    try:
        return _wanted(file, yaml_reader.documents(text), kinds)
    except Malformed as error:
        if json_error and _MEANT_AS_JSON.match(text) and "\n---" not in text:
            raise json_error from None
        if error.line and _has_template_action(text, error.line):
            raise Refused(_TEMPLATE, error.line) from None
        raise


def _wanted(file: str, documents: Iterable[Node], kinds: Collection[str]) -> list[Manifest]:
    return [manifest for document in documents for manifest in manifests_in(file, document, kinds)]


def _has_template_action(text: str, line: int) -> bool:
    """Only on the line that failed: rendered manifests hold templates too, for alerts and dashboards."""
    return any("{{" in content for content in text.split("\n", line)[line - 1 : line])
