"""Bounds on one file. They protect the reader, and whoever walks its results recursively."""

from rayvitals.manifests.errors import Refused
from rayvitals.manifests.node import Node

MAX_BYTES = 64 << 20
MAX_DEPTH = 100
MAX_VALUES = 2_000_000
MAX_ALIASED_VALUES = 500_000
MAX_ALIASED_CHARACTERS = 16 << 20


class Budget:
    def __init__(self) -> None:
        self._values = 0
        self._aliased_values = 0
        self._aliased_characters = 0

    def spend_on_value(self, depth: int, line: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise Refused(f"too large: more than {MAX_VALUES:,} keys and values; split it into several files", line)
        if depth > MAX_DEPTH:
            raise Refused(f"nested more than {MAX_DEPTH} levels deep", line)

    def spend_on_alias(self, target: Node, depth: int, line: int) -> None:
        """Charges for a full copy. Every step of the walk is charged, so the walk is bounded too."""
        self.spend_on_value(depth, line)
        self._aliased_values += 1
        content = target.content
        if isinstance(content, str):
            self._aliased_characters += len(content)
        elif isinstance(content, dict | list):
            if isinstance(content, dict):
                self._aliased_characters += sum(map(len, content))
            for child in content.values() if isinstance(content, dict) else content:
                self.spend_on_alias(child, depth + 1, line)
        if self._aliased_values > MAX_ALIASED_VALUES:
            raise Refused(f"aliases expand to more than {MAX_ALIASED_VALUES:,} values", line)
        if self._aliased_characters > MAX_ALIASED_CHARACTERS:
            raise Refused(f"aliases expand to more than {MAX_ALIASED_CHARACTERS:,} characters", line)
