"""How a refusal is worded, and the conditions that several topics share."""

from collections.abc import Iterator

from rayvitals.checks.spec import reasons
from rayvitals.model.finding import Finding
from rayvitals.rules import images
from rayvitals.rules.fields import Field
from rayvitals.rules.images import Version
from rayvitals.rules.subject import Subject

# Whether it holds, where to point, what KubeRay refuses, and the fix.
Row = tuple[object, Field, str, str]


def refusal(field: Field, what: str, fix: str, *, is_sure: bool = True) -> Finding:
    return field.finding(reasons.REFUSED_BY_KUBERAY, f"KubeRay refuses {what}", fix, is_sure=is_sure)


def refusals(*table: Row) -> Iterator[Finding]:
    return (refusal(field, what, fix) for holds, field, what, fix in table if holds)


def below(least: int, *fields: Field) -> Iterator[Finding]:
    for field in fields:
        if field.number is not None and field.number < least:
            yield refusal(field, f"a number below {least} here", f"Set it to {least} or more")


def named(entries: Field, *names: str) -> list[Field]:
    """The `name` of each such entry, which is safe to show where a variable's value is not."""
    return [entry["name"] for entry in entries.items if entry["name"].text in names]


def taken(fields: list[Field], feature: str) -> Iterator[Finding]:
    """Variables, mounts and the like that KubeRay adds for a feature."""
    return (refusal(field, f"this with {feature}, since it adds its own", "Remove it") for field in fields)


def mounts_like(container: Field, name: str, path: str) -> list[Field]:
    """One field for each mount that has the name or the path."""
    return [
        mount["name"] if mount["name"].text == name else mount["mountPath"]
        for mount in container["volumeMounts"].items
        if mount["name"].text == name or mount["mountPath"].text == path
    ]


def restarts(pod: Field, feature: str) -> Iterator[Finding]:
    if pod["restartPolicy"].text not in ("", "Never"):
        yield refusal(pod["restartPolicy"], f"a pod that restarts with {feature}", "Remove it, or set it to Never")


def older_ray(subject: Subject, least: Version, feature: str) -> Iterator[Finding]:
    """KubeRay goes by `rayVersion` alone, whatever the image holds."""
    stated = subject.cluster["rayVersion"]
    if (images.version(stated.text) or ()) < least:
        wanted = f"{images.dotted(least)} or later"
        yield refusal(stated, f"{feature} unless this says {wanted}", f"Run Ray {wanted}, and state its version here")
