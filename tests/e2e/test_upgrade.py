"""`helm upgrade` from a release to the working tree, under a running Ray cluster. It looks only from outside."""

import base64
import contextlib
import hashlib
import json
import secrets

import pytest
import yaml

from harness import releases
from harness.diagnosis import PREFIX, name_of
from harness.sandbox_ray import SandboxRay
from sandbox import manifests, wait_for
from sandbox.processes import REPOSITORY

# For this long a new controller may leave the last one's conditions standing, and a report counts.
WARM_UP = 60

VALUES = {
    "namespaces": {"optIn": True},
    "admission": {"mode": "enforce"},
    "defaults": {"data-paths": "/home/ray/train.csv"},
    "logLevel": "warning",
    "metrics": {"perPod": False},
    "networkPolicy": {"enabled": True},
    "controller": {"resources": {"limits": {"memory": "700Mi"}}, "podLabels": {"team": "platform"}},
    "webhook": {"replicas": 1, "podDisruptionBudget": {"enabled": False}},
}
ANNOTATIONS = {"code-paths": "/home/ray/app", "scratch-paths": "/home/ray", "require-packages": "pyarrow"}
WRITE_FILES = "mkdir /home/ray/app && echo 'RATE = 1' > /home/ray/app/train.py && echo 1,2 > /home/ray/train.csv"


class Installation:
    """The chart in a namespace of its own, so that the release makes its own certificate Secret."""

    def __init__(self, sandbox):
        self.kube = sandbox
        self.namespace = f"operator-{secrets.token_hex(2)}"

    def install(self, tree, *helm_args):
        image = self.kube.install_chart(*helm_args, tree=tree, namespace=self.namespace)
        # Until the last webhook has gone, it may be the one that injects.
        wait_for(
            "only the new image", lambda: {pod["spec"]["containers"][0]["image"] for pod in self.pods()} == {image}
        )

    def list(self, kind, component=None):
        selector = component and f"app.kubernetes.io/component={component}"
        return self.kube.get(kind, namespace=self.namespace, selector=selector)["items"]

    def pods(self):
        return json.loads(self.kube.read(f"/api/v1/namespaces/{self.namespace}/pods"))["items"]

    def metrics(self):
        service = f"/api/v1/namespaces/{self.namespace}/services/rayvitals-controller:metrics"
        return self.kube.read(f"{service}/proxy/metrics")

    def authority(self):
        secret = self.kube.get("secret", "rayvitals-tls", namespace=self.namespace)
        return secret["metadata"]["uid"], secret["data"]["ca.crt"]


class CoveredRay(SandboxRay):
    """With code and data to check, in a namespace that opts in."""

    def __init__(self, installation):
        super().__init__(installation.kube, f"upgrade-{secrets.token_hex(2)}")
        self.metrics = installation.metrics
        self.manifest["metadata"]["annotations"] = {PREFIX + name: value for name, value in ANNOTATIONS.items()}
        spec = self.manifest["spec"]
        for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
            group["template"]["spec"]["containers"][0]["command"] = [WRITE_FILES]

    def create(self):
        self.kube.create_namespace(self.namespace, {PREFIX + "inject": "true"})
        self.kube.apply(self.manifest)

    def wait_for_probes(self, count):
        """By the metrics, which unlike the conditions cannot be left over from the last controller."""

        def all_report():
            probes = {labels["state"]: value for labels, value in self.samples(self.metrics(), "rayvitals_probes")}
            assert {state: value for state, value in probes.items() if value} == {"reporting": count}, probes
            return True

        wait_for(f"{count} probes to report", all_report, timeout=WARM_UP + 30, interval=1)

    def evaluated_at(self):
        ((_, at),) = self.samples(self.metrics(), "rayvitals_last_evaluation_timestamp_seconds")
        return at

    def archives(self):
        """The ConfigMap's probes, as key to digest."""
        stored = self.kube.get("configmap", "rayvitals-probe", namespace=self.namespace)["binaryData"]
        return {key: hashlib.sha256(base64.b64decode(archive)).hexdigest() for key, archive in stored.items()}


