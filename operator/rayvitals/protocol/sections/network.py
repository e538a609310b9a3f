from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from rayvitals.model.base import Frozen
from rayvitals.protocol.fields import Amount, LongText, Port, Ports, Seconds, Word, Words

Resolution = Literal["ok", "no-such-name", "no-answer"]


class Lookup(Frozen):
    name: LongText
    outcome: Resolution
    addresses: Words = ()
    lasted: Amount = 0  # seconds that it has been failing
    history: Word = ""  # a character a round, oldest first: "." for quick, "s" for slow, "x" for failed
    took: Seconds | None = None


class Hostname(Frozen):
    outcome: Resolution
    addresses: Words = ()
    foreign: Words = ()  # those that none of the pod's interfaces has


PortKind = Literal["gcs", "service", "raylet", "worker", "ephemeral", "other-family"]
Protocol = Literal["tcp", "grpc", "echo", "full-echo"]


# Each pod has dozens, and a model takes ten times the memory. The report that holds them validates them.
@dataclass(frozen=True, slots=True)
class Target:
    peer: Word  # a member's id
    kind: PortKind
    address: Word
    port: Port
    protocol: Protocol

    @property
    def is_to_gcs(self) -> bool:
        return self.kind in ("gcs", "service")


@dataclass(frozen=True, slots=True)
class Edge(Target):
    """A failure other than "no-reply" has held for three attempts. "untried" failed before the plan expired."""

    outcome: Literal["ok", "untried", "refused", "timeout", "unreachable", "no-reply", "wrong-reply", "large-lost"]
    lasted: Amount = 0  # seconds that it has been ok, or not ok
    round_trip: Seconds | None = None

    @property
    def target(self) -> Target:
        return Target(self.peer, self.kind, self.address, self.port, self.protocol)


class Endpoint(Frozen):
    host: LongText
    port: Port
    outcome: Word


class NetworkSetup(Frozen):
    raylet_ports: Ports = ()
    advertised: Word | None = None
    advertised_is_local: bool = True
    interfaces: Words = ()
    interface_choices: dict[Word, Word] = Field(default_factory=dict, max_length=8)
    proxies: Words = ()  # the names of the variables that are set
    no_proxy: Words = ()
    grpc_uses_proxy: bool = False
