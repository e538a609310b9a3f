"""The report section of the scratch check: free space, and what takes it up."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from rayvitals.checks.common.skips import Skips
from rayvitals.model.base import Frozen
from rayvitals.protocol.fields import Amount, LongText, Other, View, Word
from rayvitals.protocol.report import Section, always


@dataclass(frozen=True, slots=True, kw_only=True)
class Trend:
    """Bytes a second, in each half of the last `span` seconds."""

    span: Amount
    earlier: Amount
    later: Amount


Trends = Annotated[tuple[Trend, ...], Field(max_length=4)]


@dataclass(frozen=True, slots=True, kw_only=True)
class Disk:
    """The filesystem under a directory."""

    role: Literal["temp", "spill", "store", "shm", "declared", "layer"] | Other
    path: LongText
    capacity: Amount = 0
    available: Amount = 0
    inodes: Amount = 0
    inodes_available: Amount = 0
    access: Literal["writable", "read-only", "denied", "not-a-folder"] | Other = "writable"
    resolved: LongText | None = None  # where the path leads, if it has a symlink in it
    mount: LongText = ""
    filesystem: Word = ""  # the same for directories that share one
    in_memory: bool = False
    trends: Trends = ()
    error: Word | None = None


class Usage(Frozen):
    """The disk usage under one mount point."""

    path: LongText
    filesystem: Word
    size: Amount
    files: Amount
    largest: LongText  # a directory, as is `most_files`
    largest_size: Amount
    most_files: LongText
    is_complete: bool = True
    skipped: Skips = ()
    trends: Trends = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Scratch:
    view: View
    disks: Annotated[tuple[Disk, ...], Field(max_length=32)]
    usages: Annotated[tuple[Usage, ...], Field(max_length=32)] | None = None  # of limited or nearly full mounts
    threshold: Annotated[float, Field(gt=0, le=1)] | None = None  # RAY_local_fs_capacity_threshold


SCRATCH = Section[Scratch]("scratch", Scratch, may_wait=always)
