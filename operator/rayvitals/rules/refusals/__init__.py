"""What KubeRay 1.7's reconciler refuses, after the API server has accepted it. Its feature gates are taken to be on."""

from collections.abc import Iterator

from rayvitals.model.finding import Finding
from rayvitals.rules.refusals import (
    autoscaler,
    cluster,
    deletion,
    fault_tolerance,
    history,
    job,
    naming,
    runtime_env,
    schedule,
    security,
    service,
)
from rayvitals.rules.subject import Subject

OF_A_CLUSTER = (cluster.check, fault_tolerance.check, autoscaler.check, history.check, security.check)
OF_A_JOB = (job.check, deletion.check, runtime_env.check)
OF_A_KIND = {
    "RayCluster": (),
    "RayJob": OF_A_JOB,
    "RayService": (service.check,),
    "RayCronJob": (schedule.check, *OF_A_JOB),
}


def check(subject: Subject) -> Iterator[Finding]:
    # Only a job can do without a cluster of its own.
    needs_cluster = subject.cluster or subject.kind in ("RayCluster", "RayService")
    for rule in (naming.check, *OF_A_KIND[subject.kind], *(OF_A_CLUSTER if needs_cluster else ())):
        yield from rule(subject)
