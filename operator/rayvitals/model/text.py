"""Helpers for messages. Much of what they quote comes from pods and annotations, so it is sanitised here."""

import difflib
import re
from collections.abc import Iterable

NAMED = 3


def few(items: Iterable[str], separator: str = ", ", most: int = NAMED) -> str:
    """Names a few and counts the rest. Sorted, so that the same fault always reads the same."""
    ordered = sorted(set(items))
    rest = len(ordered) - most
    return separator.join(ordered[:most]) + (f" and {rest} more" if rest > 0 else "")


def one_line(text: str, limit: int) -> str:
    printable = text[: limit + 1]
    if not printable.isprintable():
        printable = "".join(character if character.isprintable() else " " for character in printable)
    return printable if len(printable) <= limit else printable[: limit - 3] + "..."


def sentence(words: str) -> str:
    return words if words.endswith("?") else f"{words}."


def field_path(path: Iterable[str | int]) -> str:
    """Formats a path as kubectl's errors do, such as spec.containers[0].image."""
    steps = (
        f".{step}" if isinstance(step, str) and re.fullmatch(r"[\w-]{1,80}", step) else f"[{one_line(str(step), 80)}]"
        for step in path
    )
    return "".join(steps).removeprefix(".")


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Finds the closest known word, ignoring case, for a "did you mean"."""
    by_folded = {each.lower(): each for each in known}
    close = difflib.get_close_matches(word[:100].lower(), by_folded, n=1, cutoff=cutoff)
    return by_folded[close[0]] if close else None
