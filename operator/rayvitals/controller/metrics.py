"""Prometheus metrics of the Ray clusters. They are built at each scrape, so a deleted pod or cluster leaves none."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, cast

from prometheus_client import samples
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rayvitals.checks.common.check import MetricValue
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.registry import CHECKS
from rayvitals.controller.evaluator import Evaluation, report_bug
from rayvitals.model.conditions import Status
from rayvitals.model.reasons import HEALTHY
from rayvitals.model.timing import FIRST_REPORT
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import Report

CLUSTER = ("namespace", "ray_io_cluster")


class Family(NamedTuple):
    name: str  # without the prefix rayvitals_
    meaning: str
    labels: tuple[str, ...] = ()

    def for_pods(self) -> "Family":
        return Family(f"pod_{self.name}", f"As rayvitals_{self.name}, for one pod.", ("pod", *self.labels))


INFO = Family(
    "cluster_info", "Always 1. It names the RayJob or RayService that owns the cluster.", ("owner_kind", "owner_name")
)
CONDITION = Family("condition", "1 for the condition's current status, 0 for the other two.", ("condition", "status"))
FINDINGS = Family("findings", "How many errors or warnings have this reason.", ("condition", "reason", "severity"))
EVALUATED = Family("last_evaluation_timestamp_seconds", "When the cluster was last judged.")
PROBES = Family(
    "probes", "How many started pods have a probe that is reporting, starting, silent or absent.", ("state",)
)
HEAD = Family("has_head", "1 if the cluster has a head pod. Absent while it is suspended.")
CHECK_FAMILIES = {spec: Family(spec.name, spec.meaning, spec.labels) for check in CHECKS for spec in check.metrics}
POD_FAMILIES = {metric: family.for_pods() for metric, family in CHECK_FAMILIES.items()}
FAMILIES = (INFO, CONDITION, FINDINGS, EVALUATED, HEAD, PROBES, *CHECK_FAMILIES.values(), *POD_FAMILIES.values())

Sample = tuple[Family, tuple[str, ...], float]


class _Series:
    """A gauge's samples, each made only as it is written out. Those of 10,000 pods would take 50 MiB at once."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self.rows: list[tuple[Any, ...]] = []  # a value, then its labels

    def __iter__(self) -> Iterator[samples.Sample]:
        name, names = f"rayvitals_{self._family.name}", (*CLUSTER, *self._family.labels)
        return (samples.Sample(name, dict(zip(names, labels, strict=True)), value) for value, *labels in self.rows)

    def as_metric(self) -> Metric:
        metric = GaugeMetricFamily(f"rayvitals_{self._family.name}", self._family.meaning)
        metric.samples = cast("list[samples.Sample]", self)
        return metric


class ClusterMetrics(Collector):
    def __init__(self, evaluations: Mapping[str, Evaluation], *, per_pod: bool) -> None:
        self._evaluations = evaluations
        self._per_pod = per_pod

    def collect(self) -> Iterator[Metric]:
        gauges = {family: _Series(family) for family in FAMILIES}
        # Keyed by name: after a missed deletion, two clusters can have the same name until the next list.
        latest = {(each.cluster.namespace, each.cluster.name): each for each in list(self._evaluations.values())}
        for cluster, evaluation in sorted(latest.items()):
            for family, labels, value in (*_verdicts(evaluation), *self._measurements(evaluation)):
                gauges[family].rows.append((value, *cluster, *labels))
        return (each.as_metric() for each in gauges.values())

    def _measurements(self, evaluation: Evaluation) -> Iterator[Sample]:
        state = evaluation.state
        if state.paused or state.suspended:
            return
        counts = Counter(_probe_state(state, member) for member in state.members.values())
        yield from ((PROBES, (name,), counts[name]) for name in ("reporting", "starting", "silent", "absent"))
        everyone = []
        for member, report in state.reporting:
            own = _worst(_metric_values(evaluation, member, report))
            everyone += own
            if self._per_pod:
                yield from ((POD_FAMILIES[each.metric], (member.name, *each.labels), each.value) for each in own)
        yield from ((CHECK_FAMILIES[each.metric], each.labels, each.value) for each in _worst(everyone))


def _verdicts(evaluation: Evaluation) -> Iterator[Sample]:
    owner = evaluation.cluster.owner
    yield INFO, (owner.kind, owner.name) if owner else ("", ""), 1
    yield EVALUATED, (), evaluation.state.now
    if not evaluation.state.suspended:
        yield HEAD, (), int(evaluation.state.head is not None)
    for verdict in evaluation.verdicts:
        for status in Status:
            yield CONDITION, (verdict.condition, status.lower()), int(status is verdict.status)
        if verdict.condition is not HEALTHY:  # it only repeats the others' findings
            for labels, count in Counter((each.reason.name, each.severity) for each in verdict.faults).items():
                yield FINDINGS, (verdict.condition, *labels), count


def _probe_state(state: ClusterState, member: Member) -> str:
    if member.sidecar is None or member.old_python:
        return "absent"
    if state.report_of(member):
        return "reporting"
    return "starting" if state.is_in_grace(member, FIRST_REPORT) else "silent"


def _metric_values(evaluation: Evaluation, member: Member, report: Report) -> Iterator[MetricValue]:
    for check in CHECKS:
        try:
            yield from check.metric_values(evaluation.state, member, report) if check.metric_values else ()
        except Exception as error:  # a bug in one gauge must not fail the scrape, on which every alert depends
            report_bug(evaluation.cluster.reference, check.condition, error)


def _worst(metric_values: Iterable[MetricValue]) -> list[MetricValue]:
    worst: dict[tuple[str, tuple[str, ...]], MetricValue] = {}
    for each in metric_values:
        held = worst.setdefault(key := (each.metric.name, each.labels), each)
        if held is not each and each.metric.worst((held.value, each.value)) != held.value:
            worst[key] = each
    return list(worst.values())
