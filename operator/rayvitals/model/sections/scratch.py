from typing import Literal

from pydantic import Field

from rayvitals.model.base import Frozen
from rayvitals.model.sections.fields import Amount, LongText, View, Word


class Disk(Frozen):
    role: Literal["temp", "shm", "declared"]
    path: LongText
    capacity: Amount = 0
    available: Amount = 0
    error: Word | None = None


class Scratch(Frozen):
    view: View
    disks: tuple[Disk, ...] = Field(max_length=32)
