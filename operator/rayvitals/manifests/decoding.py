import json
import re
from collections.abc import Collection

from rayvitals.manifests.errors import Refused

_BINARY = "binary data, not YAML or JSON"
# Concatenated files each bring their own.
_BOM_AT_LINE_START = re.compile("^\ufeff+", re.MULTILINE)


def decode(data: bytes) -> str:
    """Text with \\n for line ends, from UTF-8, UTF-16 or UTF-32."""
    try:
        text = data.decode(json.detect_encoding(data))  # YAML tells encodings apart by the same rule
    except UnicodeDecodeError as error:
        if error.encoding == "utf-8" and b"\0" in data:
            raise Refused(_BINARY) from None
        before = _unix_lines(error.object[: error.start].decode(error.encoding, errors="replace"))
        raise Refused(f"not valid {error.encoding.upper()}; save the file as UTF-8", before.count("\n") + 1) from None
    if "\0" in text:
        raise Refused(_BINARY)
    text = _unix_lines(text)
    return _BOM_AT_LINE_START.sub("", text) if "\ufeff" in text else text


def mentions_any(data: bytes, ascii_words: Collection[str]) -> bool:
    """Works on data that does not decode: without its zero bytes, ASCII is the same in every encoding."""
    narrow = data.replace(b"\0", b"")
    return any(word.encode() in narrow for word in ascii_words)


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
