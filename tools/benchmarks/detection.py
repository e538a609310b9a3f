"""From a fault to its condition, and back. The three faults are made together, 20 times."""

import contextlib
import random
import time

from benchmarks.measuring import percentile, say
from harness.sandbox_ray import SandboxRay
from sandbox import wait_for

TRIALS = 20


def seconds_until(ray, status, since):
    """`since` has, for each condition, when its fault was made or mended."""
    taken = {}

    def has_all():
        conditions, now = ray.conditions(), time.monotonic()
        for name in since.keys() - taken.keys():
            if conditions[name]["status"] == status:
                taken[name] = now - since[name]
        return len(taken) == len(since)

    wait_for(f"all to be {status}", has_all, timeout=120, interval=0.2)
    return taken


def run(sandbox):
    ray, dice = SandboxRay(sandbox, "detection"), random.Random(0)
    ray.create()
    try:
        ray.wait_for_pods()
        ray.wait_until_healthy()
        wait_for("the pods' grace to end", lambda: min(ray.ages()) > 45)
        one, other = ray.workers
        # The slowest to make comes first, and each is timed from when it is done.
        faults = {
            "PackagesConsistent": lambda: ray.package_installed(one),
            "ScratchAvailable": lambda: ray.filled(other),
            "PeersReachable": lambda: ray.cut(one, other),
        }
        trials = {"False": [], "True": []}
        for _ in range(TRIALS):
            time.sleep(dice.uniform(0, 5))  # so as to meet the probes' rounds at every phase
            undoing, since = {}, {}
            for condition, fault in faults.items():
                undoing[condition] = contextlib.ExitStack()
                undoing[condition].enter_context(fault())
                since[condition] = time.monotonic()
            trials["False"].append(seconds_until(ray, "False", since))
            for condition, stack in undoing.items():
                stack.close()
                since[condition] = time.monotonic()
            trials["True"].append(seconds_until(ray, "True", since))
        for condition in faults:
            for status, results in trials.items():
                taken = [each[condition] for each in results]
                say(f"{condition} to {status}: p50 {percentile(taken, 0.5):.1f} s, p95 {percentile(taken, 0.95):.1f} s")
    finally:
        sandbox.kubectl("delete", "namespace", ray.namespace, "--wait=false")
