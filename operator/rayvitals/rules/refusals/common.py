"""The wording of a refusal, and the checks that several kinds share."""

from collections.abc import Iterator

from rayvitals.checks.spec import reasons
from rayvitals.model.finding import Finding
from rayvitals.rules.fields import Field


def refusal(field: Field, what: str, fix: str, *, is_sure: bool = True) -> Finding:
    return field.finding(reasons.REFUSED_BY_KUBERAY, f"KubeRay refuses {what}", fix, is_sure=is_sure)


def refusals(*table: tuple[object, Field, str, str]) -> Iterator[Finding]:
    """Each row is: the condition, the field to point at, what KubeRay refuses, and the fix."""
    return (refusal(field, what, fix) for applies, field, what, fix in table if applies)


def require_at_least(minimum: int, *fields: Field) -> Iterator[Finding]:
    for field in fields:
        if field.number is not None and field.number < minimum:
            yield refusal(field, f"a number below {minimum} here", f"Set it to {minimum} or more")


def require_no_restart(pod: Field, feature: str) -> Iterator[Finding]:
    if pod["restartPolicy"].text not in ("", "Never"):
        yield refusal(pod["restartPolicy"], f"a pod that restarts with {feature}", "Remove it, or set it to Never")
