"""Looks for what a missing key was meant to be: the same but for doubled slashes or case.

pyarrow will not look up a key with a doubled slash, but it lists one.
"""

from __future__ import annotations

import posixpath
import re

from rayvitals_probe.checks.data.clients import Client

MAX_DEPTH = 8


def search(client: Client, path: str, *, may_list: bool) -> str | None:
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
