"""Pods of every shape are seen live, with real Ray, and come to no harm. They share one cluster, in this order."""

import base64
import fcntl
import json

import pytest

from harness.diagnosis import name_of
from harness.sandbox_jobs import SandboxJob
from harness.sandbox_ray import SandboxRay, is_ready
from sandbox import wait_for
from sandbox.manifests import RAY_IMAGE
from support.light_pods import WAIT, has_probe

ATTACH = "--set=probes.attach.enabled=true"
QUEUE = {"kueue.x-k8s.io/queue-name": "team"}
GUARANTEED = {"limits": {"cpu": "500m", "memory": "2Gi"}}
BURN = "for _ in $(seq {}); do timeout 300 bash -c 'while :; do :; done' burn >/dev/null 2>&1 & done"


def attached(pod):
    """The state of each of its attached probes, oldest first."""
    statuses = sorted(pod["status"].get("ephemeralContainerStatuses", ()), key=lambda each: each["name"])
    return [next(iter(each["state"])) for each in statuses]


def life_of(pods):
    def life(status):
        restarts = sum(each["restartCount"] for each in status["containerStatuses"])
        since = next(each["lastTransitionTime"] for each in status["conditions"] if each["type"] == "Ready")
        return status["qosClass"], restarts, since

    return {name_of(pod): (is_ready(pod), *life(pod["status"])) for pod in pods}


class Shapes(SandboxRay):
    """The head is older than the install. Each group has one pod, and is named for its shape."""

    def __init__(self, sandbox):
        super().__init__(sandbox, "attach", workers=0)

    def add(self, name, labels=None, others=(), **fields):
        group = self.group(name, idle=False, **fields)
        group["template"]["spec"]["containers"] += others
        group["template"]["metadata"] = {"labels": labels or {}}
        self.patch_spec("workerGroupSpecs/-", group)
        wait_for(f"the pod of {name}", lambda: self.pods_of(name))

    def pod(self, group):
        return self.pods_of(group)[0]

    def wait_until_all_are_live(self):
        def are_live():
            seen = [each["pods"] for each in self.diagnosis().get("clusters", ())]
            assert [each.get("live") for each in seen] == [5], (seen, list(map(attached, self.pods())))
            return True

        wait_for("every pod to be seen live", are_live, timeout=180, interval=1)


@pytest.fixture(scope="module")
def shapes(sandbox, operator_lock):
    def webhook(replicas):
        sandbox.kubectl("-n", "rayvitals", "scale", "deployment/rayvitals-webhook", f"--replicas={replicas}")
        sandbox.kubectl("-n", "rayvitals", "rollout", "status", "deployment/rayvitals-webhook")

    def webhook_pods():
        return sandbox.get("pods", namespace="rayvitals", selector="app.kubernetes.io/component=webhook")["items"]

    fcntl.flock(operator_lock, fcntl.LOCK_EX)
    ray = Shapes(sandbox)
    other = {
        "image": RAY_IMAGE,
        "securityContext": ray.group("")["template"]["spec"]["containers"][0]["securityContext"],
    }
    try:
        sandbox.helm("uninstall", "rayvitals", "--namespace=rayvitals", "--wait")
        ray.create()
        wait_for("the head", ray.pods)
        sandbox.install_chart()
        ray.add("init", initContainers=[other | {"name": "fetch", "command": ["true"]}])
        ray.add("logs", others=[other | {"name": "logs", "command": ["bash", "-c", WAIT]}])
        ray.add("kueue", QUEUE, container={"resources": GUARANTEED})
        webhook(0)
        wait_for("the webhook to be gone", lambda: not webhook_pods())
        ray.add("missed")
        webhook(2)
        wait_for("every pod to be Ready", lambda: all(map(is_ready, ray.pods())), timeout=300, interval=1)
        ray.before = life_of(ray.pods())
        assert not any(map(attached, ray.pods()))
        sandbox.install_chart(ATTACH)
        ray.wait_until_all_are_live()
        yield ray
    finally:
        ray.kubectl("delete", "rayjobs,rayclusters", "--all", "--wait=false")
        sandbox.install_chart("--reset-values")
        fcntl.flock(operator_lock, fcntl.LOCK_SH)


def test_only_the_pods_that_need_it_get_an_attached_probe(shapes):
    ways = {pod["metadata"]["labels"]["ray.io/group"]: (has_probe(pod), attached(pod)) for pod in shapes.pods()}
    assert ways == {
        "init": (True, []),
        "logs": (True, ["running"]),
        **dict.fromkeys(("headgroup", "kueue", "missed"), (False, ["running"])),
    }
    assert shapes.pod("kueue")["status"]["qosClass"] == "Guaranteed"
    print(shapes.wait_for("Healthy", "True", "AllChecksPassed", timeout=180)["message"])


