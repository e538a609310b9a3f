"""The series are made afresh at each scrape, so those of a cluster that is gone go with it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rayvitals.controller.evaluator import Evaluation
from rayvitals.model.conditions import Condition, Status

CLUSTER = ["namespace", "ray_io_cluster"]


class ClusterMetrics(Collector):
    def __init__(self, evaluations: Mapping[str, Evaluation]) -> None:
        self._evaluations = evaluations

    def collect(self) -> Iterator[Metric]:
        conditions = GaugeMetricFamily(
            "rayvitals_condition",
            "1 for the condition's current status, 0 for the other two.",
            labels=[*CLUSTER, "condition", "status"],
        )
        findings = GaugeMetricFamily(
            "rayvitals_findings",
            "How many errors or warnings there are with this reason.",
            labels=[*CLUSTER, "condition", "reason", "severity"],
        )
        evaluated = GaugeMetricFamily(
            "rayvitals_last_evaluation_timestamp_seconds", "When the cluster was last judged.", labels=CLUSTER
        )
        # By name, since a lost deletion can leave a cluster beside its namesake until the next list.
        latest = {(each.cluster.namespace, each.cluster.name): each for each in self._evaluations.values()}
        for cluster, evaluation in sorted(latest.items()):
            evaluated.add_metric(cluster, evaluation.at)
            for verdict in evaluation.verdicts:
                for status in Status:
                    conditions.add_metric([*cluster, verdict.condition, status.lower()], int(status is verdict.status))
                if verdict.condition is not Condition.HEALTHY:  # it only repeats the others' findings
                    for labels, count in Counter((f.reason.name, f.severity) for f in verdict.faults).items():
                        findings.add_metric([*cluster, verdict.condition, *labels], count)
        yield from (conditions, findings, evaluated)
