"""Judges each cluster when something about it changes, and now and then because time has passed."""

import asyncio
import contextlib
import dataclasses
import functools
import logging
import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cachetools import TTLCache, cached

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.planner import Planner
from rayvitals.checks.registry import CONDITIONS
from rayvitals.checks.verdicts import Debouncer, internal_error, is_calm, judge_cluster
from rayvitals.controller import conditions, pacing, states
from rayvitals.controller.pacing import Pacer
from rayvitals.controller.status import StatusWriter
from rayvitals.controller.store import Store
from rayvitals.diagnosis import history
from rayvitals.model.base import Json
from rayvitals.model.conditions import Condition, Status
from rayvitals.model.finding import Finding, Verdict
from rayvitals.model.policy import Policy
from rayvitals.model.reasons import SPEC
from rayvitals.model.timing import REPORT_LIFETIME
from rayvitals.objects import clusters
from rayvitals.objects.clusters import RayCluster, Reference
from rayvitals.objects.owners import RayJob, RayService
from rayvitals.objects.pods import Member
from rayvitals.rules import review
from rayvitals.rules.review import Rule
from rayvitals.rules.subject import Namespace, Subject
from rayvitals.serving import telemetry
from rayvitals.serving.process import ControllerOptions
from rayvitals.serving.tls import Identity

log = logging.getLogger(__name__)

TICK = 0.25
LOG_INTERVAL = 60.0  # between logs of one bug in one cluster, which every report may trigger


class Evaluation(NamedTuple):
    cluster: RayCluster
    verdicts: list[Verdict]
    state: ClusterState
    owners_annotations: Mapping[str, str] = {}


class Calm(NamedTuple):
    since: float
    basis: object  # of the plans


def report_bug(subject: Reference, condition: str, error: Exception) -> None:
    telemetry.EVALUATION_ERRORS.inc()
    _log_bug(subject, condition, error)


@cached(
    TTLCache(10_000, LOG_INTERVAL), key=lambda subject, condition, _: (subject.uid, condition), lock=threading.Lock()
)
def _log_bug(subject: Reference, condition: str, error: Exception) -> None:
    log.error("Could not judge a cluster", exc_info=error, extra={"cluster": str(subject), "condition": condition})


class SpecCache:
    """Runs the spec rules on one object, and caches the findings until their input changes."""

    def __init__(self, store: Store, default_annotations: Mapping[str, str]) -> None:
        self._store = store
        self._default_annotations = default_annotations
        self._input: tuple[Json, Namespace, Sequence[Rule]] | None = None
        self._findings: tuple[Finding, ...] = ()

    def findings(self, target: Reference, manifest: Json, owner: RayJob | RayService | None) -> tuple[Finding, ...]:
        """Includes the findings that `ignore` silences, so that the condition can say that it did."""
        try:
            rules = states.rules_for(owner) if owner and owner.reference == target else review.RULES
            return self._review(target, manifest, self._store.annotations_of(owner), rules)
        except Exception as error:
            report_bug(target, SPEC, error)
            return (internal_error(SPEC, error),)

    def _review(
        self, target: Reference, manifest: Json, inherited: Mapping[str, str], rules: Sequence[Rule]
    ) -> tuple[Finding, ...]:
        manifest = states.with_inherited(manifest, inherited)
        namespace = states.around(self._store, target, self._default_annotations)
        if (manifest, namespace, rules) != self._input:
            self._findings = tuple(review.condensed(review.every_finding(Subject(manifest, namespace), rules)))
            self._input = manifest, namespace, rules
        return self._findings


