from rayvitals.controller.metrics import FAMILIES
from rayvitals.serving.telemetry import OF_COMPONENT
from reference.markdown import code, page, table

CLUSTERS = """\
## Ray clusters

The controller exports these gauges. Each also has the labels `namespace` and `ray_io_cluster`, and disappears with its
pod or cluster. A pod adds at most 14 series, which `metrics.perPod: false` turns off."""
LIMITS = """\
`limit` is the kind of [scratch limit](scratch.md#limits): `ray` (Ray's threshold), `disk` (any other filesystem),
`kubelet` (a `sizeLimit` or `ephemeral-storage`), `inodes`, or `memory` (`/dev/shm`, which a full object store nearly
fills by design). Latencies leave out the time that a probe spent waiting for a CPU."""


def render():
    of_clusters = [(code(f"rayvitals_{each.name}"), code(*each.labels), each.meaning) for each in FAMILIES]
    own = []
    for metric in dict.fromkeys(metric for metrics in OF_COMPONENT.values() for metric in metrics):
        (family,) = metric.describe()
        name = family.name + "_total" * (family.type == "counter")
        components = ", ".join(component for component, metrics in OF_COMPONENT.items() if metric in metrics)
        own.append((code(name), family.type, components, code(*metric._labelnames), family.documentation))
    return page(
        "Metrics",
        "each check's metrics, controller/metrics.py and serving/telemetry.py",
        "The controller and the webhook serve `/metrics` on port 8080. [Monitoring](monitoring.md) has the alerts.",
        CLUSTERS,
        table(("Metric", "Labels", "Meaning"), of_clusters),
        LIMITS,
        "## The operator",
        table(("Metric", "Type", "From", "Labels", "Meaning"), own),
    )
