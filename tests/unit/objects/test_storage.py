import json

import pytest

from rayvitals.objects import raypod, storage
from rayvitals.objects.storage import Limit

MIB = 2**20


def container(limit=None, **fields):
    return {"name": "c", "resources": {"limits": {"ephemeral-storage": limit} if limit else {}}, **fields}


def test_the_limits_are_the_kubelet_s():
    volumes = [
        {"name": "disk", "emptyDir": {"sizeLimit": "100Mi"}},
        {"name": "memory", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}},
        {"name": "free", "emptyDir": {}},
        {"name": "claim", "persistentVolumeClaim": {"claimName": "c"}},
    ]
    mounts = [
        {"name": "disk", "mountPath": "/a/", "subPath": "a"},
        {"name": "disk", "mountPath": "/b", "subPath": "b"},
        {"name": "free", "mountPath": "/part", "subPath": "part"},
        *({"name": name, "mountPath": f"/{name}"} for name in ("memory", "free", "claim")),
    ]
    pod = {"spec": {"containers": [container("200Mi", volumeMounts=mounts), container("50Mi")], "volumes": volumes}}
    assert storage.limits(pod) == (
        Limit("the sizeLimit of the volume disk", 100 * MIB, ("/a", "/b")),
        Limit("the pod's ephemeral-storage limit", 250 * MIB, ("/", "/a", "/b", "/free")),
        Limit("the Ray container's ephemeral-storage limit", 200 * MIB, ("/",)),
    )
    assert storage.limits({"spec": {"containers": [container()]}}) == ()


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ('Usage of EmptyDir volume "cache" exceeds the limit "1Gi". ', "the volume cache passed its sizeLimit"),
        ("Container ray exceeded its local ephemeral storage limit", "it passed its ephemeral-storage limit"),
        ("The node was low on resource: ephemeral-storage. Threshold", "its node ran low on disk space"),
        ("The node was low on resource: memory. ", None),
    ],
)
def test_only_an_eviction_for_disk_counts(message, cause):
    assert storage.eviction({"status": {"reason": "Evicted", "message": message}}) == cause


SPILLING = json.dumps({"type": "filesystem", "params": {"directory_path": ["/one", "/two"]}})
CONFIG = json.dumps({"object_spilling_config": SPILLING, "local_fs_capacity_threshold": 0.99})


@pytest.mark.parametrize(
    ("flags", "env", "spill_dirs", "threshold"),
    [
        ("", {}, (), None),
        ("--object-spilling-directory=/flag", {"RAY_object_spilling_directory": "/env"}, ("/flag",), None),
        (
            "",
            {"RAY_object_spilling_config": SPILLING, "RAY_local_fs_capacity_threshold": "nan"},
            ("/one", "/two"),
            None,
        ),
        (f"--system-config='{CONFIG}'", {}, ("/one", "/two"), 0.99),
        ("--object-spilling-directory=$HOME/spill", {"RAY_local_fs_capacity_threshold": "1"}, (), 1.0),
    ],
)
def test_spill_directories_and_ray_s_threshold_are_read_from_the_spec(flags, env, spill_dirs, threshold):
    ray = container(args=[f"ray start {flags}"], env=[{"name": name, "value": value} for name, value in env.items()])
    settings = raypod.ray_settings(
        {"metadata": {"labels": {"ray.io/node-type": "head"}}, "spec": {"containers": [ray]}}
    )
    assert (settings.spill_dirs, settings.configured_threshold or settings.threshold) == (spill_dirs, threshold)
