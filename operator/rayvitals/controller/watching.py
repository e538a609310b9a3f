"""The kopf adapter, and the only module that imports kopf. It watches, and writes nothing.

kopf runs in a thread of its own, because when it exits it cancels every task in its loop, and some API errors
make it exit. Here that costs a restart of the watches, and no report is lost.
"""

import asyncio
import enum
import itertools
import logging
import ssl
import threading
from collections.abc import Callable, Mapping
from typing import Any

import kopf

from rayvitals.kube import trust
from rayvitals.kube.client import PAGE_SIZE
from rayvitals.kube.credentials import is_in_cluster
from rayvitals.kube.resources import Resource
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.serving import telemetry

log = logging.getLogger(__name__)

# kopf warns at each start that it cannot handle signals from a thread, which is intended here.
logging.getLogger("kopf._core.reactor.running").addFilter(lambda record: "OS signals" not in str(record.msg))


def _downgrade_retries(record: logging.LogRecord) -> bool:
    """Logs a request that kopf will retry as a warning, because an error in our log should mean a bug."""
    if record.levelno == logging.ERROR and str(record.msg).startswith("Request attempt"):
        record.levelno, record.levelname = logging.WARNING, "WARNING"
    return True


for _name in ("kopf._cogs.clients.watching", "kopf._core.reactor.observation"):
    logging.getLogger(_name).addFilter(_downgrade_retries)

RESTART_PAUSE = 2.0


class Change(enum.Enum):
    PUT = enum.auto()
    GONE = enum.auto()
    LISTED = enum.auto()  # from the list that a restarted watch begins with; it shows no deletion


_CHANGES = {None: Change.LISTED, "DELETED": Change.GONE}

Sink = Callable[[Resource, Json, Change], None]


async def watch(selectors: Mapping[Resource, str], sink: Sink) -> None:
    """Runs until cancelled. The sink is called in the caller's event loop."""
    loop = asyncio.get_running_loop()
    stop = threading.Event()

    def deliver(resource: Resource, item: Json, change: Change) -> None:
        loop.call_soon_threadsafe(sink, resource, item, change)

    try:
        await asyncio.to_thread(_run, selectors, deliver, stop)
    finally:
        stop.set()


def _run(selectors: Mapping[Resource, str], sink: Sink, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            asyncio.run(_operate(selectors, sink, stop))
        except Exception as error:
            telemetry.WATCH_RESTARTS.inc()
            log.warning("The watches ended; restarting them", extra={"error": repr(error)})
        stop.wait(RESTART_PAUSE)


async def _operate(selectors: Mapping[Resource, str], sink: Sink, stop: threading.Event) -> None:
    asyncio.get_running_loop().set_exception_handler(_on_loop_error)
    registry = kopf.OperatorRegistry()
    settings = _settings()
    kopf.on.login(registry=registry)(_login)
    for resource, selector in selectors.items():
        _subscribe(registry, resource, sink)
        if selector:  # a handler's own label filter would run on our side, after every pod was sent
            settings.watching.label_selectors[resource.group, resource.version, resource.plural] = selector

    # Given the threading event itself, kopf would block a thread on it that outlives a crash.
    stop_flag = asyncio.Event()

    async def relay_stop() -> None:
        while not stop.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        stop_flag.set()

    # With no identity, kopf looks up the user's name, and a container's user id has none.
    identity: Any = names.FIELD_MANAGER
    relay = asyncio.create_task(relay_stop())
    try:
        await kopf.operator(
            registry=registry,
            settings=settings,
            standalone=True,
            identity=identity,
            clusterwide=True,
            stop_flag=stop_flag,
        )
    finally:
        relay.cancel()


def _on_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """kopf can stop with a watch suspended. The loop then closes its generators in any order, and one may object."""
    if "asyncgen" in context:
        log.debug("A stopped watch did not close cleanly", extra={"error": repr(context.get("exception"))})
    else:
        loop.default_exception_handler(context)


def _subscribe(registry: kopf.OperatorRegistry, resource: Resource, sink: Sink) -> None:
    # Any other kind of handler, or one that returns a value, makes kopf write to the object.
    @kopf.on.event(resource.group, resource.version, resource.plural, id=resource.plural, registry=registry)
    async def handle(event: kopf.RawEvent, **_: Any) -> None:
        sink(resource, _taken(event["object"]), _CHANGES.get(event["type"], Change.PUT))


def _taken(body: Any) -> Json:
    """Leaves kopf only what it reads. It holds the body in a cycle, which only a full garbage collection frees."""
    item = dict(body)
    body.pop("spec", None)
    body.pop("status", None)
    body["metadata"] = {key: value for key, value in item["metadata"].items() if not isinstance(value, dict | list)}
    return item


class _Connection(kopf.ConnectionInfo):
    def as_ssl_context(self) -> ssl.SSLContext:
        return trust.like_kubectl(super().as_ssl_context())


async def _login(**kwargs: Any) -> kopf.ConnectionInfo | None:
    login = kopf.login_with_service_account if is_in_cluster() else kopf.login_with_kubeconfig
    found = login(**kwargs)
    return _Connection(**vars(found)) if found else None


class _NoDiffBase(kopf.DiffBaseStorage):
    """kopf would copy each object three times over, to work out a difference that no handler here reads."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        pass

    def store(self, **_: Any) -> None:
        pass


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.persistence.finalizer = names.PREFIX + "never-set"  # or it strips other kopf operators' finalizers
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.scanning.disabled = True  # it misses late CRDs, so the caller looks for them
    settings.watching.server_timeout = 240
    # Without paging, a list would hold every pod at once, at 70 KiB each, and that memory is never returned.
    settings.watching.chunk_size = PAGE_SIZE
    settings.queueing.idle_timeout = 0.1
    settings.networking.connect_timeout = 10
    settings.networking.error_backoffs = itertools.repeat(2)
    settings.process.ultimate_exiting_timeout = None  # or it kills the process some minutes after a crash
    return settings
