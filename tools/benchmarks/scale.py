"""The controller with 5,000 and with 10,000 simulated pods on a real API server, and the first release's with 5,000."""

import asyncio
import contextlib
import re
import time

from benchmarks.measuring import MIB, cpu_seconds, resident, say
from benchmarks.simulation import Simulation
from harness import releases
from harness.loopback_operator import LoopbackOperator
from rayvitals.serving.process import raise_file_limit
from sandbox import ControlPlane, wait_for

CLUSTERS, SIZE = 200, 25  # twice over
SETTLING = 100  # for the pacing to reach its slowest
WINDOW = 120  # one full list of the API, and four scrapes
SCRAPE_INTERVAL = 30
PATIENCE = 900


class Fleet:
    def __init__(self, kube, operator):
        self._kube, self._operator, self._controller = kube, operator, operator.controller
        self._simulation, self.label = Simulation(kube, operator), ""

    async def grow(self):
        self._controller.stop()
        self._operator.webhook.restart()
        await self._simulation.populate([SIZE] * CLUSTERS)
        self._operator.webhook.stop()

    def play(self, first_release):
        self.label = f"{first_release or 'this version'}, {len(self._simulation.probes):,} pods"
        for probe in self._simulation.probes:
            probe.is_first_release = bool(first_release)

    @contextlib.asynccontextmanager
    async def reporting(self):
        """Starts the probes and the controller, and waits until every cluster is healthy."""
        self.play(None)
        reporting = asyncio.create_task(self._simulation.report_forever())
        try:
            say(f"{self.label}: all healthy {await self._start(SCRAPE_INTERVAL):.0f} s after a first start")
            await asyncio.to_thread(wait_for, "the last status writes", self._are_written, PATIENCE, 5)
            yield
        finally:
            reporting.cancel()
            await asyncio.gather(reporting, return_exceptions=True)
            self._controller.stop()

    async def restart(self):
        before = await asyncio.to_thread(self._transitions)
        taken = await self._start(2)
        await asyncio.sleep(10)
        changed = (await asyncio.to_thread(self._transitions)).items() - before.items()
        say(
            f"{self.label}: all healthy {taken:.0f} s after a restart began, {len(changed)} conditions changed status,"
            f" RSS {resident(self._controller.pid) / MIB:.0f} MiB"
        )

    async def rest(self):
        await asyncio.sleep(SETTLING)
        pid, answers = self._controller.pid, self._simulation.answers
        answers.clear()
        start, spent, writes = time.monotonic(), cpu_seconds(pid), len(self._kube.audit_events())
        for number in range(1, WINDOW // SCRAPE_INTERVAL + 1):
            await asyncio.sleep(start + number * SCRAPE_INTERVAL - time.monotonic())
            healthy = await asyncio.to_thread(self._healthy)
        say(
            f"{self.label}: {(cpu_seconds(pid) - spent) / (time.monotonic() - start):.2f} cores at rest,"
            f" RSS {resident(pid) / MIB:.0f} MiB (peak {resident(pid, 'VmHWM') / MIB:.0f}), {healthy} healthy,"
            f" {len(self._kube.audit_events()) - writes} status writes, answers {dict(answers)}"
        )

    async def _start(self, poll_interval):
        """Returns the seconds from the signal to stop. A scrape is the only sign of a verdict that needs no write."""
        start = time.monotonic()
        await asyncio.to_thread(self._controller.stop)
        await asyncio.to_thread(self._controller.start)
        while await asyncio.to_thread(self._healthy) < len(self._simulation.probes) // SIZE:
            assert time.monotonic() - start < PATIENCE, self._simulation.answers
            await asyncio.sleep(poll_interval)
        return time.monotonic() - start

    def _healthy(self):
        return len(re.findall(r'condition="Healthy".*status="true"} 1', self._controller.get("/metrics", 60)[1]))

    def _transitions(self):
        return {
            (cluster["metadata"]["name"], each["type"]): (each["status"], each["lastTransitionTime"])
            for cluster in self._kube.get("rayclusters")["items"]
            for each in cluster.get("status", {}).get("conditions", ())
        }

    def _are_written(self):
        statuses = [status for (_, kind), (status, _) in self._transitions().items() if kind.endswith("/Healthy")]
        return statuses.count("True") == len(self._simulation.probes) // SIZE


async def measure(kube, operator):
    fleet, controller = Fleet(kube, operator), operator.controller
    await fleet.grow()
    ours = controller.command, controller.arguments
    async with fleet.reporting():
        await fleet.restart()
        with releases.first() as (release, python):
            controller.command = (*python, "-m", "rayvitals")
            controller.arguments = [each for each in ours[1] if not each.startswith("--controller-service")]
            fleet.play(release)
            await fleet.restart()
            await fleet.rest()
    controller.command, controller.arguments = ours
    await fleet.grow()
    async with fleet.reporting():
        await fleet.rest()


def run():
    raise_file_limit()
    with ControlPlane() as kube, LoopbackOperator(kube) as operator:
        asyncio.run(measure(kube, operator))
