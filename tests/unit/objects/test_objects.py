import pytest

from rayvitals.objects import pods, raypod
from rayvitals.objects.pods import VersionMismatch, Versions
from support import specs

LAST_WORDS = """Traceback (most recent call last):
  password=hunter2
RuntimeError: Version mismatch: The cluster was started with:
    Ray: 2.61.0
    Python: 3.11.2
This process on node 10.244.2.7 was started with:
    Ray: 2.60.0
    Python: 3.11.9
"""


def settings(pod, script=None, **env):
    if script:
        specs.ray(pod)["args"] = [script]
    specs.ray(pod)["env"] += [{"name": name, "value": value} for name, value in env.items()]
    return raypod.ray_settings(pod)


@pytest.mark.parametrize(
    ("script", "name"),
    [
        (None, "demo-head-svc.default.svc.cluster.local"),
        ("ray start --block --address other.ns:6380", "other.ns"),
        ("curl --address=x:1 && ray start --address='quoted:6379'", "quoted"),
        ("ray start --address=$HEAD:6379", "demo-head-svc.default.svc.cluster.local"),
        ("setup; $KUBERAY_GEN_RAY_START_CMD", "demo-head-svc.default.svc.cluster.local"),
        ("ray start --address=10.0.0.1:6379", None),
        ("ray start --address=[fd00::1]:6379", None),
    ],
)
def test_the_name_that_a_worker_really_dials(script, name):
    assert settings(specs.worker_pod(), script).head_name == name


@pytest.mark.parametrize(
    ("flags", "port"),
    [("", 6379), ("--port=7000 --dashboard-port=1", 7000), ("--port=$GCS", 7001), ("--port=$(pick)", None)],
)
def test_the_gcs_port(flags, port):
    assert settings(specs.head_pod(), f"ray start --head {flags}", GCS="7001").gcs_port == port


def test_only_the_head_s_environment_moves_the_temp_directory():
    assert settings(specs.head_pod(), RAY_TMPDIR="/big").temp_dir == "/big/ray"
    assert settings(specs.worker_pod(), RAY_TMPDIR="/big").temp_dir is None
    assert settings(specs.worker_pod(), "ray start --temp-dir=/own").temp_dir == "/own"


def test_the_redis_clean_up_pod_and_strays_are_not_ray_nodes():
    cleanup, stray = specs.head_pod(), specs.head_pod()
    cleanup["metadata"]["labels"]["ray.io/node-type"] = "redis-cleanup"
    del stray["metadata"]["ownerReferences"]
    assert [raypod.cluster_of(pod) for pod in (cleanup, stray)] == [None, None]
    assert raypod.cluster_of(specs.head_pod())["name"] == "demo"


def test_only_the_versions_are_taken_from_a_worker_s_last_words():
    pod = specs.worker_pod()
    status = {"name": "ray-worker", "ready": False, "lastState": {"terminated": {"message": LAST_WORDS}}}
    member = pods.member({**pod, "status": {"containerStatuses": [status]}})
    assert member.version_mismatch == VersionMismatch(Versions("2.61.0", "3.11.2"), Versions("2.60.0", "3.11.9"))
    assert "hunter2" not in repr(member)
    assert pods.member({**pod, "status": {"containerStatuses": [{**status, "ready": True}]}}).version_mismatch is None


def test_a_pod_counts_from_when_its_sidecar_first_started():
    def started_at(**sidecar):
        status = {
            "startTime": "1970-01-01T00:00:10Z",
            "initContainerStatuses": [{"name": "rayvitals-probe", **sidecar}],
        }
        return pods.member({**specs.injected(specs.worker_pod()), "status": status}).started_at

    running = {"running": {"startedAt": "1970-01-01T00:01:40Z"}}
    assert started_at(state={"waiting": {}}) is None
    assert started_at(state=running) == 100
    assert started_at(state=running, restartCount=1) == 10


def test_a_pod_is_dead_once_its_ray_container_has_ended_for_good():
    pod = specs.worker_pod()
    pod["status"] = {"phase": "Running", "containerStatuses": [{"name": "ray-worker", "state": {"terminated": {}}}]}
    assert not pods.member(pod).dead
    pod["spec"]["restartPolicy"] = "Never"
    assert pods.member(pod).dead


@pytest.mark.parametrize(
    ("flags", "ports"),
    [
        ("", range(10002, 20000)),
        ("--min-worker-port=20000 --max-worker-port=20100", range(20000, 20101)),
        ("--worker-port-list=12001,12000", (12000, 12001)),
        ("--min-worker-port=0 --max-worker-port=0", ()),
        ("--max-worker-port=$(pick)", None),
    ],
)
def test_the_worker_ports(flags, ports):
    assert settings(specs.worker_pod(), f"ray start {flags}").worker_ports == ports
