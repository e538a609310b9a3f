"""Builds nodes from JSON. libyaml refuses some valid JSON, and the json module keeps no lines."""

import json
import re
from collections.abc import Iterator
from typing import NoReturn

from rayvitals.manifests import scalars
from rayvitals.manifests.errors import Malformed
from rayvitals.manifests.limits import Budget
from rayvitals.manifests.node import Node, Scalar

_SPACE = re.compile(r"[ \t\n]*+")
# Helm puts a separator and a comment before each document, JSON or not.
_BETWEEN_DOCUMENTS = re.compile(r"(?:[ \t\n\ufeff]++|^---(?!\S)|#.*+)*+", re.MULTILINE)


def looks_like_json(text: str) -> bool:
    return _Reader(text).start_of_document() in ("{", "[", "/")


def documents(text: str) -> Iterator[Node]:
    """The items of a top-level array count as documents."""
    reader = _Reader(text)
    while reader.start_of_document():
        document = reader.node(depth=0)
        yield from document.content if isinstance(document.content, list) else [document]


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._line = 1
        self._budget = Budget()
        self._decoder = json.JSONDecoder(
            parse_int=scalars.number,
            parse_float=scalars.number,
            parse_constant=lambda _: self._fail("Kubernetes accepts neither infinity nor NaN"),
        )

    def start_of_document(self) -> str:
        return self._peek(_BETWEEN_DOCUMENTS)

    def node(self, depth: int, key_line: int = 0) -> Node:
        first = self._peek()
        line = key_line or self._line
        self._budget.spend_on_value(depth, line)
        if first == "{":
            return Node(dict(self._field(depth + 1) for _ in self._members("}")), line)
        if first == "[":
            return Node([self.node(depth + 1) for _ in self._members("]")], line)
        return Node(self._scalar(), line)

    def _members(self, closer: str) -> Iterator[None]:
        """Stops before each member, for the caller to read it."""
        self._position += 1
        if self._take(closer):
            return
        yield
        while not self._take(closer):
            if not self._take(","):
                self._fail(f"expected ',' or '{closer}'")
            yield

    def _field(self, depth: int) -> tuple[str, Node]:
        if self._peek() != '"':
            self._fail("expected a key in double quotes")
        line = self._line
        self._budget.spend_on_value(depth, line)
        key = str(self._scalar())
        if not self._take(":"):
            self._fail("expected ':'")
        return key, self.node(depth, line)

    def _scalar(self) -> Scalar:
        value: Scalar
        try:
            value, self._position = self._decoder.raw_decode(self._text, self._position)
        except json.JSONDecodeError:
            in_string = self._peek() == '"'
            self._fail("a string is not closed, or holds a tab or a bad escape" if in_string else "expected a value")
        # kubectl replaces half a surrogate pair too. Python could not print it.
        return scalars.SURROGATE.sub("\ufffd", value) if isinstance(value, str) and not value.isascii() else value

    def _take(self, character: str) -> bool:
        found = self._peek() == character
        if found:
            self._position += 1
        return found

    def _peek(self, skipping: re.Pattern[str] = _SPACE) -> str:
        """The next character that matters, or "" at the end."""
        if skipped := skipping.match(self._text, self._position):
            self._position = skipped.end()
            if self._position < len(self._text):
                self._line += skipped[0].count("\n")
        return self._text[self._position : self._position + 1]

    def _fail(self, cause: str) -> NoReturn:
        cause = {"": "the input ends too early", "/": "comments are not allowed"}.get(self._peek(), cause)
        raise Malformed(f"invalid JSON: {cause}", self._line)
