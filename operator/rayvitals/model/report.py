"""The protocol between probe and controller.

Ray code can read the probe's token, so a report is untrusted input about one pod: every field is bounded.
Probes outlive upgrades, so a field may be added with a default, but never removed or given a new meaning.
"""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from rayvitals.model.base import Frozen

Word = Annotated[str, StringConstraints(max_length=100)]
LongText = Annotated[str, StringConstraints(max_length=1024)]
Port = Annotated[int, Field(ge=1, le=65535)]
Amount = Annotated[int, Field(ge=0, lt=2**80)]

# "live": the running Ray container. "starting": the same before its raylet is up. "image": the probe's own container.
View = Literal["live", "starting", "image"]


class Lookup(Frozen):
    name: LongText
    outcome: Literal["ok", "no-such-name", "no-answer"]
    addresses: tuple[Word, ...] = Field(default=(), max_length=16)
    lasted: Amount = 0


class Target(Frozen):
    peer: Word  # a member's id
    address: Word
    port: Port
    protocol: Literal["echo", "grpc", "tcp"]

    @property
    def is_gcs(self) -> bool:
        return self.protocol != "echo"


class Edge(Target):
    """A failure other than "no-reply" has held for three attempts. "untried" failed before the plan expired."""

    outcome: Literal["ok", "untried", "no-reply", "refused", "timeout", "unreachable"]
    lasted: Amount = 0


class Inventory(Frozen):
    view: View
    python: Word | None
    digest: Word
    # None on the wire when the controller already holds this digest.
    packages: Annotated[dict[Word, Word], Field(max_length=4000)] | None = None


class Disk(Frozen):
    role: Literal["temp", "shm", "declared"]
    path: LongText
    capacity: Amount = 0
    available: Amount = 0
    error: Word | None = None


class Scratch(Frozen):
    view: View
    disks: tuple[Disk, ...] = Field(max_length=32)


class Report(Frozen):
    """A section that is None was not observed."""

    protocol: Literal[1]
    machine: Word
    listener_port: Port
    lookups: Annotated[tuple[Lookup, ...], Field(max_length=16)] | None = None
    edges: Annotated[tuple[Edge, ...], Field(max_length=64)] | None = None
    inventory: Inventory | None = None
    scratch: Scratch | None = None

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
    names: tuple[str, ...] = ()
    targets: tuple[Target, ...] = ()
    temp_dir: str = "/tmp/ray"  # for when the raylet's own word for it cannot be read
    scratch_paths: tuple[str, ...] = ()
    inventory_digest: str | None = None
    paused: bool = False
