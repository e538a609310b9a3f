from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from rayvitals.manifests.node import Node


@dataclass(frozen=True)
class Manifest:
    file: str
    resource: dict[str, Any]
    _root: Node = field(repr=False, compare=False)

    def line_of(self, path: tuple[str | int, ...]) -> int:
        """The line of a field or list item, or of its nearest ancestor that exists. Aliases lead to their anchor."""
        node = self._root
        for step in path:
            child = node.child(step)
            if child is None:
                break
            node = child
        return node.line


def manifests_in(
    file: str, node: Node, kinds: Collection[str], implied_kind: str = "", implied_version: str = ""
) -> Iterator[Manifest]:
    """The API server leaves kind and apiVersion out of the items of a typed list, which implies them."""
    if not isinstance(node.content, dict):
        return
    kind = node.text_at("kind") or implied_kind
    version = node.text_at("apiVersion") or implied_version
    if kind in kinds:
        identity = {"apiVersion": version, "kind": kind} if version else {"kind": kind}
        yield Manifest(file, node.plain() | identity, node)
    elif kind.endswith("List") and (items := node.child("items")) and isinstance(items.content, list):
        item_kind = kind.removesuffix("List")
        for item in items.content:
            yield from manifests_in(file, item, kinds, item_kind, version if item_kind else "")
