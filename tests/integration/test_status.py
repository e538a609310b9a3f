"""`rayvitals status`, as a process, against the real API server and controller."""

import json
import socket
import sys
from pathlib import Path

import pytest
import yaml

from demo import picture
from harness.loopback_operator import free_port
from sandbox.processes import direct_environment

BIN = Path(sys.executable).parent


@pytest.fixture
def status(kube):
    def run(*arguments):
        done = kube.run(BIN / "rayvitals", "status", *arguments, check=False)
        return done.returncode, done.stdout, done.stderr

    return run


def kubeconfig(kube, tmp_path, change):
    config = yaml.safe_load(kube.kubeconfig.read_text())
    change(config)
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    return f"--kubeconfig={tmp_path}/config"


def test_a_pipeline_waits_for_the_verdict_on_its_own_annotation(ray, kube, status, tmp_path):
    def add_context(config):
        (context,) = config["contexts"]
        config["contexts"].append({"name": "ml", "context": context["context"] | {"namespace": ray.namespace}})

    here = (kubeconfig(kube, tmp_path, add_context), "--context=ml")
    code, out, _ = status(*here)
    assert (code, out.splitlines()[1].split()[:2]) == (0, ["demo", "healthy"])

    ray.annotate("require-packages", "lz4")
    code, out, err = status("demo", *here, "--wait", "--timeout=3s", "-ojson")
    assert code in (1, 3)
    assert "timed out after 3 s" in err
    for member in ray.members:
        member.install("lz4", "1.0")
    assert status("raycluster.ray.io/demo", *here, "--wait", "--timeout=90")[0] == 0

    with ray.package_installed(ray.workers[0]):
        ray.wait_for("Healthy", "False")
        code, out, _ = status("-A", "-ojson")
        (finding,) = [each for each in json.loads(out)["findings"] if each["namespace"] == ray.namespace]
        assert (code, finding["reason"], finding["cluster"]) == (1, "PackageMismatch", "demo")
        assert ray.workers[0].name in finding["culprits"]

        plugin = ["env", f"PATH={BIN}:{kube.environment()['PATH']}", "kubectl", "rayvitals", "status", "demo", *here]
        piped = kube.run(*plugin, check=False).stdout
        assert "fix: Recreate the pod that differs" in piped
        assert "\x1b" not in piped
        assert "\x1b[1;31m" in picture.on_a_terminal(plugin, direct_environment())


def test_it_says_what_is_missing(kube, operator, namespace, status, tmp_path):
    def why(*arguments):
        code, _, err = status(f"--namespace={namespace}", *arguments)
        assert (code, err.count("\n")) == (3, 1), err
        return err

    token = kube.kubectl("create", "token", "default", f"--namespace={namespace}").strip()
    powerless = kubeconfig(kube, tmp_path, lambda config: config["users"][0].update(user={"token": token}))
    assert "no permission to read RayClusters" in why(powerless, "--wait")
    assert "there is no RayCluster absent" in why("absent")
    nowhere = {"server": f"https://127.0.0.1:{free_port()}"}
    assert "cannot be reached" in why(kubeconfig(kube, tmp_path, lambda c: c["clusters"][0]["cluster"].update(nowhere)))
    assert "no usable Kubernetes credentials" in why("--context=absent")
    plugin = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}}
    assert "plugin failed" in why(kubeconfig(kube, tmp_path, lambda config: config["users"][0].update(user=plugin)))
    with socket.create_server(("127.0.0.1", 0)) as mute:
        silent = {"server": f"https://127.0.0.1:{mute.getsockname()[1]}"}
        hanging = kubeconfig(kube, tmp_path, lambda config: config["clusters"][0]["cluster"].update(silent))
        assert "timed out after 0 s: the API server" in why(hanging, "--timeout=0")


def test_of_several_kubeconfigs_the_first_names_the_context(kube, operator, tmp_path):
    for name in ("first", "second"):
        context = yaml.safe_load(kube.kubeconfig.read_text())["contexts"][0]["context"] | {"namespace": name}
        (tmp_path / name).write_text(
            yaml.safe_dump({"current-context": name, "contexts": [{"name": name, "context": context}]})
        )
    (tmp_path / "empty").touch()
    listed = f"KUBECONFIG={tmp_path}/empty:{tmp_path}/first:{kube.kubeconfig}:{tmp_path}/second"
    assert "in the namespace first" in kube.run("env", listed, BIN / "rayvitals", "status").stderr