class History:
    """Every state of a cluster's conditions from now on, however brief. A watch replays them."""

    def __init__(self, ray):
        self._kube = ray.kube
        self._path = f"/apis/ray.io/v1/namespaces/{ray.namespace}/rayclusters"
        listed = json.loads(self._kube.read(self._path))
        self._version = listed["metadata"]["resourceVersion"]
        self.first = self._verdicts(*listed["items"])

    def assert_unchanged(self):
        (latest,) = json.loads(self._kube.read(self._path))["items"]
        watch = self._kube.read(f"{self._path}?watch=true&resourceVersion={self._version}&timeoutSeconds=2")
        events = [json.loads(line) for line in watch.splitlines()]
        for event in events:
            assert event["type"] == "MODIFIED", event
            verdicts = self._verdicts(event["object"])
            # A later release may add conditions.
            assert {name: verdicts.get(name) for name in self.first} == self.first, event["object"]["status"]
        replayed = [event["object"]["metadata"]["resourceVersion"] for event in events]
        assert latest["metadata"]["resourceVersion"] in replayed, "the watch ended early"

    @staticmethod
    def _verdicts(cluster):
        return {
            each["type"].removeprefix(PREFIX): (each["status"], each["reason"], each["lastTransitionTime"])
            for each in cluster["status"]["conditions"]
            if each["type"].startswith(PREFIX)
        }


def uninstall(sandbox, namespace):
    # No clean-up Job: it would take the probe's ConfigMap from other tests' clusters.
    flags = ("--no-hooks", "--ignore-not-found", "--cascade=foreground", "--wait")
    sandbox.helm("uninstall", "rayvitals", f"--namespace={namespace}", *flags)


@pytest.fixture
def installation(alone, sandbox):
    """In place of the shared one, whose Secret stays, so that other clusters' probes report again afterwards."""
    ours = Installation(sandbox)
    with contextlib.ExitStack() as undo:
        undo.callback(sandbox.install_chart)
        uninstall(sandbox, "rayvitals")
        undo.callback(sandbox.kubectl, "delete", "namespace", ours.namespace, "--ignore-not-found", "--wait=false")
        undo.callback(uninstall, sandbox, ours.namespace)
        yield ours


@pytest.fixture
def covered_ray(installation, sandbox):
    ray = CoveredRay(installation)
    yield ray
    sandbox.kubectl("delete", "namespace", ray.namespace, "--ignore-not-found", "--wait=false")


def digest_of(pod):
    return pod["metadata"]["annotations"][PREFIX + "probe"]


def probe_sources(tree):
    return {path.relative_to(tree): path.read_bytes() for path in (tree / "probes").rglob("*.py")}


def life_of(ray, pod):
    """What any restart or spell of unreadiness would change."""
    pod = ray.kube.get("pod", name_of(pod), namespace=ray.namespace)
    status = pod["status"]
    containers = status["initContainerStatuses"] + status["containerStatuses"]
    # The sidecar's shell restarts a probe that dies, which the kubelet never sees.
    probes = ray.exec(pod, "pgrep", "--oldest", "--full", "PROBE_LOADER")
    return {
        "uid": pod["metadata"]["uid"],
        "digest": digest_of(pod),
        "containers": {each["name"]: (each["containerID"], each["restartCount"]) for each in containers},
        "ready": [
            (each["status"], each["lastTransitionTime"]) for each in status["conditions"] if each["type"] == "Ready"
        ],
        "probe's pid": probes,
    }


