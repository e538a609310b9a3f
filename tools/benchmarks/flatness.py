"""One real sidecar on loopback, in the image view, among 3 and among 2,000 simulated pods."""

import asyncio
import contextlib
import re
import threading
import time

from benchmarks.measuring import cpu_seconds, family, say
from benchmarks.sidecar import WINDOW, cost
from benchmarks.simulation import Simulation
from harness import gcs_stand_in
from harness.loopback_operator import LoopbackOperator
from harness.loopback_ray import LoopbackRay
from rayvitals.serving.process import raise_file_limit
from rayvitals_probe import sockets
from rayvitals_probe.listener import Listener
from sandbox import ControlPlane


async def measure(simulation, ray, count, ports):
    await simulation.join(ray.resource(), count - len(ray.members))
    for probe in simulation.probes:
        probe.listener_port, *probe.raylet_ports = ports
    reporting = asyncio.create_task(simulation.report_forever())
    await asyncio.to_thread(ray.start().wait_for, "PeersReachable", "True", None, 300)
    await asyncio.sleep(30)
    (worker,) = ray.workers
    pids = family(worker.pid)[1:3]  # less the stand-in for the container runtime
    start, spent = time.monotonic(), sum(map(cpu_seconds, pids))
    await asyncio.sleep(WINDOW)
    targets = re.findall(r"(\d+) reached", worker.log.read_text())[-1]
    say(f"{count} pods, {targets} targets: {cost(pids, spent, time.monotonic() - start)}")
    reporting.cancel()
    await asyncio.gather(reporting, return_exceptions=True)


def run():
    raise_file_limit()
    for count in (3, 2000):
        with contextlib.ExitStack() as stack:
            kube = stack.enter_context(ControlPlane())
            simulation = Simulation(kube, stack.enter_context(LoopbackOperator(kube)))
            # What the simulated pods offer to be dialled on.
            echo = Listener(sockets.listening(sockets.ANY_PORT, ()))
            threading.Thread(target=echo.serve, daemon=True).start()
            stack.callback(echo.close)
            ports = [echo.port, *(stack.enter_context(gcs_stand_in.listening()) for _ in range(2))]
            ray = stack.enter_context(LoopbackRay(kube, "default", workers=1))
            asyncio.run(measure(simulation, ray, count, ports))
