"""Joins a Ray cluster for the length of a check, and says in one line why it could not."""

import contextlib
import importlib
import logging
import os
import re
import secrets
import shutil
import socket
from collections.abc import Iterator
from typing import Any

from rayvitals.errors import CannotCheck
from rayvitals.model import text

DIAL_TIMEOUT = 5.0
CLIENT_PORT = 10001
_VERSIONS = re.compile(r"Ray: (\S+)\s+Python: (\S+)")


@contextlib.contextmanager
def joined(address: str | None, timeout: float) -> Iterator[Any]:
    """Yields the ray module. A connection that is already there is used, and kept."""
    target = address or os.environ.get("RAY_ADDRESS") or "auto"
    with _own_token(is_wanted=target == "local"):
        try:
            ray = importlib.import_module("ray")
        except ImportError:
            raise CannotCheck(
                "Ray is not installed here: run `pip install 'ray[default]==THE_CLUSTERS_VERSION'`"
            ) from None
        if ray.is_initialized():
            yield ray
            return
        if target not in ("auto", "local"):
            _dial(target, min(timeout, DIAL_TIMEOUT))
        session_dir = None
        try:
            context = _init(ray, target)
            session_dir = context.address_info["session_dir"] if target == "local" else None
            yield ray
        finally:
            ray.shutdown()
            if session_dir:
                _remove_session(session_dir)


@contextlib.contextmanager
def _own_token(*, is_wanted: bool) -> Iterator[None]:
    """For a new cluster, Ray would write one to the home directory."""
    is_set = is_wanted and not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys()
    if is_set:
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    try:
        yield
    finally:
        if is_set:
            del os.environ["RAY_AUTH_TOKEN"]


def _dial(address: str, timeout: float) -> None:
    """Ray itself would retry for minutes."""
    match = re.fullmatch(r"(ray://)?(\[[0-9a-fA-F:]+\]|[\w.-]+)(?::(\d{1,5}))?/?", address)
    port = match and int(match[3] or (CLIENT_PORT if match[1] else 0))
    if not match or not port or port >= 2**16:
        shown = text.one_line(address.rpartition("@")[2].partition("?")[0], 100)
        raise CannotCheck(f'"{shown}" is not auto, local, HOST:PORT of the GCS, or ray://HOST:PORT')
    try:
        socket.create_connection((match[2].strip("[]"), port), timeout).close()
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", None) or ("no answer" if isinstance(error, TimeoutError) else "a bad name")
        raise CannotCheck(f"cannot connect to {address}: {why.lower()}") from None


def _init(ray: Any, address: str) -> Any:
    options = {"include_dashboard": False, "num_cpus": 0} if address == "local" else {}
    try:
        return ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except Exception as error:  # Ray has no one class for these
        raise CannotCheck(_why(address, error)) from error


def _why(address: str, error: Exception) -> str:
    said = str(error)
    if "Version mismatch" in said and len(versions := _VERSIONS.findall(said)) >= 2:
        (their_ray, their_python), (ray, python) = versions[:2]
        return f"the cluster runs Ray {their_ray} on Python {their_python}, but this is Ray {ray} on Python {python}"
    if "Authentication" in type(error).__name__ or "authentication token" in said.lower():
        return "this process lacks the cluster's authentication token: check RAY_AUTH_TOKEN or RAY_AUTH_MODE"
    if address == "auto" and "Could not find any running Ray" in said:
        return "no Ray runs on this machine: give --address, or `--address local` to start one"
    return f"cannot join {address}: {text.one_line(said.strip().partition(chr(10))[0] or type(error).__name__, 300)}"


def _remove_session(folder: str) -> None:
    latest = os.path.join(os.path.dirname(folder), "session_latest")
    with contextlib.suppress(OSError):
        if os.readlink(latest) == folder:
            os.unlink(latest)
    shutil.rmtree(folder, ignore_errors=True)
