"""The object's name, from which KubeRay makes those of Services."""

import re
from collections.abc import Iterator

from rayvitals.model.finding import Finding
from rayvitals.rules.refusals.common import refusals
from rayvitals.rules.subject import Subject

# Each owner leaves room for the suffix of what it makes.
LONGEST = {"RayCluster": 53, "RayJob": 47, "RayService": 47, "RayCronJob": 36}
GENERATED_SUFFIX = "xxxxx"


def check(subject: Subject) -> Iterator[Finding]:
    field = subject.metadata["name"] if subject.metadata["name"].text else subject.metadata["generateName"]
    if not field.text:
        return
    suffix = "" if subject.metadata["name"].text else GENERATED_SUFFIX
    name, longest = field.text + suffix, LONGEST[subject.kind]
    yield from refusals(
        (
            len(name) > longest,
            field,
            f"a {subject.kind} whose name is longer than {longest} characters",
            f"Shorten it to {longest - len(suffix)} characters",
        ),
        (
            not re.fullmatch(r"[a-z][a-z0-9-]*(?<!-)", name),
            field,
            "a name that a Service could not have",
            "Use only a-z, 0-9 and inner hyphens, and start with a letter",
        ),
    )
