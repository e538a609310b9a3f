"""What the injector is told besides the pod."""

from dataclasses import dataclass

from rayvitals.model.base import Json
from rayvitals.model.policy import Policy


class Unsafe(Exception):
    """The probe might harm this pod. The text completes "no probe, because"."""


@dataclass(frozen=True, kw_only=True)
class Pins:
    """What the pod spec fixes for the life of the pod."""

    probe_digest: str
    ca: str
    ca_id: str
    controller_hosts: tuple[str, ...]
    controller_port: int
    controller_name: str


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    cluster: Json
    policy: Policy
    limit_ranges: tuple[Json, ...] = ()
    quotas: tuple[Json, ...] = ()
