"""The protocol between probe and controller.

Ray code can read the probe's token, so a report is untrusted input about one pod: every field is bounded.
Probes outlive upgrades, so a field may be added with a default, but never removed or given a new meaning.
"""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, StringConstraints

from rayvitals.model.base import Frozen

Word = Annotated[str, StringConstraints(max_length=100)]
LongText = Annotated[str, StringConstraints(max_length=1024)]
Port = Annotated[int, Field(ge=1, le=65535)]
Amount = Annotated[int, Field(ge=0, lt=2**80)]

# "live": the running Ray container. "starting": the same before its raylet is up. "image": the probe's own container.
View = Literal["live", "starting", "image"]
Resolution = Literal["ok", "no-such-name", "no-answer"]
Words = Annotated[tuple[Word, ...], Field(max_length=128)]
Ports = Annotated[tuple[Port, ...], Field(max_length=2)]

DEFAULT_TEMP_DIR = "/tmp/ray"


class Lookup(Frozen):
    name: LongText
    outcome: Resolution
    addresses: Words = ()
    lasted: Amount = 0  # seconds that it has been failing
    history: Word = ""  # a character a round, oldest first: "." for quick, "s" for slow, "x" for failed


class Hostname(Frozen):
    outcome: Resolution
    addresses: Words = ()
    foreign: Words = ()  # those that none of the pod's interfaces has


class Target(Frozen):
    peer: Word  # a member's id
    kind: Literal["gcs", "service", "raylet", "worker", "ephemeral", "other-family"]
    address: Word
    port: Port
    protocol: Literal["tcp", "grpc", "echo", "full-echo"]

    @property
    def is_to_gcs(self) -> bool:
        return self.kind in ("gcs", "service")


class Edge(Target):
    """A failure other than "no-reply" has held for three attempts. "untried" failed before the plan expired."""

    outcome: Literal["ok", "untried", "refused", "timeout", "unreachable", "no-reply", "wrong-reply", "large-lost"]
    lasted: Amount = 0  # seconds that it has been ok, or not ok

    @property
    def target(self) -> Target:
        return Target(peer=self.peer, kind=self.kind, address=self.address, port=self.port, protocol=self.protocol)


class Endpoint(Frozen):
    host: LongText
    port: Port
    outcome: Word


class Wiring(Frozen):
    raylet_ports: Ports = ()
    advertised: Word | None = None
    advertised_is_local: bool = True
    interfaces: Words = ()
    interface_choices: dict[Word, Word] = Field(default_factory=dict, max_length=8)
    proxies: Words = ()  # the names of the variables that are set
    no_proxy: Words = ()
    grpc_uses_proxy: bool = False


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
    worker_ports: Ports = ()
    clock_offset: FiniteFloat | None = None  # seconds ahead of the controller
    hostname: Hostname | None = None
    wiring: Wiring | None = None
    endpoints: Annotated[tuple[Endpoint, ...], Field(max_length=16)] | None = None
    lookups: Annotated[tuple[Lookup, ...], Field(max_length=16)] | None = None
    edges: Annotated[tuple[Edge, ...], Field(max_length=128)] | None = None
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
    time: float
    names: tuple[str, ...] = ()
    check_hostname: bool = False
    targets: tuple[Target, ...] = ()
    borrow: tuple[tuple[int, ...], ...] = ()  # listen on the first free port of each
    endpoints: tuple[tuple[str, int], ...] = ()
    temp_dir: str = DEFAULT_TEMP_DIR  # for when the raylet's own word for it cannot be read
    scratch_paths: tuple[str, ...] = ()
    inventory_digest: str | None = None
    paused: bool = False
