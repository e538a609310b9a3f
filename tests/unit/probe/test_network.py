"""On real loopback sockets."""

import socket
import threading

import pytest

from rayvitals.model.report import Edge, Lookup
from rayvitals_probe import edges, listener, sockets
from rayvitals_probe.lookups import LookupCheck
from rayvitals_probe.settings import Plan, Target
from rig import gcs_stand_in
from rig.loopback_operator import free_port


@pytest.fixture(scope="module")
def echo_port():
    server = listener.Listener(reserved=())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.port


def dial(port, protocol):
    return edges.dial(Target("peer", "127.0.0.1", port, protocol), reserved=())


def test_only_the_right_reply_is_ok(echo_port):
    assert dial(echo_port, "echo") == "ok"
    assert dial(echo_port, "grpc") == "no-reply"
    with gcs_stand_in.listening() as gcs:
        assert [dial(gcs, protocol) for protocol in ("grpc", "tcp", "echo")] == ["ok", "ok", "no-reply"]
    with gcs_stand_in.listening(greeting=b"HTTP/1.1 503 no healthy upstream\r\n") as proxy:
        assert dial(proxy, "grpc") == "no-reply"


def test_a_closed_port_is_refused_and_dropped_handshakes_time_out(monkeypatch):
    assert dial(free_port(), "echo") == "refused"
    monkeypatch.setattr(edges, "CONNECT_TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        assert dial(full.getsockname()[1], "echo") == "timeout"


def test_the_probe_s_own_trouble_is_not_blamed_on_the_path(echo_port):
    assert edges.dial(Target("peer", "127.0.0.1", echo_port, "echo"), reserved=range(2**16)) is None


def test_no_socket_sits_on_a_reserved_port():
    reserved = {port for port in range(2**16) if port % 8 < 4}
    for _ in range(40):
        with sockets.bound(socket.AF_INET, reserved) as sock:
            assert sock.getsockname()[1] not in reserved


def test_the_listener_echoes_only_so_much_and_outlasts_idle_clients(echo_port):
    idle = [socket.create_connection(("127.0.0.1", echo_port)) for _ in range(listener.MAX_CONNECTIONS + 10)]
    with socket.create_connection(("127.0.0.1", echo_port), timeout=5) as client:
        client.sendall(b"x" * listener.MAX_CHALLENGE)
        assert len(sockets.read_exactly(client, 2 * listener.MAX_CHALLENGE)) == listener.MAX_CHALLENGE
    for client in idle:
        client.close()


def test_the_checks_speak_the_controller_s_protocol(echo_port):
    targets = (Target("up", "127.0.0.1", echo_port, "echo"), Target("down", "127.0.0.1", free_port(), "grpc"))
    plan = Plan(names=("localhost", "not..legal"), targets=targets)
    dialled = [Edge(**fact) for fact in edges.EdgeCheck(reserved=())(plan).facts]
    assert {edge.peer: edge.outcome for edge in dialled} == {"up": "ok", "down": "refused"}
    found, illegal = (Lookup(**fact) for fact in LookupCheck()(plan).facts)
    assert "127.0.0.1" in found.addresses
    assert illegal.outcome == "no-such-name"


def test_an_expired_plan_is_not_dialled_but_its_failures_are_remembered(echo_port):
    targets = (Target("up", "127.0.0.1", echo_port, "echo"), Target("down", "127.0.0.1", free_port(), "echo"))
    check = edges.EdgeCheck(reserved=())
    check(Plan(targets=targets))
    for _ in range(2):
        facts = check(Plan(targets=targets, expired=True)).facts
        assert [(fact["peer"], fact["outcome"]) for fact in facts] == [("down", "untried")]
