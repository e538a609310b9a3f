"""The report sections of the network check."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from rayvitals.model.base import Frozen
from rayvitals.protocol.fields import Amount, LongText, Other, Port, Ports, Seconds, Word, Words
from rayvitals.protocol.report import Section, always

Resolution = Literal["ok", "no-such-name", "no-answer"] | Other


@dataclass(frozen=True, slots=True, kw_only=True)
class Lookup:
    name: LongText
    outcome: Resolution
    addresses: Words = ()
    lasted: Amount = 0  # seconds that it has been failing
    history: Word = ""  # a character a round, oldest first: "." for quick, "s" for slow, "x" for failed
    took: Seconds | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Hostname:
    outcome: Resolution
    addresses: Words = ()
    foreign: Words = ()  # those that none of the pod's interfaces has


PortKind = Literal["gcs", "service", "raylet", "worker", "ephemeral", "other-family"] | Other
TO_GCS = ("gcs", "service")
Protocol = Literal["tcp", "tls", "grpc", "echo", "full-echo"] | Other


@dataclass(frozen=True, slots=True)
class Target:
    peer: Word  # a member's id
    kind: PortKind
    address: Word
    port: Port
    protocol: Protocol

    @property
    def is_to_gcs(self) -> bool:
        return self.kind in TO_GCS


@dataclass(frozen=True, slots=True)
class Edge(Target):
    """A target and its outcome. All failures but "no-reply" took three attempts."""

    outcome: (
        # "untried": it was failing when the plan expired.
        Literal["ok", "untried", "refused", "timeout", "unreachable", "no-reply", "wrong-reply", "large-lost"] | Other
    )
    lasted: Amount = 0  # seconds that it has been ok, or not ok
    round_trip: Seconds | None = None
    # Whether a proxy was seen on the way. None from an older probe, which takes a proxy's greeting for the server's.
    is_proxied: bool | None = None

    @property
    def target(self) -> Target:
        return Target(self.peer, self.kind, self.address, self.port, self.protocol)


class Endpoint(Frozen):
    host: LongText
    port: Port
    outcome: Word
    has_greeted: bool = False  # the server spoke first
    is_proxied: bool = False  # by a proxy in the pod


@dataclass(frozen=True, slots=True, kw_only=True)
class NetworkSetup:
    raylet_ports: Ports = ()
    advertised: Word | None = None
    advertised_is_local: bool = True
    interfaces: Words = ()
    interface_choices: Annotated[dict[Word, Word], Field(max_length=8)] = field(default_factory=dict)
    proxies: Words = ()  # the names of the variables that are set
    no_proxy: Words = ()
    grpc_uses_proxy: bool = False
    answers_grpc: bool = False  # the probe's own ports do


def _known(edges: tuple[Edge, ...]) -> tuple[Edge, ...]:
    """Drops edges of unknown kinds. After a rollback, a probe still reports those that a newer controller planned."""
    return tuple(edge for edge in edges if "other" not in (edge.kind, edge.protocol))


LOOKUPS = Section[tuple[Lookup, ...]]("lookups", Annotated[tuple[Lookup, ...], Field(max_length=16)], may_wait=always)
HOSTNAME = Section[Hostname]("hostname", Hostname)
EDGES = Section[tuple[Edge, ...]](
    "edges", Annotated[tuple[Edge, ...], Field(max_length=256), AfterValidator(_known)], may_wait=always
)
ENDPOINTS = Section[tuple[Endpoint, ...]]("endpoints", Annotated[tuple[Endpoint, ...], Field(max_length=16)])
SETUP = Section[NetworkSetup]("wiring", NetworkSetup)
