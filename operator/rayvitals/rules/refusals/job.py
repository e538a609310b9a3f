"""A RayJob's options that exclude one another."""

from collections.abc import Iterator

from rayvitals.model.finding import Finding
from rayvitals.rules.fields import Field
from rayvitals.rules.refusals.common import below, refusal, refusals, restarts
from rayvitals.rules.subject import Subject

SHUT_DOWN = "Set shutdownAfterJobFinishes to true, or remove this"


def check(subject: Subject) -> Iterator[Finding]:
    job = subject.job
    suspend, ttl, retries = job["suspend"], job["ttlSecondsAfterFinished"], job["backoffLimit"]
    mode, selector = job["submissionMode"], job["clusterSelector"]
    selects, keeps_cluster = bool(selector.entries), not job["shutdownAfterJobFinishes"].is_true
    is_sidecar, is_interactive = mode.text == "SidecarMode", mode.text == "InteractiveMode"
    name = selector["ray.io/cluster"]
    yield from refusals(
        (not selects and not subject.cluster, subject.cluster, "a job with no cluster", "Add this or clusterSelector"),
        (selects and not name.text, name, "a clusterSelector without this key", "Set it to the RayCluster's name"),
        (selects and suspend.is_true, suspend, "to suspend a job that has a clusterSelector", "Remove it"),
        (selects and is_sidecar, mode, "this mode with a clusterSelector", "Use K8sJobMode"),
        (selects and _is_positive(retries), retries, "retries with a clusterSelector", "Remove it"),
        (is_interactive and _is_positive(retries), retries, "retries in InteractiveMode", "Remove it"),
        (keeps_cluster and suspend.is_true, suspend, "to suspend a job that keeps its cluster", SHUT_DOWN),
        (keeps_cluster and _is_positive(ttl), ttl, "a time to live for a job that keeps its cluster", SHUT_DOWN),
    )
    yield from below(0, ttl, retries)
    yield from below(1, job["activeDeadlineSeconds"], job["preRunningDeadlineSeconds"])
    if is_sidecar:
        for field in filter(None, (job["submitterPodTemplate"], job["submitterConfig"])):
            yield refusal(field, "this in SidecarMode", "Remove it, or use K8sJobMode")
        yield from restarts(subject.head.pod, "SidecarMode")


def _is_positive(field: Field) -> bool:
    return (field.number or 0) > 0
