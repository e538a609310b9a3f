"""A probe as a coroutine. It sends what a worker of the sandbox does, but dials nothing: its edges are its plan's."""

import asyncio
import contextlib
import random
import re
import socket
import ssl
import time

import pydantic_core

from harness.builders import PACKAGES
from rayvitals_probe import reporter
from rayvitals_probe.channel import CONNECT_TIMEOUT, REPLY_TIMEOUT
from rayvitals_probe.checks.registry import CHECKS

INVENTORY = PACKAGES | {f"package-{n}": f"1.{n}" for n in range(300 - len(PACKAGES))}
LATER = ("checks", "is_starved", "is_last", "services", "workloads", "required_imports", "settings", "health")
LATER += ("accelerators", "resources")  # what a probe of the first release does not send
GIB = 2**30


def _disk(role, path, dice):
    free = {"capacity": 100 * GIB, "available": dice.randrange(80 * GIB, 81 * GIB)}
    inodes = {"inodes": 3_000_000, "inodes_available": dice.randrange(2_900_000, 3_000_000)}
    trends = [{"span": span, "earlier": dice.randrange(2000), "later": dice.randrange(2000)} for span in (40, 600)]
    place = {"role": role, "path": path, "resolved": None, "mount": path, "filesystem": f"0:{len(path)}"}
    return place | free | inodes | {"access": "writable", "in_memory": False, "trends": trends}


PLACES = ("temp", "/tmp/ray"), ("shm", "/dev/shm"), ("layer", "/")
SCRATCHES = [
    {"view": "live", "disks": [_disk(*place, dice) for place in PLACES], "usages": []}
    for dice in map(random.Random, range(1000))
]


