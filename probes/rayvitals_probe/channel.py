"""The probe's one connection to the controller: a report goes up, a plan comes back."""

from __future__ import annotations

import json
import os
import re
import socket
import ssl
import time

from rayvitals_probe import log, sockets
from rayvitals_probe.settings import CREDENTIAL, Json, Settings

PATH = "/v1/reports"
CONNECT_TIMEOUT = 3.0
REPLY_TIMEOUT = 10.0
MAX_ROUND_TRIP = 1.0  # a slower exchange is too imprecise to compare clocks
MAX_REPLY = 256 * 1024
MAX_HEADERS = 4096
PARTIAL_CHAIN = 0x80000  # OpenSSL's flag, which Python 3.9 has no name for


class NotDelivered(Exception):
    pass


def _post(connection: socket.socket, host: str, token: str, body: bytes) -> tuple[int, bytes]:
    """http.client would take over 1 MiB in every Ray pod, and only the controller ever answers."""
    if not token.isprintable():
        raise ValueError("the token is not one line of text")
    headers = f"Host: {host}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n"
    connection.sendall(f"POST {PATH} HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    with connection.makefile("rb") as stream:
        head, line = b"", None
        while line not in (b"", b"\r\n"):
            line = stream.readline(MAX_HEADERS - len(head))
            head += line
        status, length = re.match(rb"HTTP/1.\d (\d+)", head), re.search(rb"(?i)\ncontent-length: *(\d+)", head)
        if not status:
            raise ConnectionError("the reply is not HTTP" if head else "the connection was closed")
        return int(status[1]), stream.read(min(int(length[1]), MAX_REPLY) if length else MAX_REPLY)


class Channel:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.load_verify_locations(cadata=settings.ca)
        self._tls.verify_flags |= PARTIAL_CHAIN  # the authority may be an intermediate one
        self._socket: ssl.SSLSocket | None = None
        self.clock_offset: float | None = None  # how far this clock is ahead of the controller's

    def exchange(self, report: Json) -> Json:
        try:
            token = self._token()
            self._socket = self._socket or self._connect()
            sent = time.time()
            # A file name that is not UTF-8 would otherwise make the whole report invalid JSON.
            body = json.dumps(report, ensure_ascii=False).encode(errors="replace")
            status, reply = _post(self._socket, self._settings.controller_name, token, body)
            if status != 200:
                raise NotDelivered(f"HTTP {status}: {reply[:200].decode(errors='replace')}")
            plan: Json = dict(json.loads(reply))
            self._compare_clocks(sent, plan.pop("time"), time.time())
            return plan
        except (OSError, ValueError, KeyError, TypeError) as error:
            if self._socket:
                self._socket.close()
            self._socket = None
            raise NotDelivered(log.describe(error)) from error

    def _token(self) -> str:
        if self._settings.attached_to:
            return os.environ[CREDENTIAL]
        with open(self._settings.token_path) as file:  # the kubelet rotates it
            return file.read().strip()

    def _compare_clocks(self, sent: float, theirs: float, received: float) -> None:
        if 0 <= received - sent <= MAX_ROUND_TRIP:
            self.clock_offset = round((sent + received) / 2 - theirs, 1)

    def _connect(self) -> ssl.SSLSocket:
        """Tries each host. The Service's IP works when DNS is broken, and its name after a reinstall changed the IP."""
        settings, failures = self._settings, []
        for host in settings.controller_hosts:
            try:
                address = str(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0][4][0])
                with sockets.outgoing(address, settings.controller_port, settings.reserved_ports) as tcp:
                    tcp.settimeout(CONNECT_TIMEOUT)
                    tcp.connect((address, settings.controller_port))
                    tcp.settimeout(REPLY_TIMEOUT)
                    return self._tls.wrap_socket(tcp, server_hostname=settings.controller_name)
            except OSError as error:
                failures.append(f"{host} port {settings.controller_port}: {error}")
        raise NotDelivered("; ".join(failures))
