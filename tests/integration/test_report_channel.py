"""What the controller accepts as a report, and from whom."""

import base64
import contextlib
import http.client
import json
import os
import socket
import ssl
import time
from types import SimpleNamespace

import pytest

from harness.loopback_ray import LoopbackRay
from rayvitals_probe import channel
from rayvitals_probe.settings import Settings
from sandbox import wait_for

REPORT = {"protocol": 1, "machine": "x86_64", "listener_port": 40000}


@pytest.fixture
def idle_ray(kube, operator, namespace):
    with LoopbackRay(kube, namespace, workers=1) as cluster:
        for member in cluster.members:
            member.mark_running()
        cluster.wait_for("ProbesReporting", "Unknown", "NoReport")
        yield cluster


@pytest.fixture
def post(kube, operator):
    ca = base64.b64decode(kube.get("secret", "rayvitals-tls", namespace="rayvitals")["data"]["ca.crt"]).decode()
    context = ssl.create_default_context(cadata=ca)

    def send(token, body=REPORT):
        connection = http.client.HTTPSConnection("127.0.0.1", operator.controller.tls_port, context=context)
        payload = body if isinstance(body, bytes) else json.dumps(body)
        connection.request("POST", "/v1/reports", payload, {"Authorization": f"Bearer {token}"})
        with connection.getresponse() as response:
            answer = response.status, response.read().decode()
        connection.close()
        return answer

    return send


def once_allowed(send):
    return wait_for("the rate limit to pass", lambda: (answer := send())[0] != 429 and answer)


def test_a_report_speaks_only_for_the_token_s_pod(idle_ray, post):
    (worker,) = idle_ray.workers
    status, plan = post(worker.token(), {**REPORT, "pod": idle_ray.head.name})
    assert status == 200
    assert [target["address"] for target in json.loads(plan)["targets"]] == ["127.0.0.1"]

    def only_the_head_is_silent():
        message = idle_ray.conditions()["ProbesReporting"]["message"]
        return idle_ray.head.name in message and worker.name not in message

    wait_for("the report to count", only_the_head_is_silent)


def test_tokens_that_are_not_a_live_ray_pod_s_own_are_refused(idle_ray, post):
    head, (worker,) = idle_ray.head, idle_ray.workers
    unbound = idle_ray.kubectl("create", "token", "default", "--audience=rayvitals.io").strip()
    # The head's claims under the worker's signature.
    forged = ".".join([*head.token().split(".")[:2], worker.token().split(".")[2]])
    assert post("") == (401, "this is not a pod's service account token")
    assert post(unbound) == (401, "this is not a pod's service account token")
    assert post(head.token(audience="api")) == (401, "the token's audience is not rayvitals.io")
    assert post(forged) == (401, "the API server does not accept the token")

    token = worker.token()
    assert post(token)[0] == 200
    worker.delete()
    wait_for("the deleted pod's token to be refused", lambda: post(token)[0] == 401)


def test_bad_reports_are_refused_with_the_cause(idle_ray, post):
    token = idle_ray.head.token()
    assert once_allowed(lambda: post(token, b"{"))[1].startswith("malformed report: body: Invalid JSON")
    assert once_allowed(lambda: post(token, {**REPORT, "listener_port": 0}))[1].startswith(
        "malformed report: listener_port"
    )
    assert once_allowed(lambda: post(token, {**REPORT, "padding": "x" * 600_000}))[0] == 413
    assert once_allowed(lambda: post(token))[0] == 200
    assert (429, "reports come too often") in [post(token) for _ in range(5)]


def test_the_controller_holds_more_connections_than_its_soft_limit_on_files_allows(
    idle_ray, post, operator, monkeypatch
):
    controller = operator.controller
    monkeypatch.setattr(controller, "command", ("prlimit", "--nofile=64:", *controller.command))
    controller.restart()
    with contextlib.ExitStack() as held:
        for _ in range(100):
            held.enter_context(socket.create_connection(("127.0.0.1", controller.tls_port)))
        assert post(idle_ray.head.token())[0] == 200
        assert len(os.listdir(f"/proc/{controller.pid}/fd")) > 100


def test_a_probe_with_a_wrong_clock_measures_it_and_a_warning_follows(idle_ray, operator, monkeypatch):
    def probe_of(pod):
        token = pod.folder / "token"
        token.write_text(pod.token())
        (pinned,) = [
            each for each in pod.resource["spec"]["initContainers"][0]["env"] if each["name"] == "PROBE_SETTINGS"
        ]
        return channel.Channel(Settings.parse(pinned["value"])._replace(token_path=str(token)))

    def report(probe):
        with contextlib.suppress(channel.NotDelivered):  # too often
            probe.exchange({**REPORT, "clock_offset": probe.clock_offset})

    head, worker = probe_of(idle_ray.head), probe_of(idle_ray.workers[0])

    def skew_findings():
        report(head)
        with monkeypatch.context() as patch:  # no namespace can give one process another wall clock
            patch.setattr(channel, "time", SimpleNamespace(time=lambda: time.time() + 90))
            report(worker)
        findings = idle_ray.samples(operator.metrics(), "rayvitals_findings")
        return [labels for labels, _ in findings if labels["reason"] == "ClockSkew"]

    assert wait_for("the finding", skew_findings) == [
        {"condition": "PeersReachable", "reason": "ClockSkew", "severity": "warning"}
    ]
    assert (head.clock_offset, worker.clock_offset) == (pytest.approx(0, abs=1), pytest.approx(90, abs=1))
