"""A healthy cluster raises nothing, however hard it works."""

from concurrent.futures import ThreadPoolExecutor

from harness.diagnosis import name_of
from sandbox import wait_for

BURN = """
import os, time, ray
ray.init(logging_level="ERROR")

@ray.remote(num_cpus=0.25)
def burn(until):
    while time.time() < until:
        pass

until = time.time() + 40
ray.get([burn.remote(until) for _ in range(max(12, 2 * os.cpu_count()))])
"""


def test_no_false_and_no_warning_while_workers_come_and_go_and_ray_saturates_every_core(ray):
    def warnings():
        return {name_of(event): event["message"] for event in ray.events() if event["type"] == "Warning"}

    before = warnings()
    with ThreadPoolExecutor() as background:
        burning = background.submit(ray.exec, ray.head, "python", "-c", BURN)
        ray.patch_spec("workerGroupSpecs/0/replicas", 3)
        wait_for("a third worker", lambda: len(ray.workers) == 3)
        burning.result()
    ray.kubectl("delete", "pod", name_of(min(ray.workers, key=lambda pod: pod["metadata"]["creationTimestamp"])))
    ray.wait_for_pods(count=4)
    ray.patch_spec("workerGroupSpecs/0/replicas", 2)
    ray.wait_for_pods(count=3)
    ray.wait_for_evaluations(ray.metrics, seconds=15)  # longer than a failure takes to be confirmed
    ray.wait_until_healthy()
    assert warnings() == before
