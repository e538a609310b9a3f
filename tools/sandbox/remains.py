"""The sandbox's lock, and finding and removing whatever a sandbox left."""

import fcntl
import os
import signal
from contextlib import suppress
from pathlib import Path

from sandbox import cgroups
from sandbox.cache import CACHE, open_lock
from sandbox.layout import WORKDIR
from sandbox.processes import run
from sandbox.waiting import wait_for


def try_lock():
    """The open lock file, or None while a sandbox runs. Then the file holds its keeper's process id."""
    lock = open_lock("sandbox")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    lock.truncate(0)
    return lock


def is_running():
    if lock := try_lock():
        lock.close()
    return not lock


def leftovers():
    """Each process, mount, cgroup and folder of a full sandbox that exists now."""
    groups = cgroups.find()
    pids = set().union(*map(cgroups.members, groups))
    mount_points = [Path(line.split()[4]) for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    return [
        *(f"process {pid}" for pid in sorted(pids)),
        *(f"mount {point}" for point in mount_points if CACHE in point.parents),
        *(f"cgroup {group}" for group in groups),
        *([f"folder {WORKDIR}"] if WORKDIR.exists() else []),
    ]


def sweep():
    """Remove what a sandbox left. Only the holder of the lock may."""
    # Its processes need no killing: they died with its PID 1, which died with its keeper.
    for group in cgroups.find():
        wait_for(f"the processes in {group} to end", lambda group=group: cgroups.remove(group))
    run("rm", "--recursive", "--force", "--one-file-system", WORKDIR)


def take_down():
    """End the sandbox if one is running, and remove what any has left."""

    def lock_or_end_keeper():
        if lock := try_lock():
            return lock
        with open_lock("sandbox") as held, suppress(ProcessLookupError):
            held.seek(0)
            if keeper := held.read():
                os.kill(int(keeper), signal.SIGTERM)
        return None

    with wait_for("the sandbox to end", lock_or_end_keeper, timeout=120):
        sweep()
