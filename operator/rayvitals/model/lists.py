"""Parses annotations that hold lists. A bad item raises ValueError, with a message for the user."""

import posixpath
import re

from rayvitals.model import text
from rayvitals.model.paths import is_within

MAX_ITEMS = 200
MAX_PATHS = 8
MAX_PATH_LENGTH = 512
FORBIDDEN_PATHS = ("/proc", "/sys", "/rayvitals", "/run/secrets", "/var/run/secrets")


def split_list(value: str) -> list[str]:
    """Splits on commas and new lines. An item that starts with a comparison continues the one before."""
    found: list[str] = []
    for item in filter(None, map(str.strip, re.split(r"[,\r\n]", value))):
        if found and item.startswith(("<", ">", "==", "!=", "~=")):
            found[-1] += f",{item}"
        else:
            found.append(item)
    return found


def quoted(value: str) -> str:
    # What follows a scheme, is a query, or comes before an @, may be a password or a signature.
    without_url = re.sub(r"://.*", "://...", value, flags=re.DOTALL)
    without_user = re.sub(r"^.*@", "...@", without_url, flags=re.DOTALL)
    before, _, query = without_user.partition("?")
    return '"' + text.one_line(f"{before}?..." if "=" in query else without_user, 80) + '"'


def items(value: str, pattern: str, expected: str, most: int = MAX_ITEMS) -> tuple[str, ...]:
    listed = split_list(value)
    if len(listed) > most:
        raise ValueError(f"{len(listed)} items are more than the {most} allowed")
    for item in listed:
        if not re.fullmatch(pattern, item):
            raise ValueError(f"{quoted(item)} is not {expected}")
    return tuple(dict.fromkeys(listed))


def paths(value: str) -> tuple[str, ...]:
    written = items(value, rf"/[^\x00-\x1f]{{0,{MAX_PATH_LENGTH - 1}}}", "an absolute path", MAX_PATHS)
    normal = tuple(posixpath.normpath("/" + path.lstrip("/")) for path in written)
    for path in normal:
        if any(is_within(path, forbidden) for forbidden in FORBIDDEN_PATHS):
            raise ValueError(f"{quoted(path)} is in a system or secret mount")
    return normal
