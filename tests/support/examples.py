"""The manifests in examples/, with the sandbox's image and size."""

import yaml

from harness.sandbox_ray import SandboxRay
from sandbox.processes import REPOSITORY


class Example(SandboxRay):
    """The namespace is named after the file."""

    def __init__(self, sandbox, name):
        *self.companions, cluster = yaml.safe_load_all((REPOSITORY / "examples" / f"{name}.yaml").read_text())
        super().__init__(sandbox, name, cluster["metadata"]["name"])
        small = self.manifest["spec"]
        _shrink(cluster["spec"]["headGroupSpec"], small["headGroupSpec"])
        for group in cluster["spec"].get("workerGroupSpecs", ()):
            _shrink(group, small["workerGroupSpecs"][0])
        self.manifest = cluster

    def create(self):
        for manifest in (*self.companions, self.manifest):
            manifest["metadata"]["namespace"] = self.namespace
        self.kube.create_namespace(self.namespace)
        for manifest in (*self.companions, self.manifest):
            self.kube.apply(manifest)


def _shrink(group, small):
    pod, small_pod = group["template"]["spec"], small["template"]["spec"]
    (ray,), (small_ray,) = pod["containers"], small_pod["containers"]
    group["rayStartParams"] = small["rayStartParams"] | group.get("rayStartParams", {})
    pod["terminationGracePeriodSeconds"] = 1
    pod["containers"] = [ray | {key: small_ray[key] for key in ("image", "resources", "readinessProbe")}]
