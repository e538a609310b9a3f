"""Everything that a judge may know. Times are seconds since the epoch, on the controller's clock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rayvitals.model.conditions import KUBERNETES, STANDALONE, Condition, Reason, Status, Terms
from rayvitals.model.finding import Finding
from rayvitals.model.policy import Policy
from rayvitals.model.timing import RAY_START, REFRESH_INTERVAL, REPORT_LIFETIME, SETTLING, Grace
from rayvitals.objects.clusters import HeadService
from rayvitals.objects.groups import Group
from rayvitals.objects.netpolicy import NetworkPolicy
from rayvitals.objects.pods import Member
from rayvitals.objects.refusals import Refusal
from rayvitals.protocol.report import Facts, Report, Section


class Received(NamedTuple):
    report: Report
    at: float  # of its arrival, or of the latest heartbeat since


class DeadPod(NamedTuple):
    """A pod that died or was evicted, with its last report."""

    member: Member
    report: Report | None
    at: float


@dataclass(frozen=True, kw_only=True)
class ClusterState:
    now: float
    pods: tuple[Member, ...]
    reports: Mapping[str, Received]
    namespace: str = ""
    is_dedicated: bool = False  # to one RayJob or RayService
    dead_pods: tuple[DeadPod, ...] = ()
    # What killed pods before the controller restarted.
    remembered: Mapping[Condition, Sequence[Finding]] = field(default_factory=dict)
    services: tuple[HeadService, ...] = ()
    network_policies: tuple[NetworkPolicy, ...] = ()
    template_images: Mapping[str, str] = field(default_factory=dict)  # by group
    groups: tuple[Group, ...] = ()  # none if there is no spec
    autoscales: bool = False
    refusal: Refusal | None = None
    refused_since: float = 0.0  # when the controller first saw it: the offset of KubeRay's clock is not known
    policy: Policy = field(default_factory=Policy)
    spec_findings: tuple[Finding, ...] = ()
    previous: Mapping[Condition, Status] = field(default_factory=dict)
    last_faults: frozenset[tuple[str, str]] = frozenset()  # the last evaluation's faults, as (reason, pod name)
    # Bugs that a check has lately hit outside its judge. Without its plan, a probe may not have looked at everything.
    internal_errors: Mapping[Condition, Finding] = field(default_factory=dict)
    suspended: bool = False
    paused: bool = False
    attaches: bool = False  # the controller attaches probes to the pods that need one
    ca: str = ""
    listening_since: float = float("-inf")  # when the controller could first take every probe's report
    refresh_interval: float = REFRESH_INTERVAL
    explained: Collection[str] = ()  # the ids of unobserved pods that already have a finding that says why

    # The rest is for `rayvitals check`. Its caller is a driver, not a node, so only some checks include it.
    on_kubernetes: bool = True
    caller: Member | None = None
    own_packages: Collection[str] = ()  # rayvitals and its dependencies, as installed on the caller
    by_exec: bool = False  # on Kubernetes, with probes that were started by exec, and no operator
    unread: Collection[str] = ()  # what the user has no right to read, such as "Services"

    @property
    def is_one_look(self) -> bool:
        return self.by_exec or not self.on_kubernetes

    @property
    def terms(self) -> Terms:
        return KUBERNETES if self.on_kubernetes else STANDALONE

    @cached_property
    def members(self) -> dict[str, Member]:
        """The pods that are checked, by id: those that have started, and are neither terminating nor dead."""
        counted = (pod for pod in self.pods if pod.started_at is not None and pod.is_active)
        return {member.id: member for member in sorted(counted, key=lambda member: member.name)}

    @cached_property
    def head(self) -> Member | None:
        """The head pod, even if it has yet to start."""
        heads = [pod for pod in self.pods if pod.is_head and pod.is_active]
        return max(heads, key=lambda head: head.created_at, default=None)

    @cached_property
    def reporting(self) -> list[tuple[Member, Report]]:
        return [(member, report) for member in self.members.values() if (report := self.report_of(member))]

    def report_of(self, member: Member | None) -> Report | None:
        return self._fresh_reports.get(member.id) if member else None

    def facts_of(self, member: Member | None, section: Section[Facts]) -> Facts | None:
        report = self.report_of(member)
        return report.sections.get(section) if report else None

    def observed(self, section: Section[Facts]) -> list[tuple[Member, Facts]]:
        return [(pod, facts) for pod, report in self.reporting if (facts := report.sections.get(section)) is not None]

    def is_stale(self, member: Member) -> bool:
        """Whether the pod has stopped reporting. After a controller restart, a running probe gets time to report."""
        if member.id in self.reports:
            return self.report_of(member) is None
        was_running = member.sidecar and member.started_at is not None and member.started_at < self.listening_since
        return not was_running or REPORT_LIFETIME.has_expired(self.now - self.listening_since)

    def was_reported(self, reason: Reason, name: str) -> bool:
        """Whether the last evaluation reported this reason for this pod. It is used for hysteresis."""
        return (reason.name, name) in self.last_faults

    def age_of(self, member: Member) -> float:
        return 0.0 if member.started_at is None else self.now - member.started_at

    def is_in_grace(self, member: Member, grace: Grace) -> bool:
        return grace.covers(self.age_of(member))

    def is_ray_starting(self, member: Member) -> bool:
        return not member.ready and self.is_in_grace(member, RAY_START)

    def may_attach_to(self, member: Member) -> bool:
        return self.attaches and not member.attach_error

    def may_be_installing(self, member: Member, view: str) -> bool:
        if view == "starting":
            return self.is_in_grace(member, RAY_START)
        will_be_live = member.has_live_view or (self.may_attach_to(member) and self.policy.view != "image")
        awaits_live_view = view == "image" and will_be_live
        return awaits_live_view and (self.is_ray_starting(member) or self.is_in_grace(member, SETTLING))

    def head_name_for(self, member: Member) -> str | None:
        """The head's DNS name that this pod should resolve. The head tries its own Service, as the workers write it."""
        if not member.is_head:
            return member.ray.head_name
        return self._head_service_name

    def service_named(self, name: str) -> HeadService | None:
        labels = name.split(".")[:2]
        return next((each for each in self.services if labels in ([each.name], [each.name, each.namespace])), None)

    @cached_property
    def _fresh_reports(self) -> dict[str, Report]:
        reports = self.reports.items()
        return {id_: report for id_, (report, at) in reports if not REPORT_LIFETIME.has_expired(self.now - at)}

    @cached_property
    def _head_service_name(self) -> str | None:
        own = sorted(f"{service.name}.{service.namespace}.svc" for service in self.services)
        dialled = sorted(filter(self.service_named, {pod.ray.head_name for pod in self.pods if pod.ray.head_name}))
        return next(iter(dialled + own), None)
