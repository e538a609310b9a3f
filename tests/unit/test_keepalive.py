"""The controller's HTTPS server, with real clients on loopback."""

import asyncio
import contextlib
import http.client
import socket
import ssl
import threading
from datetime import UTC, datetime

import pytest

from rayvitals.serving import keepalive, pki
from rayvitals.serving.keepalive import HttpError, Response
from rayvitals.serving.process import CannotListen
from rayvitals.serving.tls import Identity
from sandbox import wait_for

FILES = pki.renewed({}, ["127.0.0.1"], datetime.now(UTC))
TRUST = ssl.create_default_context(cadata=FILES[pki.CA_CERT].decode())
LARGE = bytes(range(256)) * 2**15  # more than the kernel's buffers hold


async def handle(request):
    if request.path == "/refused":
        raise HttpError(401, "no")
    if request.path == "/bug":
        raise KeyError
    if request.path == "/large":
        return Response(LARGE)
    return Response(f"{request.method} {request.path} {request.authorization} ".encode() + await request.read())


def new_server(port=0, host="127.0.0.1"):
    identity = Identity()
    identity.load(FILES)
    return keepalive.Server(handle, host, port, identity.context)


@pytest.fixture
def server():
    made, loop = new_server(), asyncio.new_event_loop()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", made.port))
    serving = loop.create_task(made.serve())
    thread = threading.Thread(target=loop.run_until_complete, args=(asyncio.wait([serving]),))
    thread.start()
    wait_for("the server", lambda: made.is_serving, interval=0.001)
    made.sweep = lambda: asyncio.run_coroutine_threadsafe(sweep(made), loop).result()
    yield made
    loop.call_soon_threadsafe(serving.cancel)
    thread.join()
    loop.close()
    assert made.connections == {}


async def sweep(server):
    server._sweep()


@pytest.fixture
def client(server):
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", server.port, context=TRUST)) as connection:
        connection.connect()
        connection.auto_open = 0
        yield connection


def ask(client, path="/", body=None, **headers):
    client.request("GET" if body is None else "POST", path, body, headers)
    response = client.getresponse()
    return response.status, response.read()


def is_closed(sock):
    try:
        return sock.recv(1) == b""
    except (ConnectionError, ssl.SSLError):
        return True


def test_one_connection_carries_request_after_request(client, caplog):
    body = b"x" * keepalive.MAX_BODY
    assert ask(client, "/a?b=c", body, authorization="Bearer t") == (200, b"POST /a Bearer t " + body)
    assert ask(client, "/", iter([b"in ", b"chunks"])) == (200, b"POST /  in chunks")
    assert ask(client, "/", body + b"x")[0] == 413
    assert ask(client, "/refused", body * 4) == (401, b"no")
    assert ask(client, "/large") == (200, LARGE)
    assert (ask(client, "/bug"), caplog.text.count("Traceback")) == ((500, b""), 1)
    assert ask(client) == (200, b"GET /  ")


def test_a_client_that_asks_for_it_is_hung_up_on(client):
    assert ask(client, Connection="close")[0] == 200
    assert is_closed(client.sock)


def test_a_request_may_come_a_byte_at_a_time(client):
    for byte in b"POST /a HTTP/1.1\r\nAuthorization: t\r\nContent-Length: 2\r\n\r\nhi":
        client.sock.sendall(bytes([byte]))
    assert client.sock.recv(1000).endswith(b"\r\n\r\nPOST /a t hi")


@pytest.mark.parametrize(
    "sent",
    [
        b"not HTTP\r\n\r\n",
        b"GET / HTTP/1.1\r\nLong: " + b"x" * 3 * keepalive.MAX_HEADERS,
        b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nLong: " + b"x" * 3 * keepalive.MAX_HEADERS,
        b"POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nhi",
        b"GET / HTTP/1.1\r\n\r\n" * 2,
        b"GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
    ],
    ids=["nonsense", "endless header", "endless trailer", "two lengths", "pipelined", "upgrade"],
)
def test_a_bad_request_ends_only_its_own_connection(server, client, sent, caplog):
    with TRUST.wrap_socket(socket.create_connection(("127.0.0.1", server.port)), server_hostname="127.0.0.1") as bad:
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            bad.sendall(sent)
        assert is_closed(bad)
    assert (ask(client)[0], len(server.connections), caplog.text) == (200, 1, "")


def test_clients_that_stall_delay_no_other_and_are_swept_away(server, client):
    def connect():
        return stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))

    with contextlib.ExitStack() as stack:
        mute, halfway, deaf = connect(), *(TRUST.wrap_socket(connect(), server_hostname="127.0.0.1") for _ in "ab")
        halfway.sendall(b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf")
        deaf.sendall(b"GET /large HTTP/1.1\r\n\r\n")
        assert deaf.recv(1)
        for left in (4, 1):
            assert ask(client)[0] == 200
            server.sweep()
            assert len(server.connections) == left
        assert is_closed(mute)
        assert is_closed(halfway)
        halfway.close()
        deaf.close()


async def test_a_client_that_gave_up_in_the_queue_costs_no_handshake_and_no_turn():
    server = new_server()
    serving = asyncio.create_task(server.serve())
    await asyncio.sleep(0)
    for _ in range(3):
        socket.create_connection(("127.0.0.1", server.port)).close()
    with socket.create_connection(("127.0.0.1", server.port)) as waiting:
        server._accept(1)
        assert [each._socket.getpeername() for each in server.connections.values()] == [waiting.getsockname()]
    serving.cancel()
    await asyncio.wait([serving])


def test_a_port_that_is_taken_is_named(server):
    with pytest.raises(CannotListen, match=f"port {server.port}: Address already in use"):
        new_server(server.port)
