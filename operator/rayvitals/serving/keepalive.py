"""An HTTPS server for thousands of clients that each keep a connection open, and seldom use it.

With asyncio's TLS and aiohttp an idle connection takes 48 KiB. Here it takes only OpenSSL's 19 KiB, because the socket
is read with no buffer between, and a parser exists only during a request. llhttp does the parsing.
"""

import asyncio
import contextlib
import logging
import select
import socket
import ssl
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import NamedTuple

import httptools

from rayvitals.serving.process import binding

log = logging.getLogger(__name__)

MAX_RECORD = 16 * 1024  # TLS's own limit, so a read leaves nothing in OpenSSL that epoll would not see
MAX_HEADERS = 32 * 1024
MAX_BODY = 512 * 1024
# After a restart every client comes at once. Those that are in come first, and the rest wait in the kernel's queue.
EVENTS_PER_TURN, ACCEPTS_PER_TURN, BACKLOG = 64, 16, 4096
SWEEP_INTERVAL = 60.0  # a connection is closed if it begins no request from one sweep to the next
WOULD_BLOCK = (ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Response(NamedTuple):
    body: bytes
    content_type: str = "application/json"
    status: int = HTTPStatus.OK


class HttpError(Exception):
    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.response = Response(why.encode(), "text/plain; charset=utf-8", status)


class Request:
    """A handler gets it as soon as the headers are in. The methods `on_*` are the parser's."""

    def __init__(self, remote: str) -> None:
        self.remote = remote
        self.method = self.path = self.authorization = ""
        self.keeps_alive = self.is_complete = self.is_answered = False
        self.parser: httptools.HttpRequestParser | None = httptools.HttpRequestParser(self)
        self.size = 0
        self._body: bytearray | None = bytearray()
        self._ended: asyncio.Future[None] | None = None

    async def read(self) -> bytearray:
        if not self.is_complete:
            self._ended = asyncio.get_running_loop().create_future()
            await self._ended
        if self._body is None:
            raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the body has more than {MAX_BODY} bytes")
        return self._body

    def on_url(self, part: bytes) -> None:
        if self.method:
            raise ValueError("pipelining is not supported")
        self.path += part.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"authorization":
            self.authorization = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        assert self.parser
        self.path, self.size = self.path.partition("?")[0], 0
        self.method, self.keeps_alive = self.parser.get_method().decode(), self.parser.should_keep_alive()

    def on_body(self, part: bytes) -> None:
        self.size = 0  # it counts what the parser may be holding, which trailers add to
        if self._body is None or self.is_answered or len(self._body) + len(part) > MAX_BODY:
            self._body = None
        else:
            self._body += part

    def on_message_complete(self) -> None:
        self.is_complete = True
        if self._ended and not self._ended.done():
            self._ended.set_result(None)


class Connection:
    __slots__ = ("_answering", "_remote", "_request", "_server", "_socket", "_unsent", "has_spoken")

    def __init__(self, server: "Server", tls: ssl.SSLSocket, remote: str) -> None:
        self._server, self._socket, self._remote = server, tls, remote
        self._request: Request | None = None
        self._answering: asyncio.Task[None] | None = None
        self._unsent = b""
        self.has_spoken = True

    def on_ready(self) -> None:
        try:
            if self._unsent:
                self._flush()
                if not self._unsent:
                    self._server.epoll.modify(self._socket, select.EPOLLIN)
            else:
                self._read()
        except (OSError, httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close()
        else:
            self._finish()

    def close(self) -> None:
        if self._server.connections.pop(self._socket.fileno(), None):
            self._server.epoll.unregister(self._socket)
            self._socket.close()
        if self._answering:
            self._answering.cancel()
        self._forget_request()

    def _read(self) -> None:
        try:
            data = self._socket.recv(MAX_RECORD)  # it does the handshake too
        except WOULD_BLOCK:
            return
        if self._request is None:
            self._request, self.has_spoken = Request(self._remote), True
        request = self._request
        if not data or request.size > MAX_HEADERS or request.parser is None:
            raise ConnectionAbortedError
        request.size += len(data)
        request.parser.feed_data(data)
        if request.method and not self._answering:
            self._answering = asyncio.create_task(self._answer(request))

    async def _answer(self, request: Request) -> None:
        try:
            response = await self._server.handle(request)
        except HttpError as error:
            response = error.response
        except Exception:
            log.exception("Could not answer a request")
            response = Response(b"", "text/plain", HTTPStatus.INTERNAL_SERVER_ERROR)
        head = f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}\r\n"
        head += f"Content-Type: {response.content_type}\r\nContent-Length: {len(response.body)}\r\n\r\n"
        self._unsent, request.is_answered = head.encode() + response.body, True
        try:
            self._flush()
        except OSError:
            self.close()
            return
        if self._unsent:  # and nothing is read until it has gone
            self._server.epoll.modify(self._socket, select.EPOLLOUT)
        self._finish()

    def _flush(self) -> None:
        with contextlib.suppress(*WOULD_BLOCK):
            while self._unsent:
                self._unsent = self._unsent[self._socket.send(self._unsent) :]

    def _finish(self) -> None:
        request = self._request
        if request and request.is_answered and request.is_complete and not self._unsent:
            self._forget_request()
            if not request.keeps_alive:
                self.close()

    def _forget_request(self) -> None:
        if self._request:
            self._request.parser = None  # they refer to each other
        self._request = self._answering = None


class Server:
    def __init__(
        self, handle: Callable[[Request], Awaitable[Response]], host: str | None, port: int, tls: ssl.SSLContext
    ) -> None:
        """It takes the port at once, but refuses connections until `serve` runs."""
        self.handle, self._tls = handle, tls
        self.connections: dict[int, Connection] = {}
        self.is_serving = False
        with binding(port):
            self._listener = _bound(host, port)
        self.port: int = self._listener.getsockname()[1]
        self.epoll = select.epoll()

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        with self._listener, self.epoll:
            self._listener.listen(BACKLOG)
            self.epoll.register(self._listener, select.EPOLLIN)
            loop.add_reader(self.epoll, self._take_turn)
            self.is_serving = True
            try:
                while True:
                    await asyncio.sleep(SWEEP_INTERVAL)
                    self._sweep()
            finally:
                loop.remove_reader(self.epoll)
                for connection in list(self.connections.values()):
                    connection.close()

    def _sweep(self) -> None:
        for connection in list(self.connections.values()):
            if not connection.has_spoken:
                connection.close()
            connection.has_spoken = False

    def _take_turn(self) -> None:
        events = self.epoll.poll(0, EVENTS_PER_TURN)
        for descriptor, _ in events:
            if descriptor == self._listener.fileno():
                self._accept(ACCEPTS_PER_TURN if len(events) < EVENTS_PER_TURN else 1)
            elif connection := self.connections.get(descriptor):
                connection.on_ready()

    def _accept(self, most: int) -> None:
        for _ in range(BACKLOG):
            try:
                tcp, address = self._listener.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError as error:
                self._pause_accepting(error)
                return
            with tcp, contextlib.suppress(OSError):  # the client has gone
                if _has_hung_up(tcp):  # or, with a long queue, all the time would go to handshakes with nobody
                    continue
                tcp.setblocking(False)
                tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                tls = self._tls.wrap_socket(tcp, server_side=True, do_handshake_on_connect=False)
                self.epoll.register(tls, select.EPOLLIN)
                self.connections[tls.fileno()] = Connection(self, tls, address[0])
            if not (most := most - 1):
                return

    def _pause_accepting(self, error: OSError) -> None:
        """With no descriptor left, the port would stay readable, and the loop would spin."""
        log.warning("Could not accept a connection", extra={"error": str(error)})
        self.epoll.modify(self._listener, 0)
        asyncio.get_running_loop().call_later(1, self.epoll.modify, self._listener, select.EPOLLIN)


def _has_hung_up(tcp: socket.socket) -> bool:
    poll = select.poll()
    poll.register(tcp, select.POLLRDHUP)
    return bool(poll.poll(0))


def _bound(host: str | None, port: int) -> socket.socket:
    everywhere = "::" if socket.has_dualstack_ipv6() else "0.0.0.0"
    family, kind, _, _, address = socket.getaddrinfo(host or everywhere, port, type=socket.SOCK_STREAM)[0]
    listener = socket.socket(family, kind | socket.SOCK_NONBLOCK)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if family == socket.AF_INET6:
        listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    listener.bind(address)
    return listener