class Evaluator:
    def __init__(self, store: Store, writer: StatusWriter, options: ControllerOptions, identity: Identity) -> None:
        self._store = store
        self._writer = writer
        self._options = options
        self._identity = identity
        self._pacer = Pacer()
        self._debouncers: dict[str, Debouncer] = {}
        self._spec_caches: dict[str, SpecCache] = {}
        self._remembered: dict[str, dict[Condition, list[Finding]]] = {}
        self._started = self._listening_since = 0.0
        self._most_reports = -1
        self._calm: dict[str, Calm] = {}
        self._planning_errors: TTLCache[tuple[str, Condition], Finding] = TTLCache(10_000, REPORT_LIFETIME.seconds)
        self.planners: dict[str, Planner] = {}
        self.evaluations: dict[str, Evaluation] = {}
        self.left_out: set[str] = set()  # the clusters that have opted out, or run elsewhere
        self.reconciled: set[str] = set()  # the clusters that were judged, or deleted, since this was last emptied

    async def run(self) -> None:
        while True:
            await self.judge_changes()
            await asyncio.sleep(TICK)

    async def judge_changes(self) -> None:
        self._note_arrivals(time.time())
        while self._store.changed:
            self._pacer.note_change(self._store.changed.pop(), time.monotonic())
        for uid in self._pacer.due(time.monotonic()):
            self._reconcile(uid)
            await asyncio.sleep(0)

    def _note_arrivals(self, now: float) -> None:
        """A large fleet takes a while to connect, so the wait for silent probes begins when the others have come."""
        self._started = self._started or now
        is_early = now - self._started <= len(self._store.pods.owners) / pacing.CONNECTIONS_PER_SECOND
        if is_early and len(self._store.reports) > self._most_reports:
            self._listening_since, self._most_reports = now, len(self._store.reports)

    @property
    def refresh_interval(self) -> float:
        return pacing.refresh_interval(len(self._store.reports))

    def calm_since(self, uid: str) -> float:
        """Since when the cluster's plans have stood, and its measurements could wait. Infinite if they cannot now."""
        cluster = self._store.clusters.get(uid)
        if cluster is None or uid not in self._calm:
            return math.inf
        ending = (job for job in self._store.ended_attempts.values() if job.reference.namespace == cluster.namespace)
        return math.inf if any(cluster.name in job.clusters for job in ending) else self._calm[uid].since

    def _reconcile(self, uid: str) -> None:
        cluster, started, spent = self._store.clusters.get(uid), time.monotonic(), time.thread_time()
        self.reconciled.add(uid)
        calm, is_disturbed = self._calm.pop(uid, None), uid in self._store.disturbed
        self._store.disturbed.discard(uid)
        if cluster is None or cluster.deleting:
            self._pacer.forget(uid)
            self._writer.forget(uid)
            self.left_out.discard(uid)
            for table in (self._debouncers, self._spec_caches, self._remembered, self.planners, self.evaluations):
                table.pop(uid, None)
            return
        if cluster.runs_elsewhere:  # not even to remove conditions: they are copies of those that were written there
            self._pacer.forget(uid)
            self.left_out.add(uid)
            return
        try:
            state, is_now_calm = self._evaluate(cluster)
            if is_now_calm:
                is_anyone_silent = any(each.sidecar and not state.report_of(each) for each in state.members.values())
                basis = state.pods, state.services, state.policy, is_anyone_silent
                self._calm[uid] = calm if calm and calm.basis == basis and not is_disturbed else Calm(state.now, basis)
        except Exception as error:  # a bug that one cluster triggers must not stop the others from being judged
            report_bug(cluster.reference, "all", error)
            self.planners.pop(uid, None)  # an old plan would have probes dial addresses that other pods now have
            with contextlib.suppress(Exception):  # the bug may be in the writing
                self._mark_unknown(cluster, error)
        longest = pacing.calm_interval(len(self._store.reports)) if uid in self._calm else pacing.MAX_INTERVAL
        self._pacer.note_evaluation(uid, started, time.thread_time() - spent, longest)

    def _on_planning_error(self, cluster: RayCluster, condition: Condition, error: Exception) -> None:
        report_bug(cluster.reference, condition, error)
        self._planning_errors[cluster.uid, condition] = internal_error(condition, error)

    def _mark_unknown(self, cluster: RayCluster, error: Exception) -> None:
        """Sets every condition to Unknown after a bug outside the checks, since an old True may now be wrong."""
        verdicts = [Verdict.of(each, [internal_error("The cluster", error)]) for each in CONDITIONS]
        if last := self.evaluations.get(cluster.uid):
            self.evaluations[cluster.uid] = last._replace(verdicts=verdicts)
        if cluster.conditions:  # if not, it may be one that has opted out
            self._writer.submit(cluster, verdicts, time.time())

    def is_covered(self, namespace: str, policy: Policy) -> bool:
        label = self._store.inject_label(namespace)
        return clusters.namespace_is_covered(label, opt_in=self._options.opt_in) and policy.inject

    def _evaluate(self, cluster: RayCluster) -> tuple[ClusterState, bool]:
        """Also returns whether the cluster is calm."""
        uid, from_owner = cluster.uid, self._store.annotations_of(self._store.owner_of(cluster))
        policy = Policy.from_annotations(from_owner, cluster.annotations, self._options.default_annotations)
        is_covered = self.is_covered(cluster.namespace, policy)
        state = self._state(cluster, policy, paused=self._options.paused or not is_covered)
        self.planners[uid] = Planner(state, functools.partial(self._on_planning_error, cluster))
        if not is_covered:
            self.evaluations.pop(uid, None)
            self.left_out.add(uid)
            self._writer.submit(cluster, [], state.now)
            return state, False
        self.left_out.discard(uid)
        awaited = self._awaited_probes(state) if uid not in self.evaluations else []
        if not all(map(state.report_of, awaited)):
            return state, True  # which leaves the time to those that have yet to connect
        verdicts = judge_cluster(state, functools.partial(report_bug, cluster.reference))
        verdicts = self._debouncers.setdefault(uid, Debouncer()).apply(state, verdicts)
        if not (awaited and _has_forgotten(state, verdicts)):
            self.evaluations[uid] = Evaluation(cluster, verdicts, state, from_owner)
            self._writer.submit(cluster, verdicts, state.now)
        return state, is_calm(state, verdicts)

    def _awaited_probes(self, state: ClusterState) -> list[Member]:
        """After a restart the stored conditions stand until these have reported all that they knew."""
        has_waited = REPORT_LIFETIME.has_expired(state.now - state.listening_since)
        if has_waited or state.paused or state.suspended or not state.previous:
            return []
        return [member for member in state.members.values() if member.sidecar]

    def _spec_findings(self, cluster: RayCluster) -> tuple[Finding, ...]:
        cache = self._spec_caches.setdefault(cluster.uid, SpecCache(self._store, self._options.default_annotations))
        return cache.findings(cluster.reference, cluster.manifest, self._store.owner_of(cluster))

    def _deaths_before_the_restart(self, cluster: RayCluster) -> dict[Condition, list[Finding]]:
        if cluster.uid not in self._remembered:
            stored = self._store.diagnosis_of(cluster.subject.uid)
            self._remembered[cluster.uid] = history.deaths(stored.status.findings, cluster.name) if stored else {}
        return self._remembered[cluster.uid]

    def _state(self, cluster: RayCluster, policy: Policy, *, paused: bool) -> ClusterState:
        now, last = time.time(), self.evaluations.get(cluster.uid)
        faults = [fault for verdict in last.verdicts for fault in verdict.faults] if last else []
        return dataclasses.replace(
            states.of_cluster(self._store, cluster, now),
            remembered=self._deaths_before_the_restart(cluster),
            refused_since=last.state.refused_since if last and last.state.refusal else now,
            policy=policy,
            spec_findings=self._spec_findings(cluster),
            previous=conditions.statuses(cluster),
            last_faults=frozenset((fault.reason.name, pod) for fault in faults for pod in fault.culprits),
            internal_errors={
                each: bug for each in CONDITIONS if (bug := self._planning_errors.get((cluster.uid, each)))
            },
            paused=paused,
            attaches=self._options.attach,
            ca=self._identity.authority_id,
            listening_since=self._listening_since,
            refresh_interval=self.refresh_interval,
        )


def _has_forgotten(state: ClusterState, verdicts: list[Verdict]) -> bool:
    return any(
        verdict.status is Status.UNKNOWN and state.previous.get(verdict.condition) in (Status.TRUE, Status.FALSE)
        for verdict in verdicts
    )
