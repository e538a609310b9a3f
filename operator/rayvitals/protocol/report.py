"""The protocol between probe and controller.

Ray code can read the probe's token, so a report is untrusted input about one pod: every field is bounded.
Probes outlive upgrades, so a field may be added with a default, but never removed or given a new meaning.
"""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from rayvitals.model.base import Frozen
from rayvitals.protocol.fields import Port, Ports, Word
from rayvitals.protocol.sections.code import Code
from rayvitals.protocol.sections.data import Data, DataPlan
from rayvitals.protocol.sections.limits import Limits
from rayvitals.protocol.sections.network import Edge, Endpoint, Hostname, Lookup, NetworkSetup, Target
from rayvitals.protocol.sections.packages import Inventory
from rayvitals.protocol.sections.scratch import Scratch

DEFAULT_TEMP_DIR = "/tmp/ray"


class Report(Frozen):
    """A section that is None was not observed."""

    protocol: Literal[1]
    machine: Word
    listener_port: Port
    has_news: bool = True  # if not, only figures have moved since the last one
    worker_ports: Ports = ()
    clock_offset: FiniteFloat | None = None  # seconds ahead of the controller
    hostname: Hostname | None = None
    wiring: NetworkSetup | None = None
    endpoints: Annotated[tuple[Endpoint, ...], Field(max_length=16)] | None = None
    lookups: Annotated[tuple[Lookup, ...], Field(max_length=16)] | None = None
    edges: Annotated[tuple[Edge, ...], Field(max_length=256)] | None = None
    inventory: Inventory | None = None
    scratch: Scratch | None = None
    code: Code | None = None
    data: Data | None = None
    limits: Limits | None = None

    def completed_from(self, earlier: "Report | None") -> "Report":
        """Fills in the package list that the probe left out as unchanged."""
        held = earlier.inventory if earlier else None
        sent = self.inventory
        if sent is None or sent.packages is not None:
            return self
        known = held is not None and held.digest == sent.digest
        whole = sent.model_copy(update={"packages": held.packages}) if held and known else None
        return self.model_copy(update={"inventory": whole})


class Plan(Frozen):
    time: float
    names: tuple[str, ...] = ()
    check_hostname: bool = False
    targets: tuple[Target, ...] = ()
    borrow: tuple[tuple[int, ...], ...] = ()  # listen on the first free port of each
    endpoints: tuple[tuple[str, int], ...] = ()
    temp_dir: str = DEFAULT_TEMP_DIR  # for when the raylet's own word for it cannot be read
    scratch_paths: tuple[str, ...] = ()
    spill_dirs: tuple[str, ...] = ()
    store_dir: str | None = None
    counted: dict[str, int] = Field(default_factory=dict)  # mount points to add up, each with its lowest limit
    min_free: tuple[int, float] = (0, 0.0)  # in bytes, and as a share
    code_paths: tuple[str, ...] = ()
    code_questions: dict[str, tuple[int, ...]] = Field(default_factory=dict)  # for each tree, the buckets to list
    data: DataPlan = DataPlan()
    inventory_digest: str | None = None
    paused: bool = False
