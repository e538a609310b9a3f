"""Ray's task throughput, and a job's time from start to finish, with and without the sidecars."""

import re
import statistics
import time

from benchmarks.measuring import say
from harness.sandbox_jobs import SandboxJob
from sandbox import wait_for

TRIALS = 4
TASKS = 10_000
WORK = f"""\
import time, ray
ray.init(logging_level="ERROR")
nothing = ray.remote(lambda: None)
ray.get([nothing.remote() for _ in range(500)])
start = time.monotonic()
for _ in range({TASKS} // 500):
    ray.get([nothing.remote() for _ in range(500)])
print("tasks a second:", {TASKS} / (time.monotonic() - start))
"""


def trial(sandbox, name, inject):
    job = SandboxJob(sandbox, "overhead", name, WORK, workers=1)
    job.manifest["metadata"]["annotations"] = {"rayvitals.io/inject": inject}
    start = time.monotonic()
    job.create()

    def ray_pods():
        return sandbox.get("pods", namespace=job.namespace, selector="ray.io/is-ray-node")["items"]

    probed = "rayvitals-probe" in str(wait_for("its pods", ray_pods)[0]["spec"].get("initContainers"))
    assert probed == (inject == "true")
    wait_for("its end", lambda: job.resource().get("status", {}).get("jobStatus") == "SUCCEEDED", 300, interval=0.5)
    taken = time.monotonic() - start
    rate = wait_for("its log", lambda: re.search(r"tasks a second: ([\d.]+)", job.kubectl("logs", f"job/{name}")))
    job.wait_until_its_cluster_is_gone()
    job.kubectl("delete", f"rayjob/{name}")
    return float(rate[1]), taken


def run(sandbox):
    results = {"true": [], "false": []}
    for number in range(TRIALS):
        for inject in sorted(results, reverse=number % 2):  # so that a drift favours neither
            results[inject].append(trial(sandbox, f"{inject}-{number}", inject))
    for index, what in enumerate(("tasks a second", "seconds from start to finish")):
        with_it, without = ([each[index] for each in trials] for trials in results.values())
        base = statistics.mean(without)
        error = (sum(map(statistics.variance, (with_it, without))) / TRIALS) ** 0.5
        say(
            f"{what}: {statistics.mean(with_it):.1f} with, {base:.1f} without,"
            f" so {statistics.mean(with_it) / base - 1:+.1%}, with a standard error of {error / base:.1%}"
        )
