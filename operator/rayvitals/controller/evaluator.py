"""Judges each cluster when something about it changes, and now and then because time has passed."""

import asyncio
import logging
import time
from typing import NamedTuple

from rayvitals.checks.common.state import REPORT_LIFETIME, ClusterState
from rayvitals.checks.planner import Planner
from rayvitals.checks.verdicts import judge_cluster
from rayvitals.controller import conditions
from rayvitals.controller.pacing import Pacer
from rayvitals.controller.reviewing import Reviewer
from rayvitals.controller.status import StatusWriter
from rayvitals.controller.steadying import Steadier
from rayvitals.controller.store import Store
from rayvitals.model.conditions import Status
from rayvitals.model.finding import Verdict
from rayvitals.model.policy import Policy
from rayvitals.objects import clusters
from rayvitals.objects.clusters import RayCluster
from rayvitals.serving import telemetry
from rayvitals.serving.process import ControllerOptions
from rayvitals.serving.tls import Identity

log = logging.getLogger(__name__)

TICK = 0.25


class Evaluation(NamedTuple):
    cluster: RayCluster
    verdicts: list[Verdict]
    state: ClusterState


class Evaluator:
    def __init__(self, store: Store, writer: StatusWriter, options: ControllerOptions, identity: Identity) -> None:
        self._store = store
        self._writer = writer
        self._options = options
        self._identity = identity
        self._pacer = Pacer()
        self._steadiers: dict[str, Steadier] = {}
        self._reviewers: dict[str, Reviewer] = {}
        self._warm_up_ends = 0.0
        self.planners: dict[str, Planner] = {}
        self.evaluations: dict[str, Evaluation] = {}

    async def run(self) -> None:
        self._warm_up_ends = time.monotonic() + REPORT_LIFETIME
        while True:
            while self._store.changed:
                self._pacer.note_change(self._store.changed.pop(), time.monotonic())
            for uid in self._pacer.due(time.monotonic()):
                self._take_turn(uid)
                await asyncio.sleep(0)
            await asyncio.sleep(TICK)

    def _take_turn(self, uid: str) -> None:
        cluster, started, spent = self._store.clusters.get(uid), time.monotonic(), time.thread_time()
        if cluster is None or cluster.deleting:
            self._pacer.forget(uid)
            for table in (self._steadiers, self._reviewers, self.planners, self.evaluations):
                table.pop(uid, None)
            return
        try:
            self._evaluate(cluster)
        except Exception:  # a bug that one cluster trips must not blind the others
            telemetry.EVALUATION_ERRORS.inc()
            log.exception("Could not judge a cluster", extra={"cluster": str(cluster)})
        self._pacer.note_evaluation(uid, started, time.thread_time() - spent)

    def _is_covered(self, cluster: RayCluster, policy: Policy) -> bool:
        label = self._store.inject_label(cluster.namespace)
        return clusters.namespace_is_covered(label, opt_in=self._options.opt_in) and policy.inject

    def _evaluate(self, cluster: RayCluster) -> None:
        uid, policy = cluster.uid, self._policy(cluster)
        is_covered = self._is_covered(cluster, policy)
        state = self._state(cluster, policy, paused=self._options.paused or not is_covered)
        self.planners[uid] = Planner(state)
        if not is_covered:
            self.evaluations.pop(uid, None)
            self._writer.submit(cluster, [], state.now)
            return
        verdicts = self._steadiers.setdefault(uid, Steadier()).steady(judge_cluster(state), state.now)
        if uid in self.evaluations or not self._awaits_reports(state, verdicts):
            self.evaluations[uid] = Evaluation(cluster, verdicts, state)
            self._writer.submit(cluster, verdicts, state.now)

    def _awaits_reports(self, state: ClusterState, verdicts: list[Verdict]) -> bool:
        """After a restart, what the last controller wrote is truer than our ignorance, for a while."""
        if time.monotonic() > self._warm_up_ends or state.paused or state.suspended or not state.previous:
            return False
        probed = [member for member in state.members.values() if member.sidecar]
        forgotten = any(
            verdict.status is Status.UNKNOWN and state.previous.get(verdict.condition) in (Status.TRUE, Status.FALSE)
            for verdict in verdicts
        )
        return bool(probed) and (forgotten or not all(map(state.report_of, probed)))

    def _policy(self, cluster: RayCluster) -> Policy:
        from_owner = self._store.annotations_of_owner(cluster)
        return Policy.from_annotations(from_owner, cluster.annotations, self._options.default_annotations)

    def _state(self, cluster: RayCluster, policy: Policy, *, paused: bool) -> ClusterState:
        store, now = self._store, time.time()
        pods = store.pods.of(cluster.uid)
        last = self.evaluations.get(cluster.uid)
        faults = [fault for verdict in last.verdicts for fault in verdict.faults] if last else []
        reviewer = self._reviewers.setdefault(cluster.uid, Reviewer(store, self._options.default_annotations))
        return ClusterState(
            now=now,
            pods=pods,
            reports={pod.id: store.reports[pod.id] for pod in pods if pod.id in store.reports},
            departed=store.departed(cluster.uid, now),
            services=store.services(cluster.uid),
            network_policies=store.network_policies.of(cluster.namespace),
            template_images=cluster.template_images,
            policy=policy,
            spec_findings=reviewer.findings(cluster),
            previous=conditions.statuses(cluster),
            last_faults=frozenset((fault.reason.name, pod) for fault in faults for pod in fault.culprits),
            suspended=cluster.suspended,
            paused=paused,
            ca=self._identity.authority_id,
        )
