"""The webhook's answer for a worker pod, against a bare aiohttp handler over the same TLS."""

import http.client
import json
import ssl
import sys
import time

from benchmarks.measuring import percentile, say
from harness.diagnosis import Diagnosis
from harness.loopback_operator import LoopbackOperator, free_port
from sandbox import ControlPlane, manifests, wait_for
from sandbox.kuberay import pods
from sandbox.processes import Daemons

REQUESTS = 5000
# It parses the review and says "allowed", as any webhook must.
BARE = """
import sys
from datetime import UTC, datetime
from aiohttp import web
from rayvitals.serving import pki, tls
async def handle(request):
    uid = (await request.json())["request"]["uid"]
    return web.json_response({"kind": "AdmissionReview", "response": {"uid": uid, "allowed": True}})
identity, app = tls.Identity(), web.Application()
identity.load(pki.renewed({}, ["127.0.0.1"], datetime.now(UTC)))
app.router.add_post("/inject", handle)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), ssl_context=identity.context, access_log=None)
"""


def caller(port, body):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)

    def call():
        start = time.perf_counter()
        connection.request("POST", "/inject", body, {"Content-Type": "application/json"})
        answer = connection.getresponse().read()
        return time.perf_counter() - start, answer

    return call


def run():
    with ControlPlane() as kube, LoopbackOperator(kube) as operator:
        operator.controller.stop()
        kube.apply(manifests.ray_cluster("demo", "default"))
        cluster = Diagnosis(kube, "default", "demo").resource()
        pod = pods.worker_pod(cluster, cluster["spec"]["workerGroupSpecs"][0], 0)
        pod["spec"]["serviceAccountName"] = "default"
        body = json.dumps(
            {"request": {"uid": "1", "operation": "CREATE", "namespace": "default", "object": pod}}
        ).encode()
        daemons, port = Daemons(kube.workdir), free_port()
        try:
            daemons.start("bare", sys.executable, "-uc", BARE, port)
            wait_for("the bare server", lambda: "Running" in (kube.workdir / "bare.log").read_text())
            calls = {"rayvitals": caller(operator.webhook.tls_port, body), "bare": caller(port, body)}
            assert b'"patch"' in calls["rayvitals"]()[1]
            taken = {name: [] for name in calls}
            for _ in range(REQUESTS):  # in turn, so that both meet the same noise
                for name, call in calls.items():
                    taken[name].append(1000 * call()[0])
        finally:
            daemons.stop()
    for name, times in taken.items():
        say(f"{name}: p50 {percentile(times, 0.5):.2f} ms, p99 {percentile(times, 0.99):.2f} ms")
    say(f"p99 is {percentile(taken['rayvitals'], 0.99) / percentile(taken['bare'], 0.99):.1f} times the bare one")
