"""A digest of the judged annotations, appended to SpecValid's message, since editing one leaves `generation` as is."""

import hashlib
import json
import re
from collections.abc import Mapping

_STAMP = re.compile(r" \[annotations ([0-9a-f]{6})/([0-9a-f]{6})\]$")
NONE = "000000"


def digest(annotations: Mapping[str, str]) -> str:
    return (
        hashlib.sha256(json.dumps(dict(annotations), sort_keys=True).encode()).hexdigest()[:6] if annotations else NONE
    )


def render(own: Mapping[str, str], owners: Mapping[str, str]) -> str:
    return f" [annotations {digest(own)}/{digest(owners)}]" if own or owners else ""


def split(message: str) -> tuple[str, str, str]:
    """Returns the message without its stamp, the digest of the cluster's annotations, and that of its owner's."""
    match = _STAMP.search(message)
    return (message[: match.start()], match[1], match[2]) if match else (message, NONE, NONE)
