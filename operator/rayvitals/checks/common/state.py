"""Everything that a judge may know. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rayvitals.model.conditions import Condition, Status
from rayvitals.model.finding import Finding
from rayvitals.model.policy import Policy
from rayvitals.objects.clusters import HeadService
from rayvitals.objects.netpolicy import NetworkPolicy
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import Report

REPORT_LIFETIME = 60.0
DEAD_POD_MEMORY = 15 * 60.0


class Received(NamedTuple):
    report: Report
    at: float


class Departed(NamedTuple):
    """A pod that died or was evicted, with its last report."""

    member: Member
    report: Report | None
    at: float


@dataclass(frozen=True, kw_only=True)
class ClusterState:
    now: float
    pods: tuple[Member, ...]
    reports: Mapping[str, Received]
    departed: tuple[Departed, ...] = ()
    services: tuple[HeadService, ...] = ()
    network_policies: tuple[NetworkPolicy, ...] = ()
    template_images: Mapping[str, str] = field(default_factory=dict)  # by group
    policy: Policy = field(default_factory=Policy)
    spec_findings: tuple[Finding, ...] = ()
    previous: Mapping[Condition, Status] = field(default_factory=dict)
    last_faults: frozenset[tuple[str, str]] = frozenset()  # the last evaluation's faults, as (reason, pod name)
    suspended: bool = False
    paused: bool = False
    ca: str = ""
    on_kubernetes: bool = True

    @cached_property
    def members(self) -> dict[str, Member]:
        """The pods that count, by id: started, and neither leaving nor dead."""
        counted = (pod for pod in self.pods if pod.started_at is not None and not pod.terminating and not pod.dead)
        return {member.id: member for member in sorted(counted, key=lambda member: member.name)}

    @cached_property
    def head(self) -> Member | None:
        """The head pod, even if it has yet to start."""
        heads = [pod for pod in self.pods if pod.is_head and not pod.terminating and not pod.dead]
        return max(heads, key=lambda head: head.created_at, default=None)

    @cached_property
    def reporting(self) -> list[tuple[Member, Report]]:
        return [(member, report) for member in self.members.values() if (report := self.report_of(member))]

    def report_of(self, member: Member) -> Report | None:
        received = self.reports.get(member.id)
        return received.report if received and self.now - received.at <= REPORT_LIFETIME else None

    def age_of(self, member: Member) -> float:
        return 0.0 if member.started_at is None else self.now - member.started_at

    def head_name_for(self, member: Member) -> str | None:
        """The name that a worker dials. The head dials none, so it tries its Service's, spelled as they spell it."""
        if not member.is_head:
            return member.ray.head_name
        return self._head_service_name

    def service_named(self, name: str) -> HeadService | None:
        labels = name.split(".")[:2]
        return next((each for each in self.services if labels in ([each.name], [each.name, each.namespace])), None)

    @cached_property
    def _head_service_name(self) -> str | None:
        own = sorted(f"{service.name}.{service.namespace}.svc" for service in self.services)
        dialled = sorted(filter(self.service_named, {pod.ray.head_name for pod in self.pods if pod.ray.head_name}))
        return next(iter(dialled + own), None)
