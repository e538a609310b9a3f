"""A container's mount table. Reading it touches no filesystem, so a dead mount cannot hang it."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from rayvitals_probe.views import View

IN_MEMORY = ("tmpfs", "ramfs", "hugetlbfs")
LOCAL = (*IN_MEMORY, "overlay", "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs")


class Mount(NamedTuple):
    path: str
    device: str
    kind: str

    @property
    def is_local(self) -> bool:
        return self.kind in LOCAL


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


class Mounts(dict[str, Mount]):
    """By mount point."""

    @classmethod
    def of(cls, view: View) -> Mounts:
        mounts = cls({"/": Mount("/", "", "")})  # a chroot's table has no root
        with open(f"/proc/{view.process.pid if view.process else 'self'}/mountinfo", "rb") as table:
            for fields in map(bytes.split, table):
                path = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), fields[4]))
                mounts[path] = Mount(path, fields[2].decode(), os.fsdecode(fields[fields.index(b"-", 6) + 1]))
        return mounts

    def holding(self, path: str) -> Mount:
        return self[max((point for point in self if is_within(path, point)), key=len)]
