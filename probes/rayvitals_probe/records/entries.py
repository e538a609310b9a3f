"""Splits a log into entries, in the formats of Ray's Python, its C++, Serve, and their JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from time import mktime
from typing import Any, NamedTuple

_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_START = rf'(?:\{{"|(?:[A-Z]{{4,8}} |\[)?{_TIME},)'
_BOUNDARY = re.compile(rf"\n(?={_START})")
_UP_TO_LAST_START = re.compile(rf"(?s).*\n(?={_START})".encode())
_DATED_LINE = re.compile(rf"(?m)^\[?((?=\d{{4}}-(?:0[1-9]|1[0-2])){_TIME}),")
_HEADERS = (
    re.compile(rf"(?P<time>{_TIME}),\d+\t(?P<level>[A-Z])[A-Z]* \S+ -- "),
    re.compile(rf"\[(?P<time>{_TIME}),\d+ (?P<level>[A-Z]) \d+ \d+\] (?:\(\S+\) )?\S+: "),
    re.compile(rf"(?P<level>[A-Z])[A-Z]* (?P<time>{_TIME}),\d+ controller \d+ (?:\S+ )?--? "),
)


class Entry(NamedTuple):
    level: str  # its first letter: I, W, E, and C or F
    text: str  # with any traceback
    ago: float  # seconds
    label: str = ""  # of an event
    fields: Mapping[str, Any] = {}  # an event's custom_fields


def last_start(data: bytes) -> int:
    match = _UP_TO_LAST_START.match(data)
    return match.end() if match else 0


def recent(text: str) -> str:
    """Of a plain log, what follows the first line that was dated at most 3 minutes before the last such line."""
    dated = [(_seconds(match[1]), match.start()) for match in _DATED_LINE.finditer(text)]
    return next((text[start:] for time, start in dated if dated[-1][0] - time <= 180), text)


def split(text: str, ago: float) -> list[Entry]:
    """`ago` is when the last entry was written. The others are dated from it, since the log's time zone is unknown."""
    dated = [each for each in map(_parse, _BOUNDARY.split(text)) if each]
    return [entry._replace(ago=ago + max(0.0, dated[-1][0] - time)) for time, entry in dated]


def _parse(text: str) -> tuple[float, Entry] | None:
    try:
        if text.startswith("{"):
            return _from_json(json.loads(text.partition("\n")[0]))
        match = next(filter(None, (header.match(text) for header in _HEADERS)), None)
        return (_seconds(match["time"]), Entry(match["level"], text[match.end() :].rstrip(), 0)) if match else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _from_json(fields: Mapping[str, Any]) -> tuple[float, Entry]:
    if "severity" not in fields:
        text = f"{fields['message']}\n{fields.get('exc_text', '')}".rstrip()
        return _seconds(fields["asctime"]), Entry(fields["levelname"][0], text, 0)
    is_cpp = not isinstance(fields["timestamp"], str)  # which escapes a new line twice
    text = fields["message"].replace("\\n", "\n") if is_cpp else str(fields["message"])
    entry = Entry(fields["severity"][0], text, 0, str(fields["label"]), dict(fields["custom_fields"]))
    return float(fields["timestamp"]), entry


def _seconds(time: str) -> float:
    year, month, day, hour, minute, second = map(int, re.split(r"\D", time[:19]))
    return mktime((year, month, day, hour, minute, second, 0, 0, 0))  # with no summer time, so differences hold
