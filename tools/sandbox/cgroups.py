"""The sandbox's own control groups, on cgroup v1 or v2."""

import ctypes
import os
from pathlib import Path

from sandbox.cache import CACHE, digest
from sandbox.processes import SandboxError, run

NAME = f"rayvitals-{digest(str(CACHE))}"
_ROOT = Path("/sys/fs/cgroup")
_NEEDED = {"cpu", "memory", "pids"}
_CLONE_NEWCGROUP = 0x02000000


def create(name=NAME):
    """Make a group in each hierarchy, as near to the caller's own as can be, so that its limits hold."""
    parents = [_delegating_ancestor()] if _is_v2() else _own_v1_groups().values()
    return [_make(parent / name) for parent in parents]


def find(name=NAME):
    """The groups of this name, wherever a past caller put them."""
    return [Path(folder) for folder, _, _ in os.walk(_ROOT) if Path(folder).name == name]


def members(group):
    pids = set()
    for folder, _, _ in os.walk(group):
        try:
            pids.update(map(int, Path(folder, "cgroup.procs").read_text().split()))
        except OSError:  # it was removed meanwhile
            continue
    return pids


def remove(group):
    """Remove a group and those below it. False if one still has a process."""
    try:
        for folder, _, _ in os.walk(group, topdown=False):
            os.rmdir(folder)
    except OSError:
        return False
    return True


def become_root(groups):
    """Join the groups, and see nothing above them. Call it in a private mount namespace."""
    v2 = _is_v2()
    hierarchies = _own_v1_groups()
    for group in groups:
        _join(group)
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWCGROUP):
        raise SandboxError(f"no cgroup namespace: {os.strerror(ctypes.get_errno())}")
    run("umount", "--lazy", _ROOT)
    if v2:
        run("mount", "-t", "cgroup2", "cgroup2", _ROOT)
        # A group that hands controllers down may hold no process, so move to a leaf first.
        _join(_make(_ROOT / "init"))
        offered = (_ROOT / "cgroup.controllers").read_text().split()
        (_ROOT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in offered))
        return
    run("mount", "-t", "tmpfs", "tmpfs", _ROOT)
    for controllers in hierarchies:
        folder = _ROOT / controllers.removeprefix("name=")
        folder.mkdir()
        run("mount", "-t", "cgroup", "-o", controllers.replace("name=", "none,name="), "cgroup", folder)


def create_for_node(name):
    """After `become_root`: the group under which one kubelet puts its pods."""
    for hierarchy in [_ROOT] if _is_v2() else _ROOT.iterdir():
        _make(hierarchy / name)


def _is_v2():
    return (_ROOT / "cgroup.controllers").exists()


def _memberships():
    """This process's group in each hierarchy, by its controllers. The key of v2 is empty."""
    return dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())


def _own_v1_groups():
    mounts = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    return {
        controllers: Path(mount[4]) / os.path.relpath(group, mount[3])
        for controllers, group in _memberships().items()
        for mount in mounts
        if mount[-3] == "cgroup" and set(controllers.split(",")) <= set(mount[-1].split(","))
    }


def _delegating_ancestor():
    """The caller's own group holds processes, so it cannot hand controllers down unless it is the root.

    Enabling them higher up would change the machine, so take the nearest group that already does.
    """
    own = _ROOT / _memberships()[""].lstrip("/")
    for group in (own, *own.parents):
        if group.is_relative_to(_ROOT) and _NEEDED.issubset((group / "cgroup.subtree_control").read_text().split()):
            return group
    raise SandboxError(f"no cgroup at or above {own} delegates {', '.join(sorted(_NEEDED))}")


def _make(group):
    group.mkdir()
    if not _is_v2():
        # A new cpuset takes no process until it is given CPUs and memory.
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if (group / setting).exists():
                (group / setting).write_text((group.parent / setting).read_text())
    return group


def _join(group):
    (group / "cgroup.procs").write_text("0")


def of_container(container_id):
    """In the hierarchy that counts pids. os.walk puts up with the cgroups that come and go meanwhile."""
    hierarchy = next(filter(os.path.isdir, ("/sys/fs/cgroup/pids", "/sys/fs/cgroup")))
    return next(Path(folder, container_id) for folder, children, _ in os.walk(hierarchy) if container_id in children)
