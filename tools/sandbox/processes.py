"""Running commands and daemons, none of which outlives this process."""

import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandbox.waiting import wait_for

REPOSITORY = Path(__file__).resolve().parents[2]
DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")

# To the kernel the parent is the thread that forked, so daemons come from one that lasts.
_spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sandbox-spawner")


class SandboxError(RuntimeError):
    """The sandbox, or a command in it, failed."""


def run(*argv, stdin=None, check=True, env=None):
    """Run a command to its end, capturing its output as text."""
    words = [str(word) for word in argv]
    done = subprocess.run([*DIE_WITH_PARENT, *words], input=stdin or "", capture_output=True, text=True, env=env)
    if check and done.returncode:
        output = done.stderr.strip() or done.stdout.strip()
        raise SandboxError(f"{shlex.join(words)} exited with {done.returncode}:\n{output}")
    return done


def python_module(name, *args):
    """The command line that runs a module of this package."""
    path = os.pathsep.join(filter(None, [str(REPOSITORY / "tools"), os.environ.get("PYTHONPATH")]))
    return ["env", f"PYTHONPATH={path}", sys.executable, "-m", f"sandbox.{name}", *map(str, args)]


def direct_environment():
    """This process's environment without proxies, which cannot reach a private cluster."""
    return {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}


def tail(log, lines=15):
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])


class Daemons:
    """Long-running children, each logging to NAME.log in one folder."""

    def __init__(self, logs, prefix=()):
        self._logs = logs
        self._prefix = prefix
        self._running = {}

    def start(self, name, *argv):
        """Return its process id."""
        with (self._logs / f"{name}.log").open("w") as log:
            self._running[name] = _spawner.submit(
                subprocess.Popen,
                [str(word) for word in (*DIE_WITH_PARENT, *self._prefix, *argv)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=direct_environment(),
                start_new_session=True,  # Ctrl-C is for the owner, who stops them in order
            ).result()
        return self._running[name].pid

    def check(self):
        for name, process in self._running.items():
            if process.poll() is not None:
                log = tail(self._logs / f"{name}.log")
                raise SandboxError(f"{name} exited with {process.returncode}:\n{log}")

    def wait_for(self, what, check, timeout=120):
        """Wait for a condition, but fail at once, with its log, if a daemon dies."""

        def check_while_alive():
            self.check()
            return check()

        return wait_for(what, check_while_alive, timeout)

    def kill(self, name):
        process = self._running.pop(name)
        process.kill()
        process.wait()

    def stop(self):
        while self._running:
            _, process = self._running.popitem()
            process.kill()
            process.wait()
