"""The kopf adapter, and the only module that imports kopf. It watches, and writes nothing.

kopf runs in a thread of its own, because when it exits it cancels every task in its loop, and some API errors
make it exit. Here that costs a restart of the watches, and no report is lost.

kopf begins a watch with a list, but tells neither when that ends nor what is missing from it. So the caller must list
for itself, and kopf's list is narrowed to nothing. It still gives the version to watch from.
"""

import asyncio
import functools
import itertools
import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import aiohttp
import kopf

from rayvitals.kube import trust
from rayvitals.kube.credentials import is_in_cluster
from rayvitals.kube.resources import NAMESPACES, Resource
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

for _name in ("kopf._core.reactor.orchestration", "kopf._core.reactor.running"):
    # `_run` logs the cause once, where kopf would for each task.
    logging.getLogger(_name).addFilter(lambda record: " has failed: " not in record.getMessage())

RESTART_PAUSE = 2.0
POLL_INTERVAL = 0.2


class Sink(NamedTuple):
    on_start: Callable[[Resource], None]  # changes are heard of from now on, and earlier ones may have been missed
    on_event: Callable[[Resource, Json, bool], None]  # the last is whether the object was deleted


async def watch(selectors: Mapping[Resource, str], sink: Sink) -> None:
    """Runs until cancelled. The sink is called in the caller's event loop."""
    loop = asyncio.get_running_loop()
    stop = threading.Event()

    def in_loop(call: Callable[..., None]) -> Callable[..., Any]:
        return functools.partial(loop.call_soon_threadsafe, call)

    try:
        await asyncio.to_thread(_run, selectors, Sink(in_loop(sink.on_start), in_loop(sink.on_event)), stop)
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
    login = _Login(_listing_nothing(selectors, sink))
    kopf.on.login(id="login", registry=registry)(login.new_session)
    for resource, selector in selectors.items():
        _subscribe(registry, resource, sink)
        if selector:  # a handler's own label filter would run on our side, after every pod was sent
            settings.watching.label_selectors[resource.group, resource.version, resource.plural] = selector

    # Given the threading event itself, kopf would block a thread on it that outlives a crash.
    stop_flag, operator = asyncio.Event(), asyncio.current_task()

    @kopf.on.cleanup(registry=registry)
    async def note_end(**_: Any) -> None:
        stop_flag.set()

    async def relay_stop() -> None:
        while not (stop.is_set() or stop_flag.is_set()):  # noqa: ASYNC110
            await asyncio.sleep(POLL_INTERVAL)
        stop_flag.set()
        # kopf cancels each task once. A watch that awaits a login can swallow that, and kopf would wait for ever.
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            for task in asyncio.all_tasks() - {operator, relay}:
                task.cancel()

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
        await login.close()


def _on_loop_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """kopf raises the first error that ends it. It leaves the other watches' errors, generators and callbacks here."""
    log.debug("A watch did not end cleanly", extra={"error": repr(context.get("exception"))})


def _subscribe(registry: kopf.OperatorRegistry, resource: Resource, sink: Sink) -> None:
    # Any other kind of handler, or one that returns a value, makes kopf write to the object.
    @kopf.on.event(resource.group, resource.version, resource.plural, id=resource.plural, registry=registry)
    async def handle(event: kopf.RawEvent, **_: Any) -> None:
        sink.on_event(resource, _taken(event["object"]), event["type"] == "DELETED")


def _taken(body: Any) -> Json:
    """Leaves kopf only what it reads. It holds the body in a cycle, which only a full garbage collection frees."""
    item = dict(body)
    body.pop("spec", None)
    body.pop("status", None)
    body["metadata"] = {key: value for key, value in item["metadata"].items() if not isinstance(value, dict | list)}
    return item


def _listing_nothing(watched: Iterable[Resource], sink: Sink) -> aiohttp.ClientMiddlewareType:
    async def narrow(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        resource = next((each for each in watched if request.url.path.endswith(each.path())), None)
        if resource is None or "watch" in request.url.query:
            return await send(request)
        # No object can have this name. With a namespace too, the API server looks up one key and scans nothing.
        namespace = "" if resource == NAMESPACES else ",metadata.namespace=default"
        request.url = request.url.update_query(fieldSelector=f"metadata.name=-{namespace}")
        response = await send(request)
        if response.ok:
            sink.on_start(resource)
        return response

    return narrow


class _Login:
    def __init__(self, *middlewares: aiohttp.ClientMiddlewareType) -> None:
        self._middlewares = middlewares
        self._credentials: kopf.ConnectionInfo | None = None
        self._session: aiohttp.ClientSession | None = None

    async def new_session(self, **kwargs: Any) -> kopf.AiohttpSession | None:
        """kopf asks again after a 401. Given the same credentials in a new session, it would loop with no pause."""
        found = (kopf.login_with_service_account if is_in_cluster() else kopf.login_with_kubeconfig)(**kwargs)
        if found is None or found == self._credentials:
            return None
        self._credentials = found
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust.like_kubectl(found.as_ssl_context())),
            headers=found.as_http_headers(),
            proxy=found.proxy_url,
            trust_env=found.trust_env,
            middlewares=self._middlewares,
        )
        return kopf.AiohttpSession(server=found.server, aiohttp_session=self._session)

    async def close(self) -> None:
        """kopf closes only a session that it has used."""
        if self._session:
            await self._session.close()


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
    settings.queueing.idle_timeout = 0.1
    settings.networking.connect_timeout = 10
    settings.networking.error_backoffs = itertools.repeat(2)
    settings.process.ultimate_exiting_timeout = None  # or it kills the process some minutes after a crash
    return settings
