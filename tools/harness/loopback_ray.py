"""A RayCluster with no kubelets and no Ray: its pods are real API objects, and their probes real processes."""

import contextlib

from harness import gcs_stand_in
from harness.diagnosis import Diagnosis
from harness.loopback_pod import LoopbackPod
from sandbox import manifests
from sandbox.kuberay import pods


class LoopbackRay(Diagnosis):
    def __init__(self, kube, namespace, name="demo", workers=2, annotations=None):
        super().__init__(kube, namespace, name)
        # There is no container to look into.
        self.manifest = manifests.ray_cluster(
            name, namespace, workers, {"rayvitals.io/view": "image"} | (annotations or {})
        )
        self.members = []
        self._gcs = contextlib.ExitStack()

    def __enter__(self):
        try:
            self._create()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._gcs.close()
        for member in self.members:
            member.stop()
        self.kubectl("delete", f"raycluster/{self.name}", "service/localhost", "--ignore-not-found")

    def _create(self):
        self._gcs_port = self._gcs.enter_context(gcs_stand_in.listening())
        head, (group,) = self.manifest["spec"]["headGroupSpec"], self.manifest["spec"]["workerGroupSpecs"]
        # "localhost" is the one name that resolves here. The temp directory is only measured, and is put on a
        # tmpfs so that this machine's own full disk is no finding.
        head["headService"] = {"metadata": {"name": "localhost"}, "spec": {"clusterIP": "None"}}
        head["rayStartParams"] |= {"port": str(self._gcs_port), "temp-dir": "/dev/shm/ray"}
        group["rayStartParams"]["address"] = f"localhost:{self._gcs_port}"
        self.kube.apply(self.manifest)
        cluster = self.resource()
        self.kube.apply(pods.head_service(cluster))
        self.head = self._add(pods.head_pod(cluster), ["127.0.0.1", "::1"])
        self.workers = [self.add_worker() for _ in range(group["replicas"])]

    def add_worker(self):
        cluster, index = self.resource(), len(self.members)
        manifest = pods.worker_pod(cluster, cluster["spec"]["workerGroupSpecs"][0], index)
        return self._add(manifest, [f"127.0.0.{index + 1}"])

    def _add(self, manifest, addresses):
        manifest["spec"]["nodeName"] = f"node{len(self.members) + 1}"
        self.members.append(LoopbackPod(self, manifest, addresses))
        return self.members[-1]

    def start(self):
        assert self.workers, "alone, the head would ask this machine's resolver for its Service's name"
        for member in self.members:
            member.start()
        return self

    @contextlib.contextmanager
    def gcs_stopped(self):
        self._gcs.close()
        try:
            yield
        finally:
            self._gcs.enter_context(gcs_stand_in.listening(self._gcs_port))

    @contextlib.contextmanager
    def package_installed(self, member, package="left-pad", version="1.0"):
        folder_name = package.replace("-", "_")
        member.install(folder_name, version)
        try:
            yield
        finally:
            member.uninstall(folder_name, version)
