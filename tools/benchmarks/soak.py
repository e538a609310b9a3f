"""20 minutes of Ray load and worker churn on a healthy cluster."""

import contextlib
import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import MIB, say
from harness.diagnosis import name_of
from harness.sandbox_ray import FAULTS, SandboxRay

MINUTES = 20
LOAD = f"""
import os, time, ray
ray.init(logging_level="ERROR")

@ray.remote(num_cpus=0.5, max_retries=-1, scheduling_strategy="SPREAD")
def work(block):
    until = time.process_time() + 0.1
    while time.process_time() < until:
        pass
    return os.urandom(len(block))

end, done = time.time() + {MINUTES * 60}, 0
while time.time() < end:
    block = ray.put(bytes(2**21))
    done += len(ray.get([work.remote(block) for _ in range(6)]))
    time.sleep(0.5)
print(done)
"""


def memory(ray):
    """Of the head's probe and of the controller, in MiB."""
    probe = ray.exec(ray.head, "sh", "-c", "grep VmRSS /proc/$(pgrep -of 'PROBE_[L]OADER')/status").split()[1]
    controller = re.search(r"(?m)^process_resident_memory_bytes (.*)", ray.metrics())[1]
    return int(probe) / 1024, float(controller) / MIB


def churn(ray):
    """Each minute a worker comes, is replaced, or goes."""

    def replace():
        ray.kubectl("delete", "pod", name_of(ray.workers[0]), "--wait=false")

    def scale(replicas):
        return lambda: ray.patch_spec("workerGroupSpecs/0/replicas", replicas)

    return itertools.cycle([scale(2), replace, scale(1)])


def run(sandbox):
    ray = SandboxRay(sandbox, "soak", workers=1)
    ray.create()
    with contextlib.ExitStack() as stack:
        stack.callback(sandbox.kubectl, "delete", "namespace", ray.namespace, "--wait=false")
        ray.wait_for_pods(count=2)
        ray.wait_until_healthy()
        load = stack.enter_context(ThreadPoolExecutor()).submit(ray.exec, ray.head, "python", "-c", LOAD)
        start, changes, samples, seen, pods = time.monotonic(), churn(ray), [], set(), set()
        while not load.done():
            if time.monotonic() - start >= 60 * len(samples):
                samples.append(memory(ray))
                next(changes)()
            seen |= {(each["status"], each["reason"]) for each in ray.conditions().values()}
            pods |= set(map(name_of, ray.workers))
            time.sleep(5)
        warnings = [event["message"] for event in ray.events() if event["type"] == "Warning"]
        say(f"{load.result().split()[-1]} tasks on {len(pods)} worker pods in turn")
        say(f"errors or warnings seen: {sorted(reason for _, reason in seen if reason in FAULTS)}")
        say(f"Warning Events: {warnings}")
        say(f"Unknown seen: {sorted(reason for status, reason in seen if status == 'Unknown')}")
        for name, series in zip(("the head's probe", "the controller"), zip(*samples, strict=True), strict=True):
            say(f"RSS of {name}, every 5 minutes: {', '.join(f'{each:.1f}' for each in series[::5])} MiB")
