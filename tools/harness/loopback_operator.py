"""The chart's two processes on loopback, with the chart's own arguments, RBAC and webhook configuration."""

import json
import socket
import subprocess
import sys
import urllib.error
import urllib.request

import yaml

from sandbox import wait_for
from sandbox.processes import DIE_WITH_PARENT, REPOSITORY, direct_environment

NAMESPACE = "rayvitals"
CHART = REPOSITORY / "helm" / "rayvitals"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def render_chart(kube, *helm_args):
    flags = [f"--namespace={NAMESPACE}", "--kube-version=1.34.0", "--set=image.repository=localhost/rayvitals"]
    return list(filter(None, yaml.safe_load_all(kube.helm("template", "rayvitals", CHART, *flags, *helm_args))))


class Component:
    def __init__(self, kube, name, command):
        self._kube = kube
        self.command = command
        self._process = None
        self.name = name
        self.tls_port, self.http_port = free_port(), free_port()
        self.log = kube.workdir / f"{name}-{self.tls_port}.log"
        self.arguments = []

    def start(self, *arguments):
        ports = ["--bind=127.0.0.1", f"--tls-port={self.tls_port}", f"--http-port={self.http_port}"]
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                [*DIE_WITH_PARENT, *self.command, *self.arguments, *ports, *arguments],
                env=direct_environment() | {"KUBECONFIG": str(self.kubeconfig())},
                stdout=log,
                stderr=log,
            )

    @property
    def pid(self):
        return self._process.pid

    def wait_until_ready(self):
        def is_ready():
            if self._process.poll() is not None:
                raise RuntimeError(f"the {self.name} exited with {self._process.returncode}:\n{self.log.read_text()}")
            return self.get("/readyz")[0] == 200

        wait_for(f"the {self.name} to be ready", is_ready)

    def stop(self):
        """Returns its exit code."""
        if self._process:
            self._process.terminate()
            return self._process.wait(30)
        return None

    def restart(self, *arguments):
        self.stop()
        self.start(*arguments)
        self.wait_until_ready()

    def get(self, path, timeout=10):
        try:
            with DIRECT.open(f"http://127.0.0.1:{self.http_port}{path}", timeout=timeout) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError as error:
            return None, str(error)

    def log_records(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def kubeconfig(self):
        """One that holds the chart's service account, and so only its rights."""
        token = self._kube.kubectl("create", "token", f"rayvitals-{self.name}", f"--namespace={NAMESPACE}").strip()
        config = yaml.safe_load(self._kube.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": token}
        path = self.log.with_suffix(".kubeconfig")
        path.write_text(yaml.safe_dump(config))
        return path


class LoopbackOperator:
    def __init__(self, kube, command=(sys.executable, "-m", "rayvitals"), values=()):
        self._values = values
        self.kube = kube
        self.controller = Component(kube, "controller", command)
        self.webhook = Component(kube, "webhook", command)

    def __enter__(self):
        self.kube.create_namespace(NAMESPACE, {"pod-security.kubernetes.io/enforce": "restricted"})
        self.install()
        try:
            self.webhook.start()
            self.controller.start()
            self.webhook.wait_until_ready()
            self.controller.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.webhook.stop()
        self.controller.stop()

    def install(self, *helm_args):
        """Applies the chart. The processes take their new arguments when they next start."""
        manifests = render_chart(self.kube, "--no-hooks", *self._values, *helm_args)
        for manifest in manifests:
            for webhook in manifest.get("webhooks", ()):
                path = webhook["clientConfig"]["service"]["path"]
                webhook["clientConfig"] = {"url": f"https://127.0.0.1:{self.webhook.tls_port}{path}"}
            if manifest["kind"] == "Deployment":
                (container,) = manifest["spec"]["template"]["spec"]["containers"]
                getattr(self, container["name"]).arguments = list(container["args"])
        address = f"--controller-address=127.0.0.1:{self.controller.tls_port}"
        self.controller.arguments += [address] * ("--attach" in self.controller.arguments)
        self.webhook.arguments += [
            address,
            "--tls-name=127.0.0.1",
            "--drain-seconds=0.01",
        ]
        self.kube.apply(*manifests)

    def metrics(self):
        return self.controller.get("/metrics")[1]
