"""On real loopback sockets."""

import os
import socket
import subprocess
import threading
from types import SimpleNamespace

import pytest
from pydantic import TypeAdapter

from harness import gcs_stand_in
from harness.loopback_operator import free_port
from rayvitals.checks.network.sections import LOOKUPS, SETUP, Edge, Endpoint
from rayvitals_probe import grpc_health, listener, sockets
from rayvitals_probe.checks.network import connections, edges, endpoints, pod_setup
from rayvitals_probe.checks.network.connections import Call, Target, dial_all
from rayvitals_probe.checks.network.edges import EdgeObserver, EdgePlan
from rayvitals_probe.checks.network.lookups import LookupObserver, LookupPlan
from rayvitals_probe.container import processes, views
from rayvitals_probe.listener import WorkerPortListeners
from sandbox import wait_for


@pytest.fixture(scope="module")
def echo_port():
    server = listener.Listener(sockets.listening(sockets.ANY_PORT, reserved=()))
    threading.Thread(target=server.serve, daemon=True).start()
    yield server.port
    server.close()


def target(port, protocol="echo", address="127.0.0.1", peer="peer"):
    return Target(peer, "ephemeral", address, port, protocol)


def dial(*args, reserved=(), **options):
    return next(iter(dial_all([Call(target(*args, **options))], reserved).values()), None)


def test_only_the_right_reply_is_ok(echo_port):
    assert [dial(echo_port, protocol) for protocol in ("echo", "full-echo", "grpc")] == ["ok", "ok", "ok"]
    with gcs_stand_in.listening(greeting=grpc_health.GREETING) as mirror:
        assert dial(mirror, "grpc") == "wrong-reply"
    with gcs_stand_in.listening() as gcs:
        assert [dial(gcs, protocol) for protocol in ("grpc", "tcp", "echo")] == ["ok", "ok", "wrong-reply"]
    for greeting in (b"HTTP/1.1 503 no healthy upstream\r\n", b""):
        with gcs_stand_in.listening(greeting=greeting) as proxy:
            assert dial(proxy, "grpc") == "wrong-reply"


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="this machine has no IPv6")
def test_one_listener_serves_both_address_families(echo_port):
    assert dial(echo_port, "full-echo", "::1") == dial(echo_port, "full-echo", "127.0.0.1") == "ok"


