"""A container's mount table. Reading it touches no filesystem, so a dead mount cannot hang it."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from rayvitals_probe.container.views import View

IN_MEMORY = ("tmpfs", "ramfs", "hugetlbfs")
LOCAL = (*IN_MEMORY, "overlay", "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs")
# Their source names the server. A FUSE driver's may be the same word for every bucket.
FILE_SERVERS = ("nfs", "nfs4", "ceph", "cifs", "smb3", "lustre")
# The policy refuses these, but a symlink may lead to one.
SECRET_OR_SYSTEM = ("/proc", "/sys", "/rayvitals", "/run/secrets", "/var/run/secrets")
ESCAPE = re.compile(rb"\\([0-7]{3})")


class Mount(NamedTuple):
    path: str
    device: str
    kind: str
    source: str = ""
    source_folder: str = "/"

    @property
    def is_local(self) -> bool:
        return self.kind in LOCAL

    @property
    def is_remote(self) -> bool:
        """Whether a server or a FUSE driver is mounted here. An autofs mount only waits for one."""
        return not self.is_local and self.kind not in ("", "autofs")

    def on_server(self, path: str) -> str | None:
        """Translates a path on this mount to the file server's own path. Returns None for other kinds of mount."""
        if self.kind not in FILE_SERVERS:
            return None
        return posixpath.normpath(f"{self.source}/{self.source_folder}/{posixpath.relpath(path, self.path)}")


def is_within(path: str, *folders: str) -> bool:
    return any((path + "/").startswith(folder.rstrip("/") + "/") for folder in folders)


def _unescaped(field: bytes) -> str:
    return os.fsdecode(ESCAPE.sub(lambda escape: bytes([int(escape[1], 8)]), field))


class Mounts(dict[str, Mount]):
    """The mounts, keyed by mount point."""

    @classmethod
    def of(cls, view: View) -> Mounts:
        with open(f"/proc/{view.process.pid if view.process else 'self'}/mountinfo", "rb") as table:
            return cls.parse(table)

    @classmethod
    def parse(cls, lines: Iterable[bytes]) -> Mounts:
        mounts = cls({"/": Mount("/", "", "")})  # a chroot's table has no root
        for line in lines:
            own, _, filesystem = line.partition(b" - ")
            _, _, device, source_folder, path = map(_unescaped, own.split(b" ")[:5])
            kind, source = map(_unescaped, filesystem.split(b" ")[:2])
            mounts[path] = Mount(path, device, kind, source, source_folder)
        return mounts

    def holding(self, path: str) -> Mount:
        return self[max((point for point in self if is_within(path, point)), key=len)]
