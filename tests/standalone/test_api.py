import json

import pytest

from standalone.cluster import PYTHON

pytestmark = pytest.mark.usefixtures("nothing_is_left_behind")

# It tries a local Ray with no connection, and then checks the cluster while it holds every CPU.
TRAINING_SCRIPT = """
import json, os, pathlib, shutil, time, ray, rayvitals

folder = pathlib.Path.home() / ".ray"
folder.mkdir()
(folder / "auth_token").write_text(os.environ.pop("RAY_AUTH_TOKEN"))  # the local Ray's must not take its place
assert rayvitals.check("local").ok
assert not ray.is_initialized()

ray.init("auto", namespace="training", runtime_env={"env_vars": {"STAGE": "train"}})

@ray.remote(num_cpus=1)
class Trainer:
    def node(self):
        return ray.util.get_node_ip_address()

trainers = [Trainer.remote() for _ in range(int(ray.cluster_resources()["CPU"]))]

def connection():
    context = ray.get_runtime_context()
    return [context.get_job_id(), context.namespace, ray.get([each.node.remote() for each in trainers])]

def actors():
    return [each["ActorClassName"] for each in ray._private.state.actors().values() if each["State"] != "DEAD"]

before = connection()
findings = rayvitals.check(data_paths=["/mnt/absent.csv"])
try:
    raised = findings.raise_on_error()
except rayvitals.CheckFailed as error:
    raised = str(error)
give_up = time.monotonic() + 20
while len(actors()) > len(trainers) and time.monotonic() < give_up:
    time.sleep(0.1)
found = [(each.reason, each.culprits) for each in findings]
print(json.dumps({"found": found, "raised": raised, "before": before, "after": connection(), "actors": actors()}))
shutil.rmtree(folder)
"""


def test_a_script_checks_its_full_cluster_and_keeps_its_connection(cluster):
    result = json.loads(cluster.head.run(PYTHON, "-c", TRAINING_SCRIPT).stdout.splitlines()[-1])
    assert result["found"] == [["DataMissing", [node.address for node in cluster.nodes]]]
    assert result["raised"].startswith("DataMissing: ")
    assert sorted(result["before"][-1]) == [cluster.one.address, cluster.two.address]
    assert result["after"] == result["before"]
    assert result["actors"] == ["Trainer", "Trainer"]
