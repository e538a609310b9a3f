"""Simulated pods: real API objects with real tokens, whose probes are coroutines."""

import asyncio
import base64
import gc
import json
import ssl
from collections import Counter
from datetime import UTC, datetime, timedelta

import aiohttp
import yaml

from benchmarks.simulated_probe import SimulatedProbe
from rayvitals.model import names
from sandbox import manifests
from sandbox.kuberay import pods

PARALLEL = 16


def address_of(number):
    return f"127.1.{number // 250}.{number % 250 + 1}"


def _running(pod, address, age):
    started = (datetime.now(UTC) - timedelta(seconds=age)).strftime("%Y-%m-%dT%H:%M:%SZ")
    fixed = {
        "imageID": "sha256:" + "a" * 64,
        "ready": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": started}},
    }
    ray, sidecar = (
        {"name": each[0]["name"], "image": each[0]["image"], **fixed}
        for each in (pod["spec"]["containers"], pod["spec"]["initContainers"])
    )
    status = {"phase": "Running", "startTime": started, "podIP": address, "podIPs": [{"ip": address}]}
    return {"status": status | {"containerStatuses": [ray], "initContainerStatuses": [sidecar]}}


class Simulation:
    def __init__(self, kube, operator):
        config = yaml.safe_load(kube.kubeconfig.read_text())
        self._server, self._token = config["clusters"][0]["cluster"]["server"], config["users"][0]["user"]["token"]
        self._port = operator.controller.tls_port
        ca = kube.get("secret", "rayvitals-tls", namespace="rayvitals")["data"]["ca.crt"]
        self._tls = ssl.create_default_context(cadata=base64.b64decode(ca).decode())
        self._tls.set_ecdh_curve("X25519")  # OpenSSL's usual choice, whatever this machine prefers
        self._turns = asyncio.Semaphore(PARALLEL)
        self.probes = []
        self.answers = Counter()

    async def api(self, session, method, path, body):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        async with session.request(
            method, self._server + path, data=json.dumps(body), headers=headers, ssl=False
        ) as answer:
            assert answer.ok, await answer.text()
            return await answer.json()

    async def populate(self, sizes):
        """A cluster of each size."""
        async with aiohttp.ClientSession() as session:
            for size in sizes:
                manifest = manifests.ray_cluster(f"sim-{len(self.probes)}", "default", size - 1)
                cluster = await self.api(session, "POST", "/apis/ray.io/v1/namespaces/default/rayclusters", manifest)
                await self.api(session, "POST", "/api/v1/namespaces/default/services", pods.head_service(cluster))
                group, first = cluster["spec"]["workerGroupSpecs"][0], len(self.probes)
                wanted = [pods.head_pod(cluster), *(pods.worker_pod(cluster, group, n) for n in range(size - 1))]
                added = (
                    self.add(session, pod, n, address_of(n), address_of(first)) for n, pod in enumerate(wanted, first)
                )
                self.probes += await asyncio.gather(*added)

    async def join(self, cluster, count):
        """Workers for a cluster on loopback. They all have its address, so that a real probe can dial them."""
        group = cluster["spec"]["workerGroupSpecs"][0]
        async with aiohttp.ClientSession() as session:
            added = (self.add(session, pods.worker_pod(cluster, group, n), n, *["127.0.0.1"] * 2) for n in range(count))
            self.probes += await asyncio.gather(*added)

    async def add(self, session, manifest, number, address, heads, age=600):
        manifest["spec"]["nodeName"] = f"node{number // 4}"
        path = "/api/v1/namespaces/default"
        async with self._turns:
            pod = await self.api(session, "POST", f"{path}/pods", manifest)
            while pod["spec"].get("initContainers", [{}])[0].get("name") != names.SIDECAR:  # the webhook was too slow
                await self.api(session, "DELETE", f"{path}/pods/{pod['metadata']['name']}", {"gracePeriodSeconds": 0})
                pod = await self.api(session, "POST", f"{path}/pods", manifest)
            name = pod["metadata"]["name"]
            await self.api(session, "PATCH", f"{path}/pods/{name}/status", _running(pod, address, age))
            spec = {
                "audiences": [names.TOKEN_AUDIENCE],
                "expirationSeconds": 4 * 3600,
                "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": name},
            }
            token = await self.api(session, "POST", f"{path}/serviceaccounts/default/token", {"spec": spec})
        return SimulatedProbe(address, heads, token["status"]["token"])

    async def report_forever(self):
        gc.freeze()  # a pause of this process would look like one of the controller
        gc.set_threshold(500_000)
        await asyncio.gather(*(self.report(probe) for probe in self.probes))

    async def report(self, probe, **options):
        try:
            await probe.run(self._port, self._tls, self.answers, **options)
        finally:
            probe.hang_up()