def test_refusal_silence_and_dropped_handshakes_are_told_apart_and_delay_no_other_target(monkeypatch, echo_port):
    monkeypatch.setattr(connections, "CONNECT_TIMEOUT", 0.2)
    monkeypatch.setattr(connections, "REPLY_TIMEOUT", 1)
    with (
        socket.create_server(("127.0.0.1", 0)) as frozen,
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        ports = {
            "refused": free_port(),
            "no-reply": frozen.getsockname()[1],
            "timeout": full.getsockname()[1],
            "ok": echo_port,
        }
        expected = {target(port): outcome for outcome, port in ports.items()}
        assert dial_all(map(Call, expected), reserved=()) == expected


def test_a_closed_local_port_refuses_even_if_the_kernel_offers_it_as_the_source(monkeypatch):
    closed = free_port()
    monkeypatch.setattr(sockets, "ANY_PORT", (closed, 0, 0))
    assert dial(closed) == "refused"


def test_the_probe_s_own_trouble_is_not_blamed_on_the_path(echo_port):
    assert dial(echo_port, reserved=range(2**16)) is None


def test_no_socket_sits_on_a_reserved_port_or_lingers_on_any(echo_port):
    reserved = {port for port in range(2**16) if port % 8 < 4}
    for _ in range(40):
        with sockets.outgoing("127.0.0.1", echo_port, reserved) as sock:
            sock.connect(("127.0.0.1", echo_port))
            port = sock.getsockname()[1]
        assert port not in reserved
    with socket.socket() as job:
        job.bind(("127.0.0.1", port))


def test_the_listener_echoes_only_so_much_and_outlasts_idle_clients(echo_port):
    idle = [socket.create_connection(("127.0.0.1", echo_port)) for _ in range(listener.MAX_CONNECTIONS + 10)]
    with socket.create_connection(("127.0.0.1", echo_port), timeout=5) as client, client.makefile("rb") as stream:
        client.sendall(b"x" * listener.MAX_CHALLENGE)
        assert len(stream.read()) == listener.MAX_CHALLENGE
    for client in idle:
        client.close()


def test_a_worker_port_is_the_first_that_is_free_and_is_released():
    with socket.create_server(("127.0.0.1", 0)) as job:
        taken, reserved, free = job.getsockname()[1], free_port(), free_port()
        listeners = WorkerPortListeners({reserved})
        listeners.follow(((taken, reserved, free), (taken,)))
    assert listeners.ports == [free]
    assert dial(free) == "ok"
    listeners.follow(())
    assert listeners.ports == []
    wait_for("the port to be free", lambda: dial(free) == "refused")


def test_an_expired_plan_is_not_dialled_but_its_failures_are_remembered(echo_port):
    targets = (target(echo_port, peer="up")._asdict(), target(free_port(), peer="down")._asdict())
    check = EdgeObserver(reserved=())

    def outcomes(plan):
        return {edge.peer: edge.outcome for edge in map(TypeAdapter(Edge).validate_python, check(plan).facts)}

    assert outcomes(EdgePlan(targets=targets)) == {"up": "ok", "down": "refused"}
    for _ in range(2):
        assert outcomes(EdgePlan(targets=targets, expired=True)) == {"down": "untried"}


def test_between_rounds_one_port_of_each_peer_is_tried_and_a_failure_brings_the_next_round_forward(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(edges, "time", clock)
    check = EdgeObserver(reserved=())

    def after(seconds):
        clock.now += seconds
        return check(plan)

    with gcs_stand_in.listening() as port:
        plan = EdgePlan(targets=(target(port, "grpc")._asdict(),))
        first = after(0)
        assert after(edges.HALF_ROUND) is first
        second = after(edges.HALF_ROUND)
        assert (second is first, second.summary) == (False, "1 reached")
    assert after(edges.HALF_ROUND).facts[0]["outcome"] == "refused"


def test_look_ups_keep_a_history():
    check, plan = LookupObserver(), LookupPlan(names=("localhost", "not..legal"))
    check(plan)
    found, illegal = LOOKUPS.validate(check(plan).facts)
    assert "127.0.0.1" in found.addresses
    assert (found.history, illegal.outcome, illegal.history) == ("..", "no-such-name", "xx")


def test_endpoints_need_one_address_that_accepts(monkeypatch, echo_port):
    monkeypatch.setattr(endpoints, "FORBIDDEN", ("127.0.0.9",))  # so that no real one is ever at risk
    with gcs_stand_in.listening() as ipv4_only:
        declared = (("localhost", ipv4_only), ("127.0.0.1", free_port()), ("not..legal", 1), ("127.0.0.9", echo_port))
        seen = map(
            Endpoint.model_validate, endpoints.observe(endpoints.EndpointPlan(endpoints=declared), reserved=()).facts
        )
    assert [each.outcome for each in seen] == ["ok", "refused", "no-such-name", "link-local"]


def test_only_a_process_s_own_listening_ports_are_found(echo_port):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[server.fileno()]) as holder,
    ):
        assert pod_setup.listening_ports(processes.inspect(holder.pid)) == [server.getsockname()[1]]


def test_a_proxy_s_address_and_password_are_not_reported(monkeypatch):
    environ = {
        "HTTP_PROXY": "http://user:hunter2@proxy.test",
        "NO_PROXY": ".svc, user:hunter2@oops",
        "NCCL_SOCKET_IFNAME": "ib",
    }
    monkeypatch.setattr(os, "environ", environ)
    observation = pod_setup.SetupObserver()(views.own_view(), None)
    seen = SETUP.validate(observation.facts)
    assert (seen.proxies, seen.no_proxy, seen.interface_choices) == (
        ("HTTP_PROXY",),
        (".svc",),
        {"NCCL_SOCKET_IFNAME": "ib"},
    )
    assert "lo" in seen.interfaces
    assert "hunter2" not in repr(observation)
