"""How much later the Ray container starts with the sidecar than without."""

import statistics
import time

from benchmarks.measuring import say
from harness.diagnosis import name_of
from harness.sandbox_ray import SandboxRay
from sandbox import wait_for

TRIALS = 10


def seconds_to_start(ray, inject):
    """From before the cluster is made, to the head's first instruction. Both clocks are this machine's."""
    ray.manifest["metadata"]["annotations"]["rayvitals.io/inject"] = inject
    before = time.time()
    ray.kube.apply(ray.manifest)
    pod = wait_for("the pod", ray.pods)[0]
    assert (len(pod["spec"].get("initContainers", ())) == 1) == (inject == "true")
    started = wait_for("its first line", lambda: ray.kubectl("logs", name_of(pod), "--container=ray-head", check=False))
    ray.kubectl("delete", "raycluster", ray.name, "--wait=false")
    ray.kubectl("delete", "pod", name_of(pod), "--grace-period=1", "--ignore-not-found")
    return float(started) - before


def run(sandbox):
    sandbox.create_namespace("starting")
    taken = {"true": [], "false": []}
    try:
        for trial in range(TRIALS):
            for inject, times in taken.items():
                ray = SandboxRay(sandbox, "starting", f"{inject}-{trial}", workers=0)
                head = ray.manifest["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]
                head["command"] = ["date +%s.%N && exec sleep 600"]
                times.append(seconds_to_start(ray, inject))
    finally:
        sandbox.kubectl("delete", "namespace", "starting", "--wait=false")
    with_it, without = (statistics.median(times) for times in taken.values())
    say(f"median of {TRIALS}: {with_it:.2f} s with, {without:.2f} s without, so {with_it - without:.2f} s more")
