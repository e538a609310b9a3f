"""1,000 short RayJobs an hour for 20 minutes, with simulated pods and KubeRay on a real API server."""

import asyncio
import contextlib
import re
import time
from collections import Counter

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.measuring import MIB, resident, say
from benchmarks.simulation import Simulation, address_of
from harness.loopback_operator import LoopbackOperator
from sandbox import ControlPlane, manifests
from sandbox.kuberay import pods

MINUTES, JOBS_PER_HOUR = 20, 1000
STARTING, RUNNING, KEPT = 10, 60, 60  # seconds: until Ray has a job, while it runs, and from its end to its deletion
RAY, CORE = "/apis/ray.io/v1/namespaces/default", "/api/v1/namespaces/default"
SUCCEEDED = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED", "succeeded": 1}
FAILED = {"jobDeploymentStatus": "Failed", "jobStatus": "FAILED", "reason": "AppFailed", "failed": 1}
FAILED["message"] = "Job entrypoint command failed with exit code 1, last available logs"


def our_writes(kube):
    """By resource. The simulation never applies, and creates or deletes none of the others."""
    families = text_string_to_metric_families(kube.kubectl("get", "--raw=/metrics"))
    writes = Counter()
    for sample in next(each for each in families if each.name == "apiserver_request").samples:
        verb, resource = sample.labels["verb"], sample.labels["resource"]
        is_ours = verb == "APPLY" or resource in ("events", "tokenreviews", "raydiagnoses", "configmaps")
        if is_ours and verb not in ("GET", "LIST", "WATCH"):
            writes[resource] += int(sample.value)
    return writes


async def play(simulation, session, number):
    """One job of a head and a worker. Every tenth fails."""

    def api(method, path, body=None):
        return simulation.api(session, method, path, body or {"gracePeriodSeconds": 0})

    def set_status(**status):
        return api("PATCH", f"{RAY}/rayjobs/{name}/status", {"status": status})

    name = f"job-{number}"
    manifest = manifests.ray_job(name, "default", "python train.py", workers=1, submissionMode="HTTPMode")
    job = await api("POST", f"{RAY}/rayjobs", manifest)
    await set_status(jobDeploymentStatus="Initializing", rayClusterName=name, jobId=name)
    manifest = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "spec": job["spec"]["rayClusterSpec"]}
    owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": name, "uid": job["metadata"]["uid"]}
    manifest["metadata"] = {"name": name, "ownerReferences": [owner | {"controller": True}]}
    cluster = await api("POST", f"{RAY}/rayclusters", manifest)
    service = await api("POST", f"{CORE}/services", pods.head_service(cluster))
    await asyncio.sleep(2)
    wanted = pods.head_pod(cluster), pods.worker_pod(cluster, cluster["spec"]["workerGroupSpecs"][0], 0)
    probes = [
        await simulation.add(session, pod, n, address_of(n), address_of(2 * number), age=0)
        for n, pod in enumerate(wanted, 2 * number)
    ]
    reporting = asyncio.gather(*(simulation.report(probe, is_new=True) for probe in probes))
    await asyncio.sleep(STARTING)
    await api("PATCH", f"{RAY}/rayclusters/{name}/status", {"status": {"state": "ready"}})
    await set_status(jobDeploymentStatus="Running", jobStatus="RUNNING", dashboardURL=f"{name}-head-svc:8265")
    await asyncio.sleep(RUNNING)
    await set_status(**(SUCCEEDED if number % 10 else FAILED))
    await api("DELETE", f"{RAY}/rayclusters/{name}")
    await api("DELETE", f"{CORE}/services/{service['metadata']['name']}")
    await api("DELETE", f"{CORE}/pods?labelSelector=ray.io/cluster={name}")
    reporting.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await reporting
    await asyncio.sleep(KEPT)
    await api("DELETE", f"{RAY}/rayjobs/{name}")


async def measure(kube, operator, minutes):
    simulation, count = Simulation(kube, operator), JOBS_PER_HOUR * minutes // 60
    before, start, samples = our_writes(kube), time.monotonic(), []
    async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as jobs:
        for number in range(count):
            jobs.create_task(play(simulation, session, number))
            await asyncio.sleep(start + (number + 1) * 3600 / JOBS_PER_HOUR - time.monotonic())
            if time.monotonic() - start > 120 * (len(samples) + 1) - 5:
                samples.append(resident(operator.controller.pid) / MIB)
    await asyncio.sleep(5)  # for the last diagnosis to be deleted
    writes = our_writes(kube) - before
    outcomes = re.findall(r'job_outcomes_total{.*outcome="(\w+)".*} (\d+)', operator.metrics())
    say(f"{count} jobs: {', '.join(f'{number} {outcome}' for outcome, number in outcomes)}")
    say(f"the controller's RSS, every 2 minutes: {', '.join(f'{each:.1f}' for each in samples)} MiB")
    by_resource = ", ".join(f"{number / count:.1f} {resource}" for resource, number in writes.most_common())
    say(f"{writes.total() / count:.1f} API writes for each job: {by_resource}")


def run(minutes=MINUTES):
    with ControlPlane() as kube, LoopbackOperator(kube) as operator:
        asyncio.run(measure(kube, operator, minutes))
