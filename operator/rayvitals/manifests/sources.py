"""Reads what the user named: files, folders and standard input."""

import os
import sys
from collections.abc import Collection, Sequence
from typing import BinaryIO

from rayvitals.manifests import folders
from rayvitals.manifests.decoding import mentions_any
from rayvitals.manifests.errors import Unreadable
from rayvitals.manifests.limits import MAX_BYTES
from rayvitals.manifests.manifest import Manifest
from rayvitals.manifests.parsing import parse

_STDIN = "<stdin>"


def read(sources: Sequence[str], kinds: Collection[str]) -> list[Manifest]:
    """Every object of these kinds, in order. `-` is standard input."""
    manifests = []
    already_read: set[tuple[int, int]] = set()
    for source in dict.fromkeys(sources):
        try:
            manifests += _read_stdin(kinds) if source == "-" else _read_path(source, kinds, already_read)
        except OSError as error:
            file = _STDIN if source == "-" else error.filename or source
            raise Unreadable(file, (error.strerror or "cannot be read").lower()) from None
    return manifests


def _read_stdin(kinds: Collection[str]) -> list[Manifest]:
    if sys.stdin is None:
        raise Unreadable(_STDIN, "is closed; pipe manifests in, or name a file or folder")
    return parse(_STDIN, _content(_STDIN, sys.stdin.buffer), kinds)


def _read_path(source: str, kinds: Collection[str], already_read: set[tuple[int, int]]) -> list[Manifest]:
    manifests = []
    is_folder = os.path.isdir(source)
    for file in folders.candidates(source) if is_folder else [source]:
        identity = folders.identity(file)
        if identity in already_read:
            continue
        with open(file, "rb") as stream:
            data = _content(file, stream)
        # An unrelated file in a folder must not fail the run, however broken it is.
        if not is_folder or mentions_any(data, kinds):
            already_read.add(identity)
            manifests += parse(file, data, kinds)
    return manifests


def _content(file: str, stream: BinaryIO) -> bytes:
    if stream.isatty():
        raise Unreadable(file, "is a terminal; pipe manifests in, or name a file or folder")
    return stream.read(MAX_BYTES + 1)
