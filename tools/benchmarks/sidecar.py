"""The sidecar of a real Ray worker at rest, against Debian's blackbox_exporter with as many TCP targets."""

import contextlib
import re
import time

from benchmarks.measuring import MIB, cpu_seconds, family, resident, say
from harness import gcs_stand_in
from harness.diagnosis import name_of
from harness.loopback_operator import DIRECT, free_port
from harness.sandbox_ray import SandboxRay
from sandbox import cgroups, debian, wait_for
from sandbox.processes import Daemons

WINDOW = 120
ROUND = 5


def supervisor_of(pod):
    """Its process id on this machine."""
    container_id = pod["status"]["initContainerStatuses"][0]["containerID"].partition("://")[2]
    return min(map(int, (cgroups.of_container(container_id) / "cgroup.procs").read_text().split()))


@contextlib.contextmanager
def blackbox(folder):
    """Yields its process id, and a function that has it probe a target."""
    daemons, address = Daemons(folder), f"127.0.0.1:{free_port()}"
    (folder / "blackbox.yml").write_text("modules: {tcp: {prober: tcp}}")
    try:
        program = debian.blackbox_exporter()
        pid = daemons.start(
            "blackbox", program, f"--config.file={folder}/blackbox.yml", f"--web.listen-address={address}"
        )
        daemons.wait_for("blackbox_exporter", lambda: "Listening on" in (folder / "blackbox.log").read_text())
        yield pid, lambda port: DIRECT.open(f"http://{address}/probe?module=tcp&target=127.0.0.1:{port}").read()
    finally:
        daemons.stop()


def cost(pids, spent_before, seconds):
    millicores = 1000 * (sum(map(cpu_seconds, pids)) - spent_before) / seconds
    private = sum(resident(pid, "RssAnon") for pid in pids)
    return f"RSS {sum(map(resident, pids)) / MIB:.1f} MiB ({private / MIB:.1f} anonymous), {millicores:.1f} millicores"


def run(sandbox):
    ray = SandboxRay(sandbox, "sidecar")
    ray.create()
    try:
        ray.wait_for_pods()
        ray.wait_until_healthy()
        wait_for("the pods to settle", lambda: min(ray.ages()) > 60, timeout=120)
        pod = ray.workers[0]
        targets = int(re.findall(r"(\d+) reached", ray.kubectl("logs", name_of(pod), "-c", "rayvitals-probe"))[-1])
        with blackbox(sandbox.workdir) as (pid, probe), gcs_stand_in.listening() as port:
            processes = {"the sidecar": family(supervisor_of(pod))[:2], "blackbox_exporter": [pid]}
            start, spent = time.monotonic(), {name: sum(map(cpu_seconds, pids)) for name, pids in processes.items()}
            for number in range(1, WINDOW // ROUND + 1):
                assert all(b"probe_success 1" in probe(port) for _ in range(targets))
                time.sleep(start + number * ROUND - time.monotonic())
            for name, pids in processes.items():
                say(f"{name}, {targets} targets: {cost(pids, spent[name], time.monotonic() - start)}")
    finally:
        sandbox.kubectl("delete", "namespace", ray.namespace, "--wait=false")
