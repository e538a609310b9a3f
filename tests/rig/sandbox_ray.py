"""A real Ray cluster in the sandbox, and the faults that can be done to it."""

import contextlib

from rig.diagnosis import Diagnosis, name_of
from sandbox import manifests, wait_for

METRICS = "/api/v1/namespaces/rayvitals/services/rayvitals-controller:metrics/proxy/metrics"

TASK = """
import ray, socket
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On
ray.init(logging_level="ERROR")
where = ray.remote(num_cpus=0)(lambda: socket.gethostname())
nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
print(*ray.get([where.options(scheduling_strategy=On(node, soft=False)).remote() for node in nodes]))
"""

# The sandbox has no package index, so the pod makes the wheel that it installs.
MAKE_WHEEL = """
import zipfile
with zipfile.ZipFile("/tmp/left_pad-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("left_pad.py", "")
    wheel.writestr("left_pad-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: left-pad\\nVersion: 1.0\\n")
    wheel.writestr("left_pad-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    wheel.writestr("left_pad-1.0.dist-info/RECORD", "")
"""

# Not to the brim: the kubelet would evict the pod.
FILL = """
import os, shutil, sys
usage = shutil.disk_usage(sys.argv[1])
with open(sys.argv[1] + "/filler", "wb") as file:
    os.posix_fallocate(file.fileno(), 0, usage.free - int(usage.total * float(sys.argv[2])))
"""


def is_ready(pod):
    return {"type": "Ready", "status": "True"} in [
        {key: each[key] for key in ("type", "status")} for each in pod["status"].get("conditions", [])
    ]


class SandboxRay(Diagnosis):
    def __init__(self, sandbox, namespace, name="demo", workers=2):
        super().__init__(sandbox, namespace, name)
        self.manifest = manifests.ray_cluster(name, namespace, workers)

    def create(self):
        self.kube.create_namespace(self.namespace, {"pod-security.kubernetes.io/enforce": "restricted"})
        self.kube.apply(self.manifest)

    def wait_for_pods(self, count=3, timeout=300):
        def all_ready():
            pods = self.pods()
            assert len(pods) == count
            assert all(map(is_ready, pods)), self.kubectl("get", "pods")
            return pods

        return wait_for(f"{count} Ready Ray pods", all_ready, timeout, interval=1)

    @property
    def head(self):
        return self.pods("head")[0]

    @property
    def workers(self):
        return self.pods("worker")

    def exec(self, pod, *argv):
        return self.kube.exec(self.namespace, name_of(pod), *argv, container=pod["spec"]["containers"][0]["name"])

    def metrics(self):
        return self.kube.kubectl("get", "--raw", METRICS)

    def run_task_on_every_node(self):
        """Returns the names of the pods that ran it."""
        return sorted(self.exec(self.head, "python", "-c", TASK).splitlines()[-1].split())

    def cut(self, one, other, port=None):
        return self.kube.cut(one["status"]["podIP"], other["status"]["podIP"], port)

    @contextlib.contextmanager
    def package_installed(self, pod):
        self.exec(pod, "python", "-c", MAKE_WHEEL)
        self.exec(pod, "pip", "install", "--quiet", "--no-index", "/tmp/left_pad-1.0-py3-none-any.whl")
        try:
            yield
        finally:
            self.exec(pod, "pip", "uninstall", "--quiet", "--yes", "left-pad")

    @contextlib.contextmanager
    def filled(self, pod, folder="/tmp/ray", leaving=0.04):
        self.exec(pod, "python", "-c", FILL, folder, str(leaving))
        try:
            yield
        finally:
            self.exec(pod, "rm", f"{folder}/filler")