class _Connection:
    """By hand, since a client library would take more CPU than the controller that shares the machine."""

    def __init__(self):
        self._socket = None

    async def open(self, port, tls):
        if self._socket is None:
            self._socket = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            async with asyncio.timeout(CONNECT_TIMEOUT):
                await asyncio.get_running_loop().sock_connect(self._socket, ("127.0.0.1", port))
            self._socket = tls.wrap_socket(self._socket, server_hostname="127.0.0.1", do_handshake_on_connect=False)
            await self._when_readable(self._socket.do_handshake)

    async def post(self, token, report):
        """Returns the status, and the reply if that is 200."""
        body = pydantic_core.to_json(report)
        headers = f"Host: controller\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}"
        self._socket.sendall(f"POST /v1/reports HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body)
        head, _, body = (await self._receive()).partition(b"\r\n\r\n")
        while len(body) < int(re.search(rb"Content-Length: (\d+)", head)[1]):
            body += await self._receive()
        status = int(head.split()[1])
        return status, pydantic_core.from_json(body) if status == 200 else {}

    def close(self):
        self._socket = self._socket and self._socket.close()

    async def _receive(self):
        if data := await self._when_readable(self._socket.recv, 16 * 1024):
            return data
        raise ConnectionResetError

    async def _when_readable(self, call, *arguments):
        loop, descriptor = asyncio.get_running_loop(), self._socket.fileno()
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                return call(*arguments)
            is_readable = asyncio.Event()
            loop.add_reader(descriptor, is_readable.set)
            try:
                async with asyncio.timeout(REPLY_TIMEOUT):
                    await is_readable.wait()
            finally:
                loop.remove_reader(descriptor)


class SimulatedProbe:
    def __init__(self, address, head, token):
        self._address, self._head, self._token = address, head, token
        self._dice = random.Random(token)
        self.listener_port, *self.raylet_ports = self._dice.sample(range(32768, 61000), 3)
        self.is_first_release = False
        self._plan, self._dialled_since = {}, {}
        self._started, self._connection = time.monotonic() - 600, _Connection()

    def _steady_facts(self):
        logs = {"view": "live", "folder": f"/tmp/ray/session_{self._head}/logs", "is_followed": True}
        logs |= {"missing": [], "unknown": [], "records": []}
        monitor = {"monitor": {"round_ago": 1}} if self._address == self._head else {}
        wiring = {"raylet_ports": self.raylet_ports, "advertised": self._address, "advertised_is_local": True}
        wiring |= {"interfaces": ["lo", "eth0"], "interface_choices": {}, "proxies": [], "no_proxy": []}
        return {
            "protocol": 1,
            "machine": "x86_64",
            "listener_port": self.listener_port,
            "checks": list(CHECKS),
            "worker_ports": [10002, 19999],
            "clock_offset": 0.0,
            "is_starved": False,
            "is_last": False,
            "services": logs,
            "workloads": logs,
            "endpoints": [],
            "required_imports": None,
            "resources": logs | monitor | {"offer": {"CPU": 1.0, "memory": 2.0 * GIB}},
            "hostname": {"outcome": "ok", "addresses": [self._address], "foreign": []},
            "wiring": wiring | {"grpc_uses_proxy": False, "answers_grpc": True},
            "data": {"view": "live", "results": []},
            "settings": {"view": "live", "names": []},
            "accelerators": {"view": "live", "gpus": None, "rdma": []},
            "code": {"view": "live", "trees": [], "is_complete": True, "skipped": []},
        }

    def _measurements(self, age):
        dice, targets = self._dice, self._plan.get("targets", ())
        since = self._dialled_since = {to["peer"]: self._dialled_since.get(to["peer"], age) for to in targets}
        working = {"outcome": "ok", "is_proxied": False}
        found = {"outcome": "ok", "addresses": [self._head], "history": "." * 12, "lasted": 0}
        gauges = [{"of": of, "used": dice.randrange(50, 150), "limit": 65536} for of in ("raylet", "nproc")]
        return {
            "edges": [
                {**to, **working, "lasted": age - since[to["peer"]], "round_trip": int(dice.random() * 900 + 50) / 1e6}
                for to in targets
            ],
            "lookups": [
                found | {"name": name, "took": dice.randrange(2000) / 1e6} for name in self._plan.get("names", ())
            ],
            "health": [{"name": "dashboard_agent", "port": 52365, "outcome": "ok", "lasted": age}],
            "limits": {"view": "live", "devices": [], "gauges": gauges, "raylet_seen_for": age},
            "scratch": dice.choice(SCRATCHES),
        }

    def _message(self, reply, has_news):
        """`reply` is to the last message, if that had one."""
        if reply.get("may_wait") and not has_news:
            return {"since": reply["receipt"], "is_heartbeat": True}
        is_known = self._plan.get("inventory_digest") == "digest" and (reply or self.is_first_release)
        inventory = {"view": "live", "python": "3.11.9", "digest": "digest", "sees_more": False}
        steady = {"inventory": inventory | {"packages": None if is_known else INVENTORY}}
        report = self._measurements(int(time.monotonic() - self._started)) | {"has_news": has_news}
        if "receipt" in reply:
            return report | {"since": reply["receipt"]} | ({} if is_known else steady)
        report |= self._steady_facts() | steady
        return {key: value for key, value in report.items() if not (self.is_first_release and key in LATER)}

    async def run(self, port, tls, answers, *, is_new=False):
        """It pauses, tries again and abridges as a real one does."""
        reply, pause, has_news = {}, reporter.MIN_INTERVAL, True
        await asyncio.sleep(0 if is_new else self._dice.uniform(0, reporter.INTERVAL))
        while True:
            try:
                await self._connection.open(port, tls)
                sent = self._message(reply, has_news)
                outcome, reply = await self._connection.post(self._token, sent)
            except OSError as error:
                self.hang_up()
                outcome, reply = type(error).__name__, {}
            answers["heartbeat" if "is_enough" in reply else outcome] += 1
            if not reply:
                await asyncio.sleep(pause * self._dice.uniform(1, 1.25))
                pause, has_news = min(2 * pause, reporter.INTERVAL), True
                continue
            if "is_enough" in reply:
                has_news = not reply["is_enough"]
            else:
                self._plan = reply
                has_news = reply["inventory_digest"] != "digest" or len(reply["targets"]) != len(sent["edges"])
            pause = reporter.MIN_INTERVAL
            await asyncio.sleep(reporter.MIN_INTERVAL if has_news else reporter.INTERVAL)

    def hang_up(self):
        self._connection.close()
