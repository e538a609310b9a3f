"""Looks for what a missing key was meant to be: the same but for doubled slashes or case."""

from __future__ import annotations

import re

from rayvitals_probe.data.clients import Client

MAX_DEPTH = 8


def _collapsed(path: str) -> str:
    return re.sub("/+", "/", path)


def search(client: Client, path: str, *, may_list: bool) -> str | None:
    wanted = _collapsed(path)
    if wanted != path and client.stat(wanted):
        return wanted
    return _by_listing(client, wanted) if may_list else None


def _by_listing(client: Client, wanted: str) -> str | None:
    """pyarrow will not look up a key with a doubled slash, but it lists one."""
    folder, *parts = wanted.split("/")
    for part in parts[:MAX_DEPTH]:
        items = client.below(folder)
        # A folder with no name. Some clients also list the folder's own placeholder so, which makes it only a lead.
        if any(not item.is_file and item.path.rstrip("/") == folder for item in items):
            for item in client.below(folder, recursive=True):
                if match := re.match(re.escape(wanted).replace("/", "/+") + "(?=/|$)", item.path, re.IGNORECASE):
                    return match[0]
        names = {item.path[len(folder) :].strip("/") for item in items}
        alike = sorted((name for name in names if name.lower() == part.lower()), key=lambda name: (name != part, name))
        if not alike:
            return None
        folder += f"/{alike[0]}"
    return folder if folder != wanted and len(parts) <= MAX_DEPTH else None
