"""Runs a server process: its options, ports, background loops, logging and shutdown."""

import asyncio
import contextlib
import logging
import resource
import signal
import ssl
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler
from pythonjsonlogger.json import JsonFormatter

from rayvitals.kube.client import ApiError
from rayvitals.model.kuberay import Version

log = logging.getLogger(__name__)

RETRY_INTERVAL = 1.0
# asyncio accepts this many at once, and a TLS handshake holds 100 KiB until it is done.
BACKLOG = 128


@dataclass(frozen=True, kw_only=True)
class Options:
    namespace: str
    certificate_secret: str
    bind: str | None
    tls_port: int
    http_port: int
    paused: bool
    attach: bool
    controller_service: str
    controller_address: tuple[str, int] | None
    default_annotations: dict[str, str]
    kuberay_version: Version | None


@dataclass(frozen=True, kw_only=True)
class ControllerOptions(Options):
    opt_in: bool
    pod_metrics: bool
    resync_interval: float


@dataclass(frozen=True, kw_only=True)
class WebhookOptions(Options):
    admission_mode: str
    external_certificate: bool
    webhook_configuration: str
    webhook_service: str
    tls_names: list[str]
    drain_seconds: float


class CannotListen(Exception):
    pass


def raise_file_limit() -> None:
    """For thousands of connections. containerd 2 gives a soft limit of 1,024 files."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


@contextlib.contextmanager
def binding(port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotListen(f"cannot listen on port {port}: {error.strerror}") from error


@contextlib.asynccontextmanager
async def listening(
    app: web.Application, host: str | None, port: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        with binding(port):
            await web.TCPSite(runner, host, port, ssl_context=tls, backlog=BACKLOG).start()
        yield
    finally:
        await runner.cleanup()


def status_app(registry: CollectorRegistry, why_unready: Callable[[], str | None]) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")  # a background loop that dies ends the process

    async def readyz(_: web.Request) -> web.Response:
        why = why_unready()
        return web.Response(status=503 if why else 200, text=f"{why or 'ok'}\n")

    app = web.Application()
    app.router.add_get("/healthz", healthz)
    app.router.add_get("/readyz", readyz)
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    return app


async def repeat(what: str, step: Callable[[], Awaitable[object]], interval: float) -> None:
    """After an API error it retries sooner, with backoff. Any other error is a bug, and ends the process."""
    retry = RETRY_INTERVAL
    while True:
        try:
            await step()
        except ApiError as error:
            log.warning(f"Could not {what}; retrying", extra={"error": str(error)})
            await asyncio.sleep(min(retry, interval))
            retry = min(retry * 2, interval)
        else:
            retry = RETRY_INTERVAL
            await asyncio.sleep(interval)


async def until_signalled(*loops: Coroutine[object, object, None], drain: float = 0.0) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(loop) for loop in loops]
        await stop.wait()
        log.info("Stopping")
        await asyncio.sleep(drain)
        for task in tasks:
            task.cancel()


def configure_logging(level: str) -> None:
    """One JSON object a line. Whatever a call passes as `extra` becomes a field."""
    handler = logging.StreamHandler(sys.stdout)
    renamed = {"levelname": "level", "name": "logger"}
    handler.setFormatter(JsonFormatter(["levelname", "name", "message"], rename_fields=renamed, timestamp="time"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(capture=True)
    # Only our own: at debug level, libraries print whole pods, with their environment.
    logging.getLogger("rayvitals").setLevel(level.upper())
