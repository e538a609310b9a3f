"""examples/doubled-slash.yaml, with real Ray and a real S3 server."""

import yaml

from harness.sandbox_ray import SandboxRay
from sandbox.layout import CONTROL_IP
from sandbox.processes import REPOSITORY
from support import stores


def from_the_example(sandbox, s3):
    """The example's annotations and variables, on pods of the sandbox's image and size."""
    example = yaml.safe_load((REPOSITORY / "examples/doubled-slash.yaml").read_text())
    ray = SandboxRay(sandbox, "doubled-slash", example["metadata"]["name"], workers=1)
    ray.manifest["metadata"]["annotations"] = example["metadata"]["annotations"]

    def containers(spec):
        return [
            group["template"]["spec"]["containers"][0] for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"])
        ]

    for ours, theirs in zip(containers(ray.manifest["spec"]), containers(example["spec"]), strict=True):
        variables = {each["name"]: each["value"] for each in theirs["env"]} | s3.variables
        ours["env"] = [{"name": name, "value": value} for name, value in variables.items()]
        ours["envFrom"] = theirs["envFrom"]
    return ray


def test_a_doubled_slash_makes_the_dataset_s_key_start_with_a_slash(sandbox, tmp_path):
    with stores.s3(tmp_path, "datasets/clicks/train.parquet", CONTROL_IP, sandbox.enter_network) as s3:
        ray = from_the_example(sandbox, s3)
        # Each pod has a volume of its own there. It is declared now so that both checks run at once.
        ray.manifest["metadata"]["annotations"]["rayvitals.io/shared-paths"] = "/tmp/ray"
        metadata = {"name": "store-keys", "namespace": ray.namespace}
        sandbox.create_namespace(ray.namespace)
        try:
            sandbox.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": stores.KEYS})
            ray.create()
            pods = ray.wait_for_pods(count=2)
            assert (
                'pyarrow refuses s3://datasets//clicks/train.parquet (a doubled slash makes its key start with "/"),'
                " but s3://datasets/clicks/train.parquet exists."
            ) in ray.expect("DataAccessible", "InvalidObjectKey", *pods)

            ray.annotate("data-paths", "s3://datasets/clicks/train.parquet")
            assert "/tmp/ray is not shared" in ray.expect("DataAccessible", "NotShared", *pods)
            assert not any(pod["status"]["initContainerStatuses"][0]["restartCount"] for pod in ray.pods())
        finally:
            sandbox.kubectl("delete", "namespace", ray.namespace, "--wait=false")
