"""The real probe's checks and reporter in this process, looking at a stand-in for a raylet."""

import contextlib
import json
import subprocess
import sys
import venv

from rayvitals_probe import main
from rayvitals_probe.container import processes, views
from rayvitals_probe.listener import WorkerPortListeners
from rayvitals_probe.observers import Pod, SharedState
from rayvitals_probe.reporter import Reporter
from sandbox import RAY_VERSION, wait_for

_SERVERS = (
    "import socket, sys; held = [socket.create_server(('127.0.0.1', 0)) for _ in 'ab']; print(flush=True); input()"
)


def site_packages(folder):
    return folder / "venv/lib/python{}.{}/site-packages".format(*sys.version_info)


@contextlib.contextmanager
def raylet_view(folder, flags=(), variables=None):
    venv.create(folder / "venv", symlinks=True)
    (site_packages(folder) / f"ray-{RAY_VERSION}.dist-info").mkdir()
    (folder / "raylet").symlink_to(folder / "venv/bin/python")
    usual = [f"--temp_dir={folder}/ray", "--node_ip_address=127.0.0.1"]
    command = [folder / "raylet", "-c", _SERVERS, *usual, *flags]
    env = {"PATH": f"{folder}/venv/bin"} | (variables or {})
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as raylet:
        try:
            raylet.stdout.readline()
            yield views.view_of(processes.inspect(raylet.pid))
        finally:
            raylet.kill()


class _Line:
    clock_offset = 0.0

    def __init__(self, plan):
        self._plan = plan
        self.sent = None

    def exchange(self, report):
        self.sent = json.dumps(report)
        return self._plan


def report_of(view, plan, is_done):
    """Runs rounds until `is_done(report)`, and returns that report as it would be sent. The log goes to stdout."""
    shared, line, checks = SharedState(plan), _Line(plan), main.observers(Pod(lambda: view, ()))
    reporter = Reporter(shared, line, 40001, WorkerPortListeners(()))

    def one_round():
        for check in checks:
            shared.publish(check.section, check.observe(check.part_of(plan)))
        reporter.deliver()
        return is_done(json.loads(line.sent))

    wait_for("a whole report", one_round, interval=0.05)
    return line.sent
