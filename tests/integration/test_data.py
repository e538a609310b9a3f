"""The data check in the packed probe, under its supervisor and memory cap, with the real controller between pods."""

import tempfile
from pathlib import Path

import pyarrow

from harness.loopback_ray import LoopbackRay
from sandbox import wait_for
from support import stores


def test_objects_and_shared_paths_with_one_pod_that_has_no_client(kube, operator, namespace, tmp_path):
    # The image view writes only to a volume, and /dev/shm is one that every machine has.
    with stores.s3(tmp_path, "bucket/train.csv") as s3, tempfile.TemporaryDirectory(dir="/dev/shm") as volume:
        annotations = {"rayvitals.io/data-paths": "s3://bucket/train.csv", "rayvitals.io/shared-paths": volume}
        ray = LoopbackRay(kube, namespace, workers=1, annotations=annotations)
        spec = ray.manifest["spec"]
        for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
            variables = [{"name": name, "value": value} for name, value in (s3.variables | stores.KEYS).items()]
            group["template"]["spec"]["containers"][0]["env"] += variables
        with ray:
            (worker,) = ray.workers
            (ray.head.site_packages / "pyarrow").symlink_to(Path(pyarrow.__file__).parent)
            message = ray.start().wait_for("DataAccessible", "Unknown", "NoClientLibrary")["message"]
            assert message.startswith(f"On {worker.name}: ")

            (worker.site_packages / "pyarrow").symlink_to(Path(pyarrow.__file__).parent)
            ray.wait_for("DataAccessible", "True", "Accessible")
            wait_for("the markers to go", lambda: not any(Path(volume).iterdir()))
            logs = ray.head.log.read_text() + worker.log.read_text()
            assert " seen" in logs
            assert not [secret for secret in stores.KEYS.values() if secret in logs]
