"""Builds messages. Much of what they quote comes from pods and annotations, so it is made harmless here."""

from collections.abc import Iterable

NAMED = 3


def few(items: Iterable[str], separator: str = ", ", most: int = NAMED) -> str:
    """Names a few and counts the rest. Sorted, so that the same fault always reads the same."""
    ordered = sorted(set(items))
    rest = len(ordered) - most
    return separator.join(ordered[:most]) + (f" and {rest} more" if rest > 0 else "")


def one_line(text: str, limit: int) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text[: limit + 1])
    return printable if len(printable) <= limit else printable[: limit - 3] + "..."
