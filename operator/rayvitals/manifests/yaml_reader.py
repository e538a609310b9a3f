"""Builds nodes from parser events. PyYAML's own composer refuses repeated anchors, and overflows the C stack."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from rayvitals.manifests import scalars
from rayvitals.manifests.errors import Malformed
from rayvitals.manifests.limits import Budget
from rayvitals.manifests.node import Node, Scalar

_CONTROL_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
# Unlike libyaml, the pure parser quotes the input that it stopped at.
_QUOTED_INPUT = re.compile(r""", but .*|(?:(?<=character)|(?<=handle)) (?:'[^']*'|"[^"]*")| byte 0x.*""")
_NO_BREAK_SPACE = r" *(?:-|[^\s:]+:)?\xa0"
_SLIPS = {
    r" *\t": "a tab in the indentation; indent with spaces",
    _NO_BREAK_SPACE: "a no-break space, as pasted from a web page; use a plain space",
    r"```": "a Markdown code fence; remove the line",
}


def documents(text: str) -> Iterator[Node]:
    if control := _CONTROL_CHARACTER.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise Malformed(f"invalid YAML: control character U+{ord(control[0]):04X}", line)
    try:
        yield from _Reader(text).documents()
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except (ValueError, OverflowError):  # PyYAML lets these out for escapes that name no character
        raise Malformed("invalid YAML: a bad escape sequence or directive") from None


def _explain(error: yaml.MarkedYAMLError, text: str) -> Malformed:
    # A key without a colon is noticed only on a later line.
    mark = error.context_mark if error.context == "while scanning a simple key" else error.problem_mark
    lines = text.removesuffix("\n").split("\n", mark.line + 1 if mark else 0)
    line = min(mark.line + 1, len(lines)) if mark else 1
    if line > 1 and re.match(_NO_BREAK_SPACE, lines[line - 2]):  # it passes for text until the next line
        line -= 1
    for pattern, slip in _SLIPS.items():
        if re.match(pattern, lines[line - 1]):
            return Malformed(f"invalid YAML: {slip}", line)
    cause = "invalid YAML: " + _QUOTED_INPUT.sub("", error.problem or "")
    if error.context and error.context_mark and error.context_mark.line + 1 < line:
        cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    return Malformed(cause, line)


class _Reader:
    def __init__(self, text: str) -> None:
        self._parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text)
        self._budget = Budget()
        self._anchors: dict[str, Node] = {}
        self._unfinished: set[int] = set()

    def documents(self) -> Iterator[Node]:
        while event := self._parser.get_event():
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                yield self._node(self._parser.get_event(), depth=0)

    def _node(self, event: Any, depth: int, key_line: int = 0) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", depth, line)
        self._budget.spend_on_value(depth, line)
        node = Node(None, key_line or line)
        if event.anchor:
            self._anchors[event.anchor] = node
        if isinstance(event, yaml.ScalarEvent):
            node.content = _scalar(event, line)
        else:
            self._unfinished.add(id(node))
            node.content = self._fields(depth) if isinstance(event, yaml.MappingStartEvent) else self._items(depth)
            self._unfinished.remove(id(node))
        return node

    def _alias(self, anchor: str, depth: int, line: int) -> Node:
        # The name stays out of the messages: it may be an unquoted password.
        target = self._anchors.get(anchor)
        if target is None:
            raise Malformed("invalid YAML: an alias has no anchor in its document; quote text that starts with *", line)
        if id(target) in self._unfinished:
            raise Malformed("invalid YAML: an alias refers to a value that contains it", line)
        self._budget.spend_on_alias(target, depth, line)
        return target

    def _items(self, depth: int) -> list[Node]:
        items = []
        while not isinstance(event := self._parser.get_event(), yaml.SequenceEndEvent):
            items.append(self._node(event, depth + 1))
        return items

    def _fields(self, depth: int) -> dict[str, Node]:
        fields: dict[str, Node] = {}
        while not isinstance(event := self._parser.get_event(), yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            key = self._node(event, depth + 1).content
            if not isinstance(key, str | int | float):
                raise Malformed("invalid YAML: a key is null, a list or a mapping", line)
            value = self._node(self._parser.get_event(), depth + 1, line)
            if key == "<<" and _is_merge_key(event):
                fields.update(_merged(value, line))  # as in kubectl, this also overrides the keys above it
            else:
                fields[scalars.as_key(key)] = value
        return fields


def _scalar(event: yaml.ScalarEvent, line: int) -> Scalar:
    if event.style == '"' and scalars.SURROGATE.search(event.value):  # only the pure parser lets these through
        raise Malformed("invalid YAML: found invalid Unicode character escape code", line)
    try:
        if event.tag:
            return scalars.tagged(event.value, event.tag)
        return event.value if event.style else scalars.unquoted(event.value)
    except ValueError as error:
        raise Malformed(str(error), line) from None


def _is_merge_key(event: yaml.Event) -> bool:
    if not isinstance(event, yaml.ScalarEvent):
        return False
    return event.tag == f"{scalars.STANDARD_TAG}merge" if event.tag else not event.style


def _merged(value: Node, line: int) -> dict[str, Node]:
    fields: dict[str, Node] = {}
    for source in reversed(value.content) if isinstance(value.content, list) else [value]:
        if not isinstance(source.content, dict):
            raise Malformed("invalid YAML: << needs a mapping or a list of mappings", line)
        fields.update(source.content)
    return fields