def assert_values_hold(installation, ray):
    """By their effects, since Helm would keep a value that the chart or the operator has stopped reading."""
    kube = installation.kube

    def try_a_bad_spec(namespace):
        bad = manifests.ray_cluster("bad", namespace, annotations={PREFIX + "scratch-min-free": "plenty"})
        return kube.run("kubectl", "create", "--dry-run=server", "--filename=-", stdin=json.dumps(bad), check=False)

    assert "denied the request" in try_a_bad_spec(ray.namespace).stderr
    not_opted_in = try_a_bad_spec("default")
    assert (not_opted_in.returncode, not_opted_in.stderr) == (0, "")
    assert ray.conditions()["DataAccessible"]["reason"] != "NotConfigured"

    metrics = ray.metrics()
    assert ray.samples(metrics, "rayvitals_scratch_headroom_bytes")
    assert not ray.samples(metrics, "rayvitals_pod_scratch_headroom_bytes")

    (controller,) = installation.list("pods", "controller")
    assert controller["metadata"]["labels"]["team"] == "platform"
    assert controller["spec"]["containers"][0]["resources"]["limits"]["memory"] == "700Mi"
    assert '"INFO"' not in kube.kubectl("logs", f"--namespace={installation.namespace}", name_of(controller))
    assert len(installation.list("pods", "webhook")) == 1
    assert installation.list("networkpolicies")
    assert not installation.list("poddisruptionbudgets")


@pytest.mark.parametrize("commit", releases.as_parameters())
def test_an_upgrade_keeps_a_release_s_probes_conditions_certificate_and_values(
    commit, installation, covered_ray, tmp_path
):
    ray, released = covered_ray, releases.unpack(commit, tmp_path)
    values_file = tmp_path / "values.yaml"
    values_file.write_text(yaml.safe_dump(VALUES))
    installation.install(released, f"--values={values_file}")
    ray.create()
    old_pods = ray.wait_for_pods()
    # Not wait_until_healthy, which asks for conditions that the release may not have.
    ray.wait_for("Healthy", "True", "AllChecksPassed", timeout=180)

    # An error and a warning that stand throughout. The new controller has to find both again.
    odd_one, short_of_space = ray.workers
    with ray.package_installed(odd_one), ray.filled(short_of_space, leaving=0.08):

        def expect_the_faults():
            ray.expect("PackagesConsistent", "PackageMismatch", odd_one, saying="left-pad")
            ray.expect("ScratchAvailable", "ScratchLow", short_of_space, status="True")

        expect_the_faults()
        assert_values_hold(installation, ray)
        history = History(ray)
        # A condition that says nothing could not show a change.
        for status, reason, _ in history.first.values():
            assert status != "Unknown", history.first
            assert reason != "NotConfigured", history.first
        lives = [life_of(ray, pod) for pod in old_pods]
        authority, archives = installation.authority(), ray.archives()
        (old_digest,) = set(map(digest_of, old_pods))
        assert old_digest in archives.values()

        installation.install(REPOSITORY, "--reuse-values")
        ray.wait_for_probes(3)
        first_evaluation = ray.evaluated_at()
        assert installation.authority() == authority
        assert_values_hold(installation, ray)

        ray.patch_spec("workerGroupSpecs/0/replicas", 3)
        (newcomer,) = [pod for pod in ray.wait_for_pods(count=4) if name_of(pod) not in map(name_of, old_pods)]
        if probe_sources(released) != probe_sources(REPOSITORY):
            assert digest_of(newcomer) != old_digest
        wait_for("the warm-up to end", lambda: ray.evaluated_at() > first_evaluation + WARM_UP + 5, 120, interval=1)
        ray.wait_for_probes(4)
        expect_the_faults()
        history.assert_unchanged()

    # New faults, which can be named only if old and new probes follow the new controller and understand each other.
    ray.exec(newcomer, "sh", "-c", "echo 'RATE = 2' > /home/ray/app/train.py")
    ray.annotate("shared-paths", "/tmp/ray")
    ray.expect("CodeConsistent", "CodeMismatch", newcomer, saying="train.py")
    ray.expect("DataAccessible", "NotShared", *old_pods, newcomer)

    assert [life_of(ray, pod) for pod in old_pods] == lives
    assert installation.authority() == authority
    assert ray.archives().items() >= archives.items()
    assert digest_of(newcomer) in ray.archives().values()
