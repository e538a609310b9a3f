"""`rayvitals bundle` on a real API server, with a secret in every place where users put one."""

import json

import pytest
import yaml

from harness.diagnosis import Diagnosis, OwnerDiagnosis
from sandbox import manifests
from sandbox.kuberay import pods
from support.bundles import bundle
from support.rights import as_user

RUNTIME_ENV = {
    "env_vars": {"TOKEN": "hunter2-env-vars", "PIN": 4242424242, "HF=hunter2-key": None},
    "DB_PIN": 4242424242,
    "py_modules": ["s3://AKIA:hunter2/slash@b/a.zip", "https://a.test/a.zip?hunter2"],
    "pip": ["torch==2.5.1", "--extra-index-url https://me:hunter2-index@a.test/simple"],
    "working_dir": "https://a.test/code.zip?signature=hunter2-query",
    "my_plugin": {"key": "hunter2-plugin"},
}
SERVE = {"applications": [{"import_path": "model:app", "runtime_env": RUNTIME_ENV, "args": {"name": "hunter2-args"}}]}


def set_status(subject, name, **status):
    subject.kubectl("patch", name, "--subresource=status", "--type=merge", f"--patch={json.dumps({'status': status})}")


def plant(cluster_spec):
    head = cluster_spec["headGroupSpec"]
    head["rayStartParams"] |= {"labels": "hunter2-label", "redis-password": "hunter2-param", "num-cpus": "3"}
    cluster_spec["gcsFaultToleranceOptions"] = {"redisAddress": "default:hunter2-redis@redis:6379"}
    head["template"]["metadata"] = {"annotations": {"vault.test/token": "hunter2-annotation"}}
    ray = head["template"]["spec"]["containers"][0]
    ray["env"].append({"name": "HF", "value": "hunter2-env"})
    ray["command"] = ["export A_TOKEN=hunter2-command"]


@pytest.fixture(params=["RayJob", "RayService"])
def owner(request, kube, operator, namespace):
    if request.param == "RayJob":
        manifest = manifests.ray_job(
            "train", namespace, "run --api-key hunter2-flag", runtimeEnvYAML=yaml.safe_dump(RUNTIME_ENV)
        )
        spec, status = manifest["spec"]["rayClusterSpec"], {"rayClusterName": "demo", "jobDeploymentStatus": "Running"}
        status["message"] = "Job entrypoint command failed with exit code 1, last available logs: hunter2-log"
    else:
        manifest = manifests.ray_service("train", namespace)
        manifest["spec"]["serveConfigV2"] = yaml.safe_dump(SERVE)
        applications = {"model": {"status": "DEPLOY_FAILED", "message": "hunter2-serve"}}
        spec = manifest["spec"]["rayClusterConfig"]
        status = {"pendingServiceStatus": {"rayClusterName": "demo", "applicationStatuses": applications}}
    plant(spec)
    subject = OwnerDiagnosis(kube, manifest).create()
    set_status(subject, f"{subject.kind}/train", **status)
    kube.apply(manifests.ray_cluster("demo", namespace) | {"spec": spec})
    head = subject.kubectl(
        "create", "-f-", "-oname", stdin=json.dumps(pods.head_pod(Diagnosis(kube, namespace, "demo").resource()))
    )
    ended = {"terminated": {"exitCode": 1, "message": "hunter2-tail"}}
    container = {"name": "ray-head", "image": "a", "imageID": "", "ready": False, "restartCount": 0, "state": ended}
    set_status(subject, head.strip(), containerStatuses=[container])
    about = {key: subject.resource()["metadata"][key] for key in ("namespace", "name", "uid")}
    event = {"involvedObject": about, "reason": "Failed", "message": 'Invalid value: "hunter2-env" hunter2-command'}
    kube.apply({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "a", "namespace": namespace}, **event})
    subject.wait_for("Healthy", "False")
    yield subject
    subject.kubectl("delete", "rayjobs,rayservices,rayclusters", "--all")


def test_it_has_what_a_report_needs_and_no_secret(owner, tmp_path):
    done, files = bundle(owner, tmp_path / "a.tar.gz")
    assert (done.returncode, done.stderr, "Not in it" in done.stdout) == (0, "", False), done
    assert [name for name, content in files.items() if "hunter2" in content or "4242424242" in content] == []
    (pod,) = (content for name, content in files.items() if name.startswith("pods/"))
    assert "exitCode: 1" in pod
    assert "env_vars.PIN" in files["diagnosis.yaml"]
    assert "InvalidRuntimeEnv" in files["summary.md"]
    assert "Kubernetes: v1." in files["summary.md"]
    assert 'Invalid value: "<omitted>"' in files["events.yaml"]
    assert "num-cpus: '3'" in files["rayclusters/demo.yaml"]
    for kept in ("torch==2.5.1", "https://<omitted>@a.test/simple", "TOKEN: <omitted>"):
        assert kept in files[f"{owner.kind}s/train.yaml"]


@pytest.mark.parametrize("owner", ["RayJob"], indirect=True)
def test_it_says_what_it_could_not_read_and_overwrites_nothing(owner, tmp_path):
    path = tmp_path / "a.tar.gz"
    done, files = bundle(owner, path, as_user(owner.kube, tmp_path, owner.namespace, "rayjobs"))
    for what in ("the pods", "the Events", "the RayCluster demo", "the RayDiagnosis rayjob-train"):
        assert f"no permission to read {what}" in done.stdout
        assert f"no permission to read {what}" in files["summary.md"]

    written = path.read_bytes()
    done, _ = bundle(owner, path)
    assert (done.returncode, done.stderr, path.read_bytes()) == (2, f"rayvitals: {path}: file exists\n", written)
    done, _ = bundle(Diagnosis(owner.kube, owner.namespace, "absent"), tmp_path / "b")
    assert (done.returncode, "the RayCluster absent does not exist" in done.stderr) == (3, True)


@pytest.mark.parametrize("owner", ["RayJob"], indirect=True)
def test_a_deleted_cluster_s_events_are_kept_though_a_pod_remains(owner, tmp_path):
    for pod in ("demo-workers-worker-abcde", "demonstration-head-abcde"):
        about = {"kind": "Pod", "namespace": owner.namespace, "name": pod, "uid": pod}
        metadata = {"name": pod, "namespace": owner.namespace}
        owner.kube.apply({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": about})
    owner.kubectl("delete", "raycluster/demo")
    _, files = bundle(owner, tmp_path / "a.tar.gz")
    assert any(name.startswith("pods/") for name in files)
    assert ("demo-workers" in files["events.yaml"], "demonstration" in files["events.yaml"]) == (True, False)
