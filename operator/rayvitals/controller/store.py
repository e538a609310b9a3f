"""The controller's in-memory cache. After a restart it is rebuilt from the API and the next reports."""

import dataclasses
from collections import deque
from typing import Generic, NamedTuple, TypeVar

from cachetools import TTLCache

from rayvitals.checks.common.state import DeadPod, Received
from rayvitals.controller.clocks import PodClock, significant
from rayvitals.diagnosis import record
from rayvitals.diagnosis.record import DiagnosisStatus
from rayvitals.kube import resources
from rayvitals.kube.resources import Resource
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.model.kuberay import KubeRay, Version
from rayvitals.model.timing import DEAD_POD_RETENTION, REPORT_LIFETIME
from rayvitals.objects import clusters, kuberay, netpolicy, owners, pods, raypod
from rayvitals.objects.clusters import HeadService, RayCluster, Reference
from rayvitals.objects.netpolicy import NetworkPolicy
from rayvitals.objects.owners import RayJob, RayService
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import Report

Item = TypeVar("Item")

MAX_DEPARTED = 5000
MAX_DEAD_PODS = 50  # for each cluster: a crash loop makes dead pods without end


class OwnerIndex(Generic[Item]):
    """Objects indexed by uid, and by their owner's uid or their namespace."""

    def __init__(self) -> None:
        self.owners: dict[str, str] = {}
        self._by_owner: dict[str, dict[str, Item]] = {}

    def get(self, uid: str) -> Item | None:
        return self._by_owner[self.owners[uid]][uid] if uid in self.owners else None

    def of(self, owner: str) -> tuple[Item, ...]:
        return tuple(self._by_owner.get(owner, {}).values())

    def put(self, owner: str, uid: str, item: Item) -> None:
        self.remove(uid)
        self.owners[uid] = owner
        self._by_owner.setdefault(owner, {})[uid] = item

    def remove(self, uid: str) -> str | None:
        owner = self.owners.pop(uid, None)
        if owner:
            del self._by_owner[owner][uid]
            if not self._by_owner[owner]:
                del self._by_owner[owner]
        return owner


class StoredDiagnosis(NamedTuple):
    subject: Reference
    uid: str
    name: str
    resource_version: str
    generation: int
    status: DiagnosisStatus  # in brief, for a job that has ended


class LastReports(NamedTuple):
    latest: Received
    live: Report  # the latest, with the last that was seen of the running Ray container


