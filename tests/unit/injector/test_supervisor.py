"""The sidecar's real command, run as a process."""

import dataclasses
import os
import shutil
import signal
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness.loopback_pod import run_sidecar, stop_sidecar
from rayvitals.serving import pki, probe_code
from sandbox import wait_for
from support import specs

CODE = probe_code.pack()
PROBE_CONFIG = dataclasses.replace(
    specs.PROBE_CONFIG, probe_digest=CODE.digest, ca=pki.renewed({}, ["x"], datetime.now(UTC))[pki.CA_CERT].decode()
)


class Sidecar:
    def __init__(self, folder, shell):
        pod = specs.head_pod()  # a head has no name to look up
        specs.ray(pod)["command"][0] = shell
        self._container = specs.sidecar(specs.injected(pod, {"view": "image"}, PROBE_CONFIG))
        self.folder, self.archive, self.log = folder, folder / "probe.pyz", folder / "log"
        (folder / "sleep").symlink_to(shutil.which("sleep"))

    def start(self, python=sys.executable):
        if python:
            (self.folder / "python").symlink_to(os.path.realpath(python))
        self.process = run_sidecar(self._container, self.folder, self.log, path=str(self.folder), runtime=())

    def wait_to_say(self, words, times=1):
        wait_for(repr(words), lambda: self.log.read_text().count(words) >= times or self._fail_with_log(), timeout=30)

    def _fail_with_log(self):
        raise AssertionError(self.log.read_text())

    def probe_pid(self):
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()[0])


@pytest.fixture(params=["/bin/bash", "/bin/sh"])
def sidecar(request, tmp_path):
    running = Sidecar(tmp_path, request.param)
    yield running
    stop_sidecar(running.process)


def test_a_killed_probe_comes_back_and_sigterm_ends_the_loop_cleanly(sidecar):
    sidecar.archive.write_bytes(CODE.archive)
    sidecar.start()
    sidecar.wait_to_say("cannot report")
    limits = Path(f"/proc/{sidecar.probe_pid()}/limits").read_text()
    assert str(44 * 2**20) in next(line for line in limits.splitlines() if line.startswith("Max data size"))

    os.kill(sidecar.probe_pid(), signal.SIGKILL)
    sidecar.wait_to_say("cannot report", times=2)
    sidecar.process.terminate()
    assert sidecar.process.wait(10) == 0


def test_missing_or_altered_code_never_runs_and_the_right_code_is_picked_up(sidecar):
    sidecar.start()
    sidecar.wait_to_say("its code is not in the ConfigMap")
    sidecar.archive.write_bytes(CODE.archive + b"\0")  # still a valid archive
    sidecar.wait_to_say("has been altered")
    assert '"topic"' not in sidecar.log.read_text()

    sidecar.archive.write_bytes(CODE.archive)
    sidecar.wait_to_say('"topic": "scratch"')


def test_an_image_without_python_says_so_and_stays_up(sidecar):
    sidecar.start(python=None)
    sidecar.wait_to_say("there is no python3 or python on PATH")
    assert sidecar.process.poll() is None
    sidecar.process.terminate()
    assert sidecar.process.wait(10) == 0
