"""Reduces many failing connections to a few faults, each with the narrowest scope that explains its connections.

A scope is a set of directed pairs, such as "from pod A" or "between nodes N and M". One pair in it that works
rules it out. Of the rest, the one that covers the most failures wins, and a tie goes to the narrower.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from typing import Literal, NamedTuple

from rayvitals.objects.pods import Member

MAX_FAULTS = 3

Pair = tuple[str, str]  # the ids of the pod that dials and the pod that is dialled
Direction = Literal["both", "from", "to"]


class Extent(IntEnum):
    """Narrowest first. GROUP is last because nearly every pair has a worker, so it would explain any failure."""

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
    direction: Direction = "both"
    subjects: tuple[str, ...] = ()


class Fault(NamedTuple):
    scope: Scope | None  # None: scattered links that fit no pattern
    pairs: set[Pair]


# A Scope as a plain tuple, which is several times quicker to make. A large cluster can need half a million.
_Key = tuple[Extent, Direction, tuple[str, ...]]


def _between(extent: Extent, source: str, peer: str) -> tuple[_Key, ...]:
    return (extent, "both", (source, peer) if source < peer else (peer, source)), (extent, "from", (source, peer))


def _around(extent: Extent, source: str, peer: str) -> tuple[_Key, ...]:
    one, other = (source,), (peer,)
    return (extent, "both", one), (extent, "from", one), (extent, "both", other), (extent, "to", other)


def _scopes(source: Member, peer: Member) -> set[_Key]:
    scopes: set[_Key] = {
        *_between(Extent.LINK, source.id, peer.id),
        *_around(Extent.POD, source.id, peer.id),
        *_between(Extent.NODE_PAIR, source.node, peer.node),
        *_around(Extent.NODE_AND_ITS_PODS, source.node, peer.node),
        *_around(Extent.GROUP, source.group, peer.group),
        (Extent.EVERYWHERE, "both", ()),
    }
    if source.node != peer.node:
        scopes.update(_around(Extent.NODE, source.node, peer.node), [(Extent.ACROSS_NODES, "both", ())])
    return scopes


def _representative(
    members: dict[str, Member], failing: set[Pair], working: Iterable[Pair]
) -> Iterable[tuple[Member, Member]]:
    """Thins out the working pairs. Those away from every failure rule out only wide scopes, so one per kind will do."""
    failing_nodes = {members[pod].node for pair in failing for pod in pair}
    kinds: dict[object, tuple[Member, Member]] = {}
    for pair in working:
        source, peer = members[pair[0]], members[pair[1]]
        is_near = source.node in failing_nodes or peer.node in failing_nodes
        kinds[pair if is_near else (source.group, peer.group, source.node == peer.node)] = source, peer
    return kinds.values()


def _in_common(members: dict[str, Member], failing: set[Pair], ruled_out: set[_Key]) -> set[_Key]:
    """The scopes that explain every failure. Once only wide ones are left, one pair of each kind decides."""
    common: set[_Key] | None = None
    is_wide, kinds = False, set()
    for pair in failing:
        source, peer = members[pair[0]], members[pair[1]]
        kind = source.group, peer.group, source.node == peer.node
        if not (is_wide and kind in kinds):
            kinds.add(kind)
            common = _scopes(source, peer) - ruled_out if common is None else common & _scopes(source, peer)
            is_wide = all(extent >= Extent.EVERYWHERE for extent, _, _ in common)
    return common or set()


def find_faults(members: dict[str, Member], failing: set[Pair], working: Iterable[Pair]) -> list[Fault]:
    ruled_out = {scope for ends in _representative(members, failing, working) for scope in _scopes(*ends)}
    if common := _in_common(members, failing, ruled_out):
        return [Fault(Scope(*min(common)), set(failing))]
    candidates: dict[_Key, list[Pair]] = defaultdict(list)
    for pair in failing:
        for scope in _scopes(members[pair[0]], members[pair[1]]) - ruled_out:
            candidates[scope].append(pair)

    faults: list[Fault] = []
    unexplained = set(failing)
    while unexplained and len(faults) < MAX_FAULTS:
        best = min(candidates, key=lambda scope: (-len(unexplained.intersection(candidates[scope])), scope))
        faults.append(Fault(Scope(*best), unexplained.intersection(candidates[best])))
        unexplained -= faults[-1].pairs
    if unexplained:  # with this many separate links, one finding for all is clearer
        links = [fault for fault in faults if fault.scope and fault.scope.extent is Extent.LINK]
        scattered = Fault(None, unexplained.union(*(link.pairs for link in links)))
        return [*(fault for fault in faults if fault not in links), scattered]
    return faults
