"""A reverse proxy on loopback before the real API server. It fails when told to, and keeps what passes through."""

import asyncio
import contextlib
import json
import ssl
import threading
from typing import NamedTuple

import aiohttp
import yaml
from aiohttp import web

from harness.loopback_operator import free_port

PASSED_ON = ("Authorization", "Accept", "Content-Type")


class Call(NamedTuple):
    method: str
    path: str
    status: int
    sent: bytes
    answer: bytes


def _failure(code):
    return {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": "as the test asked"}


class FlakyApi:
    def __init__(self, kube):
        self._workdir = kube.workdir
        self._upstream = yaml.safe_load(kube.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
        self._port = free_port()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._watches = {}  # the API server's stream, and its path
        self._errors = {}  # the code that a stream is to end with
        self._refusal = self._write_refusal = self._unlistable = None
        self._revoked = set()
        self._is_deaf = False
        self.url = f"https://127.0.0.1:{self._port}"
        self.calls = []

    def __enter__(self):
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def is_watched(self, plural):
        return any(path.endswith(f"/{plural}") for path in list(self._watches.values()))

    @contextlib.contextmanager
    def refusing(self, code):
        self._refusal = code
        self._run(self._end_watches())
        try:
            yield
        finally:
            self._refusal = None

    @contextlib.contextmanager
    def refusing_writes(self, code):
        self._write_refusal = code
        try:
            yield
        finally:
            self._write_refusal = None

    @contextlib.contextmanager
    def refusing_full_lists(self, plural):
        self._unlistable = plural
        try:
            yield
        finally:
            self._unlistable = None

    @contextlib.contextmanager
    def watches_expiring(self):
        """They hear nothing meanwhile, and then that what they missed is gone."""
        self._is_deaf = True
        try:
            yield
        finally:
            self._run(self._end_watches(410))

    def fail_watch(self, plural, code):
        """With an error in its stream. The other watches go on."""
        self._run(self._end_watches(code, plural))

    def revoke(self, token):
        self._revoked.add(f"Bearer {token}")
        self._run(self._end_watches())

    def _run(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    async def _start(self):
        trust = ssl.create_default_context(cafile=self._workdir / "ca.crt")
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust), timeout=aiohttp.ClientTimeout(total=None)
        )
        identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        identity.load_cert_chain(self._workdir / "server.crt", self._workdir / "server.key")
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, ssl_context=identity).start()

    async def _stop(self):
        await self._end_watches()
        await self._runner.cleanup()
        await self._session.close()

    async def _end_watches(self, error=None, plural=""):
        streams = [stream for stream, path in self._watches.items() if path.endswith(plural)]
        if error:
            self._errors |= dict.fromkeys(streams, error)
            self._is_deaf = False
        for stream in streams:
            stream.close()
            del self._watches[stream]

    async def _handle(self, request):
        sent = await request.read()
        headers = {name: request.headers[name] for name in PASSED_ON if name in request.headers}
        refusal = self._refusal or (request.method == "PATCH" and self._write_refusal)
        if request.path.endswith(f"/{self._unlistable}") and "limit" in request.query:
            refusal = 503
        if code := 401 if headers.get("Authorization") in self._revoked else refusal:
            self.calls.append(Call(request.method, request.path, code, sent, b""))
            return web.json_response(_failure(code), status=code, headers={"Retry-After": "1"})
        try:
            url = self._upstream + request.raw_path
            async with self._session.request(request.method, url, headers=headers, data=sent or None) as reply:
                if request.query.get("watch") and reply.ok:
                    return await self._relay(request, reply)
                answer = await reply.read()
        except (aiohttp.ClientError, OSError):  # with no API server, the client gets no answer either
            self.calls.append(Call(request.method, request.path, 0, sent, b""))
            if request.transport:
                request.transport.abort()
            return web.Response(status=502)
        self.calls.append(Call(request.method, request.path, reply.status, sent, answer))
        return web.Response(status=reply.status, body=answer, content_type=reply.content_type)

    async def _relay(self, request, stream):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        self._watches[stream] = request.path
        try:
            await response.prepare(request)
            unfinished = b""
            with contextlib.suppress(aiohttp.ClientConnectionError):
                async for chunk in stream.content.iter_any():
                    events, newline, unfinished = (unfinished + chunk).rpartition(b"\n")
                    if newline and not self._is_deaf and stream not in self._errors:
                        await response.write(events + newline)
            if code := self._errors.get(stream):
                await response.write(json.dumps({"type": "ERROR", "object": _failure(code)}).encode() + b"\n")
        finally:
            self._watches.pop(stream, None)
        return response
