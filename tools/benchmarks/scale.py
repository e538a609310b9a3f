"""The controller with 500 and with 5,000 simulated pods in 200 clusters, on a real API server."""

import asyncio
import re
import time

from benchmarks.measuring import MIB, cpu_seconds, resident, say
from benchmarks.simulation import Simulation, make_room
from harness.loopback_operator import LoopbackOperator
from sandbox import ControlPlane

CLUSTERS = 200
WINDOW = 120  # one full list of the API, and four scrapes
SCRAPE_INTERVAL = 30


def healthy(metrics):
    return len(re.findall(r'condition="Healthy".*status="true"} 1', metrics))


async def measure(kube, operator, count):
    simulation, controller = Simulation(kube, operator), operator.controller
    controller.stop()
    await simulation.populate([count // CLUSTERS + (number < count % CLUSTERS) for number in range(CLUSTERS)])
    operator.webhook.stop()
    start = time.monotonic()
    await asyncio.to_thread(controller.restart)
    reporting = asyncio.create_task(simulation.report_forever())
    while healthy(await asyncio.to_thread(operator.metrics)) < CLUSTERS:
        assert time.monotonic() - start < 600, simulation.answers
        await asyncio.sleep(5)
    settled = time.monotonic() - start
    await asyncio.sleep(30)  # for the last status writes

    simulation.answers.clear()
    start, spent, writes = time.monotonic(), cpu_seconds(controller.pid), len(kube.audit_events())
    for _ in range(WINDOW // SCRAPE_INTERVAL):
        await asyncio.sleep(SCRAPE_INTERVAL)
        metrics = await asyncio.to_thread(operator.metrics)
    cores = (cpu_seconds(controller.pid) - spent) / (time.monotonic() - start)
    say(
        f"{count} pods: {cores:.2f} cores, RSS {resident(controller.pid) / MIB:.0f} MiB"
        f" (peak {resident(controller.pid, 'VmHWM') / MIB:.0f}), {len(kube.audit_events()) - writes} status writes,"
        f" {healthy(metrics)} healthy {settled:.0f} s after a start, {metrics.count(chr(10))} lines of metrics,"
        f" answers {dict(simulation.answers)}"
    )
    reporting.cancel()
    await asyncio.gather(reporting, return_exceptions=True)


def run(counts=(500, 5000)):
    make_room()
    for count in counts:
        with ControlPlane() as kube, LoopbackOperator(kube) as operator:
            asyncio.run(measure(kube, operator, count))
