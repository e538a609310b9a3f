"""The autoscaler's options, and the settings of groups that depend on its version."""

from collections.abc import Iterator

from rayvitals.model.finding import Finding
from rayvitals.rules.refusals.common import below, named, older_ray, refusal, refusals, restarts, taken
from rayvitals.rules.subject import Subject

V2_VARIABLE = "RAY_enable_autoscaler_v2"
USE_V2 = "Set autoscalerOptions.version to v2, or remove this"


def check(subject: Subject) -> Iterator[Finding]:
    options = subject.cluster["autoscalerOptions"]
    # KubeRay reads the first of a name, though the container gets the last.
    variable = next((each for each in subject.head.ray["env"].items if each["name"].text == V2_VARIABLE), None)
    is_v2_by_variable = variable is not None and variable["value"].text in ("1", "true")
    is_v2_by_option = options["version"].text == "v2"
    if variable:
        yield from refusals(
            (
                is_v2_by_variable and not subject.autoscales,
                variable["name"],
                "to turn on autoscaler v2 while autoscaling is off",
                "Set enableInTreeAutoscaling to true, or remove the variable",
            ),
            (
                options["version"] and subject.autoscales,
                variable["name"],
                "this together with autoscalerOptions.version",
                "Remove the variable",
            ),
        )
    yield from below(0, options["idleTimeoutSeconds"])
    yield from taken(named(options["env"], "KUBERAY_GEN_AUTOSCALER_START_CMD"), "the autoscaler")
    if subject.autoscales and is_v2_by_option:
        for group in subject.groups:
            yield from restarts(group.pod, "autoscaler v2")
    yield from _workers(subject, is_v2=is_v2_by_option or is_v2_by_variable)


def _workers(subject: Subject, *, is_v2: bool) -> Iterator[Finding]:
    if any(group.field["priority"].number for group in subject.workers):
        yield from older_ray(subject, (2, 56, 0), "a worker group's priority")
    for group in subject.workers:
        timeout, priority, suspend = (group.field[key] for key in ("idleTimeoutSeconds", "priority", "suspend"))
        yield from below(0, timeout)
        if timeout and not is_v2:
            yield refusal(timeout, "a group's own idle timeout without autoscaler v2", USE_V2)
        if priority.number and not is_v2:
            yield refusal(priority, "a priority without autoscaler v2", USE_V2)
        if suspend.is_true and subject.autoscales:
            yield refusal(suspend, "to suspend a group while autoscaling is on", "Set maxReplicas to 0 instead")
