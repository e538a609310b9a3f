"""Lets a one-node Ray run here and leave nothing, in the files or in the process."""

import contextlib
import importlib
import os
import secrets
import tempfile
from collections.abc import Iterator


@contextlib.contextmanager
def traceless() -> Iterator[str]:
    """Yields a temp directory for it, on the disk that Ray would choose. Another Ray's here is left alone."""
    parent = os.environ.get("RAY_TMPDIR") or None
    # The name is short because a socket's path may have only 107 bytes.
    with tempfile.TemporaryDirectory(prefix="", dir=parent, ignore_cleanup_errors=True) as folder, _own_token():
        yield folder


@contextlib.contextmanager
def _own_token() -> Iterator[None]:
    """For a new cluster, Ray would write one to the home directory."""
    if {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
        yield
        return
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    _forget_token()
    try:
        yield
    finally:
        del os.environ["RAY_AUTH_TOKEN"]
        _forget_token()


def _forget_token() -> None:
    """Ray keeps the first that it reads, and would show it to the next cluster that the script joins."""
    with contextlib.suppress(ImportError, AttributeError):  # an older Ray has no tokens
        importlib.import_module("ray._raylet").AuthenticationTokenLoader.instance().reset_cache()