def test_a_package_that_is_removed_from_any_of_them_is_named(shapes):
    with shapes.annotated("require-packages", "colorful"):
        for pod in shapes.pods():
            shapes.exec(pod, "bash", "-c", "mv /opt/venv/lib/*/site-packages/colorful-*.dist-info /tmp")

        def culprits():
            found = [each for each in shapes.diagnosis().get("findings", ()) if "colorful" in each["message"]]
            return {name for each in found if each["severity"] == "error" for name in each["culprits"]}

        wait_for("every pod to be named", lambda: culprits() == set(shapes.before))
    shapes.wait_for("Healthy", "True", "AllChecksPassed")


def test_it_is_capped_and_first_in_line_for_an_oom_kill_and_its_credential_is_not_in_the_spec(shapes):
    script = "cd /proc/$(pgrep -of '[v]itals-probe attached'); cat oom_score_adj; awk '/data size/ {print $4}' limits"
    assert shapes.exec(shapes.head, "bash", "-c", script).split() == ["1000", str(44 * 2**20)]
    secrets = shapes.kube.get("secrets", namespace=shapes.namespace)["items"]
    assert len(secrets) == 4
    for secret in secrets:
        assert base64.b64decode(secret["data"]["credential"]).decode()[-20:] not in json.dumps(shapes.pods())


def test_starved_it_raises_nothing(shapes):
    def warnings():
        return [each["message"] for each in shapes.events() if each["type"] == "Warning"]

    pod, before = shapes.pod("kueue"), warnings()
    (probe,) = pod["spec"]["ephemeralContainers"]
    try:
        # At rest it can often live on what a throttled Ray leaves. So it gets work, as from a child that walks a disk.
        shapes.kube.exec(shapes.namespace, name_of(pod), "bash", "-c", BURN.format(1), container=probe["name"])
        shapes.exec(pod, "bash", "-c", BURN.format(4))
        print(shapes.wait_for("PeersReachable", "Unknown", timeout=120)["message"])
        shapes.wait_for_evaluations(shapes.metrics, seconds=20)
        print({name: each["message"] for name, each in shapes.conditions().items() if each["status"] != "True"})
    finally:
        shapes.exec(pod, "pkill", "-f", " burn$")
    assert warnings() == before


def test_no_pod_has_restarted_changed_its_class_or_been_unready(shapes):
    assert life_of(shapes.pods()) == shapes.before


def test_it_attaches_again_after_ray_restarts(shapes):
    shapes.exec(shapes.pod("logs"), "pkill", "-f", "^/.*/ray start")
    wait_for("a second probe", lambda: attached(shapes.pod("logs")) == ["terminated", "running"], timeout=120)
    shapes.wait_until_all_are_live()


def test_a_job_under_kueue_is_explained_after_its_cluster_has_gone(sandbox, shapes):
    script = "import os, time\nwhile not os.path.exists('/tmp/go'): time.sleep(0.2)\nimport leftpad"
    job = SandboxJob(sandbox, shapes.namespace, "queued", script, submissionMode="HTTPMode", ttlSecondsAfterFinished=10)
    job.head["containers"][0]["resources"] = {"limits": {"cpu": "1", "memory": "4Gi"}}
    job.manifest["metadata"]["labels"] = QUEUE
    job.create()
    others = f"ray.io/cluster!={shapes.name}"
    (head,) = wait_for("its head", lambda: sandbox.get("pods", namespace=job.namespace, selector=others)["items"])
    assert not has_probe(head)
    job.wait_for("RuntimeEnvReady", "True", timeout=180)  # a head that starts may starve its probe
    shapes.exec(head, "touch", "/tmp/go")
    assert job.wait_for_outcome(timeout=300) == ("EnvironmentFault", "ModuleNotFound"), job.diagnosis()
    job.wait_until_its_cluster_is_gone()


def test_it_ends_when_its_cluster_opts_out(shapes):
    shapes.annotate("inject", "false")
    wait_for("every probe to end", lambda: not any("running" in attached(pod) for pod in shapes.pods()), timeout=120)
    (status,) = shapes.head["status"]["ephemeralContainerStatuses"]
    assert (status["state"]["terminated"]["exitCode"], is_ready(shapes.head)) == (0, True)
