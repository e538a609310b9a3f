"""Turns many failing edges into a few faults, each the narrowest that explains its edges.

A scope is a set of directed pairs, such as "from pod A" or "between nodes N and M". One pair in it that works
rules it out. Of the rest, the one that covers the most failures wins, and a tie goes to the narrower.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Literal, NamedTuple

from rayvitals.model.state import Member

MAX_FAULTS = 3

Pair = tuple[str, str]  # the ids of the pod that dials and the pod that is dialled


class Extent(IntEnum):
    """Narrowest first. A group comes last: the workers' touches every pair, so it would stand in for all."""

    LINK = 0
    POD = 1
    NODE_PAIR = 2
    NODE = 3
    NODE_AND_ITS_PODS = 4
    EVERYWHERE = 5
    ACROSS_NODES = 6
    GROUP = 7


class Scope(NamedTuple):
    extent: Extent
    # With no sign that the other direction works, "both" is chosen, which sorts first.
    direction: Literal["both", "from", "to"] = "both"
    subjects: tuple[str, ...] = ()


class Fault(NamedTuple):
    scope: Scope | None  # None: scattered links that fit no pattern
    pairs: set[Pair]


def _between(extent: Extent, source: str, peer: str) -> Iterator[Scope]:
    yield Scope(extent, "both", (min(source, peer), max(source, peer)))
    yield Scope(extent, "from", (source, peer))


def _around(extent: Extent, source: str, peer: str) -> Iterator[Scope]:
    yield from (Scope(extent, "both", (source,)), Scope(extent, "from", (source,)))
    yield from (Scope(extent, "both", (peer,)), Scope(extent, "to", (peer,)))


def _scopes(source: Member, peer: Member) -> Iterator[Scope]:
    yield from _between(Extent.LINK, source.id, peer.id)
    yield from _around(Extent.POD, source.id, peer.id)
    yield from _between(Extent.NODE_PAIR, source.node, peer.node)
    yield from _around(Extent.NODE_AND_ITS_PODS, source.node, peer.node)
    yield from _around(Extent.GROUP, source.group, peer.group)
    yield Scope(Extent.EVERYWHERE)
    if source.node != peer.node:
        yield from _around(Extent.NODE, source.node, peer.node)
        yield Scope(Extent.ACROSS_NODES)


def localise(members: dict[str, Member], failing: set[Pair], working: Iterable[Pair]) -> list[Fault]:
    candidates: dict[Scope, set[Pair]] = defaultdict(set)
    for pair in failing:
        for scope in _scopes(members[pair[0]], members[pair[1]]):
            candidates[scope].add(pair)
    for source, peer in working:
        for scope in _scopes(members[source], members[peer]):
            candidates.pop(scope, None)

    faults: list[Fault] = []
    unexplained = set(failing)
    while unexplained and len(faults) < MAX_FAULTS:
        best = min(candidates, key=lambda scope: (-len(candidates[scope] & unexplained), scope))
        faults.append(Fault(best, candidates[best] & unexplained))
        unexplained -= candidates[best]
    if unexplained:  # so many separate links are better told as one
        links = [fault for fault in faults if fault.scope and fault.scope.extent is Extent.LINK]
        scattered = Fault(None, unexplained.union(*(link.pairs for link in links)))
        return [*(fault for fault in faults if fault not in links), scattered]
    return faults
