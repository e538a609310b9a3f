"""The report section of the accelerators check."""

from typing import Annotated

from pydantic import Field, StringConstraints

from rayvitals.model.base import Frozen
from rayvitals.protocol.fields import Amount, View, Word, Words
from rayvitals.protocol.report import Section

Version = Annotated[str, StringConstraints(pattern=r"^([0-9]{1,4}(\.[0-9]{1,4}){0,2})?$")]


class Gpus(Frozen):
    count: Amount  # of NVIDIA devices in /dev
    offered: Amount | None = None  # by the raylet
    driver: Version | None = None
    compat_driver: Version | None = None  # of the image's forward-compatible libcuda
    models: Words = ()
    image_cuda: Version | None = None
    builds: dict[Word, Version] = Field(default_factory=dict, max_length=8)  # each library's CUDA, or "" for none
    nccl: Version | None = None


class RdmaDevice(Frozen):
    name: Word | None = None
    is_active: bool | None = None


class Accelerators(Frozen):
    view: View
    gpus: Gpus | None = None
    rdma: tuple[RdmaDevice, ...] = Field(default=(), max_length=64)
    lockable: Amount | None = None  # bytes, if that is limited
    hca_selects_any: bool | None = None  # None if NCCL_IB_HCA is not set


ACCELERATORS = Section[Accelerators]("accelerators", Accelerators, is_shared=True)
