"""The report section of the resources check."""

from typing import Annotated, cast

from pydantic import Field, StringConstraints

from rayvitals.checks.common.records import Label, Name, Path, Record, Records
from rayvitals.model.base import Frozen
from rayvitals.protocol.fields import Amount
from rayvitals.protocol.report import Section

# A custom resource's name is users' text. The probe gives "?" for any that does not fit.
NAME = r"(accelerator_type:)?[A-Za-z0-9][A-Za-z0-9_./-]{0,62}"
UNNAMED = "?"

Resource = Annotated[str, StringConstraints(pattern=rf"^({NAME}|\?)$")]
Figure = Annotated[float, Field(ge=0, le=1e18)]


class Shortage(Record):
    """Its kind is "kill", "store-full", "spilling" or "autoscaler"."""

    # At the first kill: the node's memory in GiB, and the share of it at which Ray kills.
    used: Figure | None = None
    total: Figure | None = None
    threshold: Figure | None = None
    path: Path = ""  # where Ray spills
    status: Annotated[int, Field(ge=0, le=999)] = 0  # with which the API server answered the autoscaler
    exception: Name = ""


class Bundle(Frozen):
    shape: dict[Resource, Figure] = Field(max_length=8)
    count: Annotated[int, Field(ge=0, le=10**9)] = 1


class Demand(Frozen):
    """Work that is pending now. Most of it is only waiting for its turn."""

    strategy: Label = ""  # a placement group's, in lower case
    bundles: tuple[Bundle, ...] = Field(max_length=8)
    lasted: Amount = 0


class Monitor(Frozen):
    is_autoscaler: bool = False  # it has read KubeRay's pods
    # Seconds since it last began a round, and since it last asked for a node.
    round_ago: Amount | None = None
    launch_ago: Amount | None = None


class Resources(Records[Shortage]):
    offer: dict[Resource, Figure] | None = Field(default=None, max_length=64)  # of this node's raylet
    monitor: Monitor | None = None  # None where there is no monitor.log
    demands: tuple[Demand, ...] = Field(default=(), max_length=16)


RESOURCES = Section[Resources]("resources", Resources, is_shared=True)
SHORTAGES = cast("Section[Records[Shortage]]", RESOURCES)
