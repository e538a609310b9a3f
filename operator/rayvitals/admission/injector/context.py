"""What the injector is told besides the pod."""

from dataclasses import dataclass
from enum import StrEnum

from rayvitals.model.base import Json
from rayvitals.model.policy import Policy


class Obstacle(StrEnum):
    """The values are a metric's labels."""

    SHELL = "NoKnownShell"
    RESOURCES = "ResourceRulesConflict"
    NAME_TAKEN = "NameTaken"
    NO_ACCOUNT = "NoServiceAccount"
    STRIPPED = "RestartPolicyStripped"


class Unsafe(Exception):
    """The probe might harm this pod. The text completes "no probe, because"."""

    def __init__(self, obstacle: Obstacle, why: str) -> None:
        super().__init__(why)
        self.obstacle = obstacle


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
