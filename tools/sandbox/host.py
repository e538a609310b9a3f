"""Whether this machine can run the full sandbox."""

import functools
import os
import shutil
import tempfile

from sandbox import cgroups
from sandbox.cache import CACHE
from sandbox.processes import SandboxError, run

NAMESPACES = ("unshare", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc")
_COVERED = ("/dev/shm", "/run", "/var/lib", "/var/log")


@functools.cache
def why_no_kubelets():
    """One line that says why the full sandbox cannot run here, or None if it can."""
    if os.geteuid() != 0:
        return "kubelets need root"
    for program in ("apt-get", "dpkg-deb", "unshare", "nsenter", "setpriv"):
        if not shutil.which(program):
            return f"{program} is missing: kubelets need a Debian-like Linux host"
    if any(CACHE.is_relative_to(folder) for folder in _COVERED):
        return f"the sandbox mounts over its cache, {CACHE}: set RAYVITALS_CACHE to another folder"
    attempts = {
        "namespaces cannot be made": lambda: run(*NAMESPACES, "--net", "--cgroup", "true"),
        "cgroups cannot be made": _try_cgroups,
        f"overlayfs does not work in {CACHE} (RAYVITALS_CACHE moves it)": _try_overlay,
    }
    for problem, attempt in attempts.items():
        try:
            attempt()
        except (OSError, SandboxError) as error:
            return f"{problem}: {str(error).splitlines()[-1]}"
    return None


def _try_cgroups():
    name = f"{cgroups.NAME}-trial-{os.getpid()}"
    try:
        if not cgroups.create(name):
            raise SandboxError("no hierarchy is mounted")
    finally:
        for group in cgroups.find(name):
            cgroups.remove(group)


def _try_overlay():
    CACHE.mkdir(parents=True, exist_ok=True)
    script = 'cd "$0"; mkdir a b c; mount -t overlay -o lowerdir=a,upperdir=b,workdir=c overlay a'
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        run("unshare", "--mount", "sh", "-ec", script, folder)
