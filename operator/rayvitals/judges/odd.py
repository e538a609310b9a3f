"""Tells the odd ones out from the majority."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from rayvitals.model.text import few

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


class Split(NamedTuple):
    culprits: list[str]
    description: str


def split(holders: dict[str, list[str]], witness: str | None = None) -> Split:
    """`holders` maps each value to the pods that have it.

    The witness, a value seen elsewhere, breaks a tie. With no way to tell, every side is named.
    """
    support = {value: (len(pods), value == witness) for value, pods in holders.items()}
    leaders = [value for value in holders if support[value] == max(support.values())]
    odd = {value: pods for value, pods in holders.items() if leaders != [value]}
    description = few((f"{value} on {few(pods)}" for value, pods in odd.items()), separator=", and ")
    if len(leaders) == 1:
        description += f", but {leaders[0]} on the rest"
    return Split([pod for pods in odd.values() for pod in pods], description)
