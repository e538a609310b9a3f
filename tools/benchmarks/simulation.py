"""Simulated pods: real API objects with real tokens, whose probes are coroutines that send what a real one would."""

import asyncio
import asyncio.sslproto
import base64
import json
import random
import resource
import ssl
from collections import Counter
from datetime import UTC, datetime, timedelta

import aiohttp
import yaml

from harness.builders import PACKAGES, Cluster, as_sent
from rayvitals.model import names
from sandbox import manifests
from sandbox.kuberay import pods

INTERVAL = 10.0
PARALLEL = 16
INVENTORY = PACKAGES | {f"package-{n}": f"1.{n}" for n in range(300 - len(PACKAGES))}


def make_room():
    """For thousands of connections."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    asyncio.sslproto.SSLProtocol.max_size = 16 * 1024


def _address(number):
    return f"127.1.{number // 250}.{number % 250 + 1}"


def _running(pod, address):
    started = (datetime.now(UTC) - timedelta(minutes=10)).strftime("%Y-%m-%dT%H:%M:%SZ")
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
    """A simulated probe dials nothing: its edges are made up from its plan."""

    def __init__(self, kube, operator):
        config = yaml.safe_load(kube.kubeconfig.read_text())
        self._server, self._token = config["clusters"][0]["cluster"]["server"], config["users"][0]["user"]["token"]
        self._reports = f"https://127.0.0.1:{operator.controller.tls_port}/v1/reports"
        ca = kube.get("secret", "rayvitals-tls", namespace="rayvitals")["data"]["ca.crt"]
        self._tls = ssl.create_default_context(cadata=base64.b64decode(ca).decode())
        self._turns = asyncio.Semaphore(PARALLEL)
        self.healthy = as_sent(Cluster(workers=0).reports["head"].report)
        self.pods = []  # as (address, the head's address, token)
        self.answers = Counter()

    async def _api(self, session, method, path, body):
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
            for number, size in enumerate(sizes):
                manifest = manifests.ray_cluster(f"sim-{number}", "default", size - 1)
                cluster = await self._api(session, "POST", "/apis/ray.io/v1/namespaces/default/rayclusters", manifest)
                await self._api(session, "POST", "/api/v1/namespaces/default/services", pods.head_service(cluster))
                group, first = cluster["spec"]["workerGroupSpecs"][0], len(self.pods)
                wanted = [pods.head_pod(cluster), *(pods.worker_pod(cluster, group, n) for n in range(size - 1))]
                added = (
                    self._add(session, pod, n, _address(n), _address(first)) for n, pod in enumerate(wanted, first)
                )
                self.pods += await asyncio.gather(*added)

    async def join(self, cluster, count):
        """Workers for a cluster on loopback. They all have its address, so that a real probe can dial them."""
        group = cluster["spec"]["workerGroupSpecs"][0]
        async with aiohttp.ClientSession() as session:
            added = (
                self._add(session, pods.worker_pod(cluster, group, n), n, *["127.0.0.1"] * 2) for n in range(count)
            )
            self.pods += await asyncio.gather(*added)

    async def _add(self, session, manifest, number, address, heads):
        manifest["spec"]["nodeName"] = f"node{number // 4}"
        path = "/api/v1/namespaces/default"
        async with self._turns:
            pod = await self._api(session, "POST", f"{path}/pods", manifest)
            while pod["spec"].get("initContainers", [{}])[0].get("name") != names.SIDECAR:  # the webhook was too slow
                await self._api(session, "DELETE", f"{path}/pods/{pod['metadata']['name']}", {"gracePeriodSeconds": 0})
                pod = await self._api(session, "POST", f"{path}/pods", manifest)
            name = pod["metadata"]["name"]
            await self._api(session, "PATCH", f"{path}/pods/{name}/status", _running(pod, address))
            spec = {
                "audiences": [names.TOKEN_AUDIENCE],
                "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": name},
            }
            token = await self._api(session, "POST", f"{path}/serviceaccounts/default/token", {"spec": spec})
        return address, heads, token["status"]["token"]

    async def report_forever(self):
        await asyncio.gather(*(self._probe(*pod) for pod in self.pods))

    def _report(self, address, head, plan):
        is_known = plan.get("inventory_digest") == "digest"
        return self.healthy | {
            "has_news": not is_known,
            "hostname": {"outcome": "ok", "addresses": [address]},
            "wiring": self.healthy["wiring"] | {"advertised": address},
            "lookups": [
                {"name": name, "outcome": "ok", "addresses": [head], "took": 0.001} for name in plan.get("names", ())
            ],
            "edges": [
                target | {"outcome": "ok", "lasted": 60, "round_trip": 0.0002} for target in plan.get("targets", ())
            ],
            "inventory": self.healthy["inventory"] | {"packages": None if is_known else INVENTORY},
        }

    async def _probe(self, address, head, token):
        plan, pause, headers = {}, 1, {"Authorization": f"Bearer {token}"}
        await asyncio.sleep(random.uniform(0, INTERVAL))
        # Each keeps a connection of its own, as a real one does.
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, keepalive_timeout=60)
        ) as session:
            while True:
                try:
                    async with session.post(
                        self._reports, json=self._report(address, head, plan), headers=headers
                    ) as answer:
                        outcome, plan = answer.status, await answer.json() if answer.ok else plan
                except aiohttp.ClientError as error:
                    outcome = type(error).__name__
                self.answers[outcome] += 1
                if outcome == 200:
                    pause = 1
                    await asyncio.sleep(INTERVAL)
                else:
                    await asyncio.sleep(pause * random.uniform(1, 1.25))
                    pause = min(2 * pause, INTERVAL)
