from dataclasses import dataclass
from typing import Any

Scalar = str | int | float | bool | None


@dataclass(slots=True)
class Node:
    """A value and its line, which for a field is the line of its key. Aliases share their anchor's node."""

    content: "dict[str, Node] | list[Node] | Scalar"
    line: int

    def child(self, step: str | int) -> "Node | None":
        if isinstance(self.content, dict) and isinstance(step, str):
            return self.content.get(step)
        if isinstance(self.content, list) and isinstance(step, int) and 0 <= step < len(self.content):
            return self.content[step]
        return None

    def text_at(self, key: str) -> str:
        child = self.child(key)
        return child.content if child and isinstance(child.content, str) else ""

    def plain(self) -> Any:
        """JSON data in which nothing is shared, so that changing one aliased value leaves the others alone."""
        if isinstance(self.content, dict):
            return {key: child.plain() for key, child in self.content.items()}
        if isinstance(self.content, list):
            return [child.plain() for child in self.content]
        return self.content
