"""A common interface to the image's pyarrow or fsspec. Paths are BUCKET/KEY, and are passed on unchanged."""

from __future__ import annotations

import importlib
import re
from datetime import datetime
from typing import Any, NamedTuple, Protocol
from urllib.parse import parse_qsl, unquote, urlencode

GCS_RETRY_SECONDS = "5"  # the default is 15 minutes


class Uri(NamedTuple):
    scheme: str
    anonymous: bool
    bucket: str
    key: str
    options: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Uri:
        """Parses as pyarrow does: escapes are decoded and trailing slashes are dropped, but doubled ones are kept."""
        scheme, _, rest = text.partition("://")
        rest, _, query = rest.partition("?")
        authority, _, key = rest.partition("/")
        user, _, bucket = authority.rpartition("@")
        return cls(scheme, bool(user), bucket, unquote(key).rstrip("/"), dict(parse_qsl(query)))

    @property
    def path(self) -> str:
        return f"{self.bucket}/{self.key}" if self.key else self.bucket


class Item(NamedTuple):
    path: str
    is_file: bool
    size: int | None
    modified: float | None


class Client(Protocol):
    lists_folders: bool  # whether a listing shows prefixes that have no placeholder object

    def stat(self, path: str) -> Item | None: ...

    def read_a_byte(self, path: str) -> None: ...

    def write_empty(self, path: str) -> None: ...

    def delete(self, path: str) -> None: ...

    def below(self, path: str, *, recursive: bool = False) -> list[Item]: ...


class Arrow:
    def __init__(self, uri: Uri) -> None:
        self.lists_folders = uri.scheme == "s3"
        self._module = importlib.import_module("pyarrow.fs")
        options = {**uri.options, **({"retry_limit_seconds": GCS_RETRY_SECONDS} if uri.scheme == "gs" else {})}
        user = "anonymous@" if uri.anonymous else ""
        self._store, _ = self._module.FileSystem.from_uri(f"{uri.scheme}://{user}{uri.bucket}?{urlencode(options)}")

    def _item(self, info: Any) -> Item:
        return Item(info.path, info.is_file, info.size, info.mtime_ns and info.mtime_ns / 1e9)

    def stat(self, path: str) -> Item | None:
        info = self._store.get_file_info(path)
        return None if info.type == self._module.FileType.NotFound else self._item(info)

    def read_a_byte(self, path: str) -> None:
        with self._store.open_input_file(path) as file:
            file.read(1)

    def write_empty(self, path: str) -> None:
        self._store.open_output_stream(path, compression=None).close()

    def delete(self, path: str) -> None:
        self._store.delete_file(path)

    def below(self, path: str, *, recursive: bool = False) -> list[Item]:
        selector = self._module.FileSelector(path, allow_not_found=True, recursive=recursive)
        return [self._item(info) for info in self._store.get_file_info(selector)]


class Fsspec:
    lists_folders = True

    def __init__(self, uri: Uri) -> None:
        endpoint = uri.options.get("endpoint_override")
        if endpoint and not re.match("https?://", endpoint):
            endpoint = f"{uri.options.get('scheme', 'https')}://{endpoint}"
        options: dict[str, Any] = {"endpoint_url": endpoint} if endpoint else {}
        if uri.anonymous:
            options.update({"anon": True} if uri.scheme == "s3" else {"token": "anon"})
        if "region" in uri.options:
            options["client_kwargs"] = {"region_name": uri.options["region"]}
        self._store = importlib.import_module("fsspec").filesystem(uri.scheme, use_listings_cache=False, **options)

    def _item(self, info: dict[str, Any]) -> Item:
        modified = info.get("LastModified") or info.get("mtime")
        seconds = modified.timestamp() if isinstance(modified, datetime) else None
        return Item(info["name"], info["type"] == "file", info.get("size"), seconds)

    def stat(self, path: str) -> Item | None:
        try:
            return self._item(self._store.info(path))
        except FileNotFoundError:
            return None

    def read_a_byte(self, path: str) -> None:
        self._store.cat_file(path, start=0, end=1)

    def write_empty(self, path: str) -> None:
        self._store.pipe_file(path, b"")

    def delete(self, path: str) -> None:
        self._store.rm_file(path)

    def below(self, path: str, *, recursive: bool = False) -> list[Item]:
        try:
            infos = self._store.find(path, detail=True).values() if recursive else self._store.ls(path, detail=True)
        except FileNotFoundError:
            return []
        return [self._item(info) for info in infos]


def load(scheme: str) -> type[Arrow | Fsspec] | None:
    """Imports pyarrow, or failing that fsspec. A build of pyarrow may lack either store."""
    try:
        getattr(importlib.import_module("pyarrow.fs"), "S3FileSystem" if scheme == "s3" else "GcsFileSystem")
    except (ImportError, AttributeError):
        try:
            importlib.import_module("fsspec").get_filesystem_class(scheme)
        except ImportError:
            return None
        return Fsspec
    return Arrow