class Store:
    """Keyed by uid throughout, so that a cluster recreated under the same name inherits nothing."""

    def __init__(self) -> None:
        # What a list need not put again. It is kept here, so that an object that is removed in error comes back.
        self.synced_versions: dict[str, str] = {}
        self.clusters: dict[str, RayCluster] = {}
        self.pods: OwnerIndex[Member] = OwnerIndex()
        self.network_policies: OwnerIndex[NetworkPolicy] = OwnerIndex()  # by namespace
        self.claims: OwnerIndex[tuple[str, tuple[str, ...]]] = OwnerIndex()  # (name, access modes), by namespace
        self._services: OwnerIndex[tuple[str, HeadService]] = OwnerIndex()
        self._ready_slices: OwnerIndex[bool] = OwnerIndex()  # by Service
        self.reports: dict[str, Received] = {}
        self.receipts: dict[str, float] = {}  # when each of those arrived
        self._last_live: dict[str, Report] = {}
        self._clocks: dict[str, PodClock] = {}
        self._departed: TTLCache[str, LastReports] = TTLCache(MAX_DEPARTED, REPORT_LIFETIME.seconds)
        self._cluster_uids: dict[tuple[str, str], str] = {}
        self.owners: dict[str, RayJob | RayService] = {}
        self._cron_annotations: dict[str, dict[str, str]] = {}
        # Each RayJob as it was when an attempt ended, until that is judged: KubeRay may clear or delete it at once.
        self.ended_attempts: dict[str, RayJob] = {}
        self._diagnoses: OwnerIndex[StoredDiagnosis] = OwnerIndex()  # by subject
        self.changed_subjects: set[str] = set()
        self.changed: set[str] = set()  # the clusters to judge at once, without waiting for their turn
        self.disturbed: set[str] = set()  # those of them with news that other pods' plans may depend on
        self._namespace_labels: dict[str, tuple[str, str]] = {}  # the uid, and the inject label
        self._namespace_names: dict[str, str] = {}
        self._dead_pods: dict[str, deque[DeadPod]] = {}
        self._kuberay = KubeRay()
        self._made_by: dict[str, Version] = {}  # for each head, the version of the KubeRay that made it

    def put(self, resource: Resource, item: Json, now: float, *, api_behind: float = 0.0) -> None:
        """Adds or updates an object. `api_behind` is how far the API server's clock is behind ours."""
        api_behind = significant(api_behind)
        metadata = item["metadata"]
        uid = metadata["uid"]
        if resource == resources.RAY_CLUSTERS:
            self.clusters[uid] = clusters.ray_cluster(item)
            self._cluster_uids[metadata["namespace"], metadata["name"]] = uid
            self.changed.add(uid)
        elif resource == resources.PODS:
            self._put_pod(item, now, api_behind)
        elif resource in (resources.SERVICES, resources.ENDPOINT_SLICES):
            self._put_routing(resource, item, api_behind)
        elif resource == resources.NETWORK_POLICIES:
            self.network_policies.put(metadata["namespace"], uid, netpolicy.parse(item))
        elif resource == resources.CLAIMS:
            self.claims.put(metadata["namespace"], uid, (metadata["name"], clusters.access_modes(item)))
        elif resource == resources.NAMESPACES:
            self._namespace_names[uid] = metadata["name"]
            self._namespace_labels[metadata["name"]] = uid, metadata["labels"][names.INJECT]
            self._change_everything()
        elif resource == resources.DIAGNOSES:
            self._put_diagnosis(item)
        elif resource == resources.RAY_CRON_JOBS:
            if self._cron_annotations.get(uid, {}) != (annotations := clusters.our_annotations(item)):
                self._cron_annotations[uid] = annotations
                self._change_everything()
        else:
            self._put_owner(owners.read(resource.kind, item))

    def remove(self, uid: str) -> None:
        """Removes an object of any kind, since a uid is unique across kinds."""
        if cluster := self.clusters.pop(uid, None):
            self._dead_pods.pop(uid, None)
            self.changed.add(uid)
            if self._cluster_uids.get((cluster.namespace, cluster.name)) == uid:
                del self._cluster_uids[cluster.namespace, cluster.name]
        if self.owners.pop(uid, None):
            self.changed_subjects.add(uid)
        if subject_uid := self._diagnoses.remove(uid):
            self.changed_subjects.add(subject_uid)
        if last := self.last_reports(uid):
            self._departed[uid] = last
        for by_uid in (
            self.synced_versions,
            self.reports,
            self.receipts,
            self._last_live,
            self._clocks,
            self._cron_annotations,
            self._made_by,
        ):
            by_uid.pop(uid, None)
        if cluster_uid := self.pods.remove(uid):
            self.changed.add(cluster_uid)
        for table in (self._services, self._ready_slices, self.network_policies, self.claims):
            table.remove(uid)
        namespace = self._namespace_names.pop(uid, None)
        if namespace and self._namespace_labels.get(namespace, ("",))[0] == uid:
            del self._namespace_labels[namespace]
            self._change_everything()

    def receive(self, pod_uid: str, report: Report, now: float) -> Report:
        earlier = self.reports.get(pod_uid)
        whole = report.completed_from(earlier.report if earlier else None)
        self.reports[pod_uid], self.receipts[pod_uid] = Received(whole, now), now
        self._last_live[pod_uid] = whole.with_live_view_from(self._last_live.get(pod_uid, whole))
        cluster_uid = self.pods.owners[pod_uid]
        if report.has_news or earlier is None or REPORT_LIFETIME.has_expired(now - earlier.at):
            self.changed.add(cluster_uid)
        if report.has_news and earlier and not whole.differs_only_in_measurements(earlier.report):
            self.disturbed.add(cluster_uid)
        return whole

    def note_heartbeat(self, pod_uid: str, now: float) -> None:
        self.reports[pod_uid] = self.reports[pod_uid]._replace(at=now)

    def note_attach_error(self, pod_uid: str, why: str) -> None:
        if (pod := self.pods.get(pod_uid)) and pod.attach_error != why:
            self._amend(dataclasses.replace(pod, attach_error=why))

    def note_old_python(self, pod: Member, version: str) -> None:
        if pod.old_python != version:
            self._amend(dataclasses.replace(pod, old_python=version))

    def note_kuberay(self, installed: KubeRay) -> None:
        if installed != self._kuberay:
            self._kuberay = installed
            self._change_everything()

    def kuberay_of(self, uid: str) -> KubeRay:
        """For a cluster, a job or a service. A head tells more than the CRDs, which are upgraded apart from KubeRay."""
        known, subject = self._kuberay, self.clusters.get(uid) or self.owners.get(uid)
        makers = [self._made_by[pod.id] for pod in self.pods.of(uid) if pod.id in self._made_by]
        version = known.version if known.is_stated else max(makers, default=known.version)
        return KubeRay(version, known.is_stated, has_accepted=bool(subject and subject.is_accepted))

    def services(self, cluster_uid: str) -> tuple[HeadService, ...]:
        # Even a Service with no endpoints has an EndpointSlice, so having none means "unknown".
        return tuple(
            dataclasses.replace(service, has_endpoints=any(slices) if (slices := self._ready_slices.of(uid)) else None)
            for uid, service in self._services.of(cluster_uid)
        )

    def last_reports(self, pod_uid: str) -> LastReports | None:
        """Also for a pod that has just been deleted."""
        if pod_uid in self.reports:
            return LastReports(self.reports[pod_uid], self._last_live[pod_uid])
        return self._departed.get(pod_uid)

    def cluster_named(self, namespace: str, name: str) -> RayCluster | None:
        return self.clusters.get(self._cluster_uids.get((namespace, name), ""))

    def owner_of(self, cluster: RayCluster) -> RayJob | RayService | None:
        return self.owners.get(cluster.owner.uid) if cluster.owner else None

    def annotations_of(self, owner: RayJob | RayService | None) -> dict[str, str]:
        """KubeRay gives a RayCronJob's jobs none of its annotations, so they are added here."""
        cron_job = owner.cron_job if isinstance(owner, RayJob) else None
        return self._cron_annotations.get(cron_job.uid if cron_job else "", {}) | (owner.annotations if owner else {})

    def resource_version(self, uid: str) -> str | None:
        known = self.clusters.get(uid) or self.owners.get(uid)
        return known.resource_version if known else None

    def diagnosis_of(self, subject_uid: str) -> StoredDiagnosis | None:
        return next(iter(self._diagnoses.of(subject_uid)), None)

    def inject_label(self, namespace: str) -> str | None:
        return self._namespace_labels[namespace][1] if namespace in self._namespace_labels else None

    def dead_pods(self, cluster_uid: str, now: float) -> tuple[DeadPod, ...]:
        remembered = self._dead_pods.get(cluster_uid, deque())
        while remembered and not DEAD_POD_RETENTION.covers(now - remembered[0].at):
            remembered.popleft()
        return tuple(remembered)

    def _amend(self, pod: Member) -> None:
        self.pods.put(self.pods.owners[pod.id], pod.id, pod)
        self.changed.add(self.pods.owners[pod.id])

    def _change_everything(self) -> None:
        self.changed.update(self.clusters)
        self.changed_subjects.update(self.owners)

    def _put_owner(self, owner: RayJob | RayService) -> None:
        uid, before = owner.reference.uid, self.owners.get(owner.reference.uid)
        if owner == before:
            return
        self.owners[uid] = owner
        self.changed_subjects.add(uid)
        if isinstance(owner, RayJob) and owner.has_ended:
            self.ended_attempts.setdefault(uid, owner)
        if owner.annotations != (before.annotations if before else {}):
            self.changed.update(cluster.uid for cluster in self.clusters.values() if cluster.subject.uid == uid)

    def _put_diagnosis(self, item: Json) -> None:
        metadata, before = item["metadata"], self._diagnoses.get(item["metadata"]["uid"])
        if before and metadata["generation"] < before.generation:  # the watch is behind our own write
            return
        subject, status = record.subject_of(item), DiagnosisStatus.model_validate(item.get("status", {}))
        kept = status.in_brief() if status.outcome else status
        fields = (metadata[key] for key in ("uid", "name", "resourceVersion", "generation"))
        diagnosis = StoredDiagnosis._make((subject, *fields, kept))
        if diagnosis != before:
            self._diagnoses.put(subject.uid, diagnosis.uid, diagnosis)
            self.changed_subjects.add(subject.uid)

    def _put_routing(self, resource: Resource, item: Json, api_behind: float) -> None:
        uid = item["metadata"]["uid"]
        if resource == resources.ENDPOINT_SLICES:
            for service in item["metadata"].get("ownerReferences", ())[:1]:
                self._ready_slices.put(service["uid"], uid, clusters.has_ready_endpoint(item))
        elif owner := raypod.controlling_owner(item, "RayCluster"):
            self._services.put(owner["uid"], uid, (uid, clusters.head_service(item, api_behind)))

    def _put_pod(self, pod: Json, now: float, api_behind: float) -> None:
        cluster = raypod.cluster_of(pod)
        if cluster is None:
            self.remove(pod["metadata"]["uid"])
            return
        clock = self._clocks.setdefault(pod["metadata"]["uid"], PodClock(api_behind))
        last = self.reports.get(pod["metadata"]["uid"])
        member = clock.to_local_time(pods.member(pod), pod, now, last.report.clock_offset if last else None)
        if member.is_head and (version := kuberay.version_that_made(pod)):
            self._made_by[member.id] = version
        before = self.pods.get(member.id)
        if before and (before.attach_error or before.old_python):
            member = dataclasses.replace(member, attach_error=before.attach_error, old_python=before.old_python)
        # A pod that was deleted also ends as Failed, but nothing was wrong with it.
        if member.dead and before and not (before.dead or before.terminating) and cluster["uid"] in self.clusters:
            remembered = self._dead_pods.setdefault(cluster["uid"], deque(maxlen=MAX_DEAD_PODS))
            remembered.append(DeadPod(member, self._last_live.get(member.id), now))
        elif member.dead and member != before:  # why it died can come in a later update
            remembered = self._dead_pods.get(cluster["uid"], deque())
            for index, dead in enumerate(list(remembered)):
                if dead.member.id == member.id:
                    remembered[index] = dead._replace(member=member)
        if member != before:
            self.pods.put(cluster["uid"], member.id, member)
            self.changed.add(cluster["uid"])
