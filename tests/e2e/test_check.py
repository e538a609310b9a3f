"""`rayvitals check raycluster/NAME`, by exec into real Ray."""

import contextlib
import json
import signal
import subprocess
import sys
import time

import pytest

from harness.diagnosis import name_of
from harness.sandbox_ray import SandboxRay
from rayvitals.model.timing import SETTLING
from sandbox import wait_for
from sandbox.processes import direct_environment
from support.light_pods import WAIT, LightRay, has_probe, start

TIGHT = {"requests": {"cpu": "10m"}, "limits": {"memory": "64Mi"}}
# Ours, and any zombie.
LEFT = """
import glob
for status in glob.glob("/proc/[0-9]*/status"):
    try:
        words, state = open(status[:-6] + "cmdline").read(), open(status).read()
    except OSError:
        continue
    if "vitals-probe" + "," in words or "State:\\tZ" in state:
        print(status)
print(*glob.glob("/tmp/*rayvitals*") + glob.glob("/tmp/ray/.rayvitals*"), end="")
"""


@pytest.fixture(scope="module")
def bare(sandbox):
    """A cluster in a namespace that the operator leaves alone."""
    ray = SandboxRay(sandbox, "check")
    sandbox.create_namespace(
        "check", {"pod-security.kubernetes.io/enforce": "restricted", "rayvitals.io/inject": "false"}
    )
    sandbox.apply(ray.manifest)
    assert not any(map(has_probe, ray.wait_for_pods()))
    yield ray
    ray.kubectl("delete", "rayclusters", "--all", "--wait=false")


def command(ray, *flags):
    return [sys.executable, "-m", "rayvitals", "check", f"raycluster/{ray.name}", "-n", ray.namespace, *flags]


def check(ray, *flags):
    done = ray.kube.run(*command(ray, "-ojson", *flags), check=False)
    findings = json.loads(done.stdout)["findings"]
    print(*dict.fromkeys(each["message"] for each in findings), done.stderr, sep="\n")
    return done.returncode, {(each["reason"], *each["culprits"]) for each in findings}


def left_in(ray):
    return [line for pod in ray.pods() for line in ray.exec(pod, "python", "-S", "-c", LEFT).split()]


def test_a_healthy_cluster_passes_and_is_left_as_it_was(bare):
    assert check(bare, "--require-imports=ray") == (0, set())
    assert left_in(bare) == []
    assert {status["restartCount"] for pod in bare.pods() for status in pod["status"]["containerStatuses"]} == {0}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "connection lost"])
def test_an_interrupted_check_leaves_nothing(bare, number):
    """The folder is not shared, so the markers stay for some seconds."""
    env = direct_environment() | bare.kube.environment()
    argv = [*bare.kube.enter_network, *command(bare, "--shared-paths=/tmp/ray")]
    # A shell's background job, which the tests may be, ignores SIGINT and passes that on.
    with subprocess.Popen(["env", "--default-signal=INT", *argv], env=env) as running:
        wait_for("a marker", lambda: ".rayvitals-marker" in bare.exec(bare.head, "ls", "-A", "/tmp/ray"))
        running.send_signal(number)
    assert running.returncode == (130 if number == signal.SIGINT else -number)
    wait_for("the probes to leave", lambda: left_in(bare) == [], timeout=0 if number == signal.SIGINT else 15)


def test_a_pod_that_is_short_of_memory_is_named_and_the_others_are_checked(bare):
    tight = {"command": [WAIT], "resources": TIGHT}
    with bare.with_groups(bare.group("tight", idle=False, container=tight)) as (pod,):
        wait_for("it to run", lambda: bare.pods_of("tight")[0]["status"]["phase"] == "Running")
        done = bare.kube.run(*command(bare, "--data-paths=/absent", "--timeout=8"), check=False)
    assert f"{name_of(pod)}: not checked, because Ray has so little memory" in done.stdout
    assert (done.returncode, "/absent does not exist" in done.stdout) == (1, True), done.stdout


def test_python_is_looked_for_in_the_login_shell_too(bare):
    """The small pod is refused for its memory, which only a Python that has started can find out."""
    off_path = [{"name": "PATH", "value": "/nowhere"}]
    small = LightRay(bare.kube, "check", "small", container={"env": off_path, "resources": TIGHT})
    no_profile = {"env": off_path, "volumeMounts": [{"name": "ray-tmp", "mountPath": "/etc"}]}
    without = LightRay(bare.kube, "check", "no-python", container=no_profile)
    start(bare.kube, [small, without])
    for ray, cause in ((small, "Ray has so little memory"), (without, "the Ray container has no Python")):
        assert f"because {cause}" in bare.kube.run(*command(ray, "--timeout=10"), check=False).stdout


def test_the_demo_s_faults_are_named_within_30_s(bare):
    one, other = bare.workers
    with contextlib.ExitStack() as damage:
        for fault in (bare.cut(one, other), bare.package_installed(one), bare.filled(other)):
            damage.enter_context(fault)
        wait_for("the pods' grace to end", lambda: min(bare.ages()) > SETTLING.seconds)
        started = time.monotonic()
        code, found = check(bare)
        assert time.monotonic() - started < 30
    pair = sorted(map(name_of, (one, other)))
    assert (code, {each[0] for each in found}) == (1, {"PeerUnreachable", "PackageMismatch", "ScratchFull"})
    assert {("ScratchFull", name_of(other)), ("PackageMismatch", name_of(one)), ("PeerUnreachable", *pair)} == found


def test_it_agrees_with_the_operator_beside_its_sidecars(ray):
    assert check(ray) == (0, set())
    assert ray.conditions()["Healthy"]["status"] == "True"
