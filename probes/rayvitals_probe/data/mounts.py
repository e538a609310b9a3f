"""What kind of mount a path is on."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from rayvitals_probe.rootfs import Root

# The policy refuses these, but a symlink may lead to one.
FORBIDDEN = ("/proc", "/sys", "/rayvitals", "/run/secrets", "/var/run/secrets")
# Any other kind may answer from a cache of what a server once said.
LOCAL = ("overlay", "tmpfs", "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs")


class Mount(NamedTuple):
    point: str = "/"
    source_folder: str = "/"
    kind: str = ""


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any((path + "/").startswith(folder.rstrip("/") + "/") for folder in folders)


def mount_of(path: str, mountinfo: str) -> Mount:
    found = Mount()
    for line in mountinfo.splitlines():
        fields = line.split()
        point = re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), fields[4])
        if is_within(path, [point]) and len(point) >= len(found.point):
            found = Mount(point, fields[3], fields[fields.index("-") + 1])
    return found


def is_secret(root: Root, mount: Mount) -> bool:
    """The kubelet keeps a Secret on a tmpfs, in a folder named ..DATE behind the link ..data."""
    if mount.kind != "tmpfs":
        return False
    return mount.source_folder.startswith("/..") or os.path.islink(root.locate(mount.point) + "/..data")
