"""Whether a RayJob's runtimeEnvYAML parses. It may hold secrets, so nothing here quotes it."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rayvitals.model.finding import Finding
from rayvitals.rules.fields import Field
from rayvitals.rules.refusals.common import refusal
from rayvitals.rules.subject import Subject

# What lies beyond these is given the benefit of the doubt.
MAX_CHARACTERS = 256 * 1024
MAX_EVENTS = 10_000
MAX_DEPTH = 50

NULLS = ("", "~", "null", "Null", "NULL")
# KubeRay's parser descends from an older libyaml, which goes on where a newer one stops with these.
STRICTER_THAN_KUBERAY = re.compile(r"unexpected ':'|scanning a tag|nesting depth")


@dataclass
class _Collection:
    is_mapping: bool
    is_flow: bool
    nodes: int = 0


def check(subject: Subject) -> Iterator[Finding]:
    field = subject.job["runtimeEnvYAML"]
    if not 0 < len(field.text) <= MAX_CHARACTERS:
        return
    import yaml  # slow to import, and most objects have no need of it

    unquoted = Field(None, field.path)
    as_go_reads_it = re.sub(r"[\ud800-\udfff]", "\ufffd", field.text)
    try:
        # Only events, so that no alias is expanded and no tag builds anything.
        fault = _fault(yaml.parse(as_go_reads_it, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.YAMLError as error:
        if not STRICTER_THAN_KUBERAY.search(str(error)):
            mark = getattr(error, "problem_mark", None)
            what = "YAML that does not parse" + (f", as at line {mark.line + 1} of this text" if mark else "")
            # The pure parser differs in more ways, about tabs for one.
            yield refusal(unquoted, what, "Check its indentation and its quotes", is_sure=yaml.__with_libyaml__)
    else:
        if fault:
            yield refusal(unquoted, *fault)


def _fault(events: Iterable[Any]) -> tuple[str, str] | None:
    import yaml

    anchors = set()
    inside: list[_Collection] = []
    for event in itertools.islice(events, MAX_EVENTS):
        if isinstance(event, yaml.DocumentEndEvent) or len(inside) > MAX_DEPTH:  # KubeRay reads only one document
            break
        if isinstance(event, yaml.CollectionEndEvent):
            inside.pop()
        elif isinstance(event, yaml.NodeEvent):
            if isinstance(event, yaml.AliasEvent) and event.anchor not in anchors:
                return "YAML with an alias that has no anchor", "Quote any value that starts with *"
            if fault := _misplaced(event, inside[-1] if inside else None):
                return fault
            anchors.add(event.anchor)
            if inside:
                inside[-1].nodes += 1
            if isinstance(event, yaml.CollectionStartEvent):
                inside.append(_Collection(isinstance(event, yaml.MappingStartEvent), bool(event.flow_style)))
    return None


def _misplaced(node: Any, parent: _Collection | None) -> tuple[str, str] | None:
    """Sound YAML that KubeRay cannot make a JSON object of."""
    import yaml

    is_plain = isinstance(node, yaml.ScalarEvent) and not node.style
    is_null = is_plain and not node.tag and node.value in NULLS
    if parent is None:
        is_sound = is_null or isinstance(node, yaml.MappingStartEvent)
        return None if is_sound else ("a runtime environment that is not a mapping", "Write it as lines of key: value")
    if parent.is_mapping and parent.nodes % 2 == 0 and (is_null or isinstance(node, yaml.CollectionStartEvent)):
        return "YAML with a key that is null, a list or a mapping", "Quote that key, or any value that starts with {{"
    if parent.is_flow and is_plain and "?" in node.value:
        return "YAML with a bare ? inside brackets or braces", "Quote the value that holds it"
    return None
