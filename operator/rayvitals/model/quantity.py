"""Kubernetes quantities. The client library has a parser, but importing it takes a third of a second."""

import re
from decimal import Decimal

_SUFFIXES = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), start=-3)},
    **{f"{suffix}i": Decimal(1024) ** power for power, suffix in enumerate("KMGTPE", start=1)},
}
_QUANTITY = re.compile(r"\+?((?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][+-]?[0-9]{1,2})?)([A-Za-z]*)")


def parse(quantity: str | float) -> Decimal:
    match = _QUANTITY.fullmatch(str(quantity))
    if not match or match[2] not in _SUFFIXES:
        raise ValueError(f"{quantity!r} is not a quantity")
    return Decimal(match[1]) * _SUFFIXES[match[2]]


def render(amount: Decimal) -> str:
    """Formats as whole Mi if it can. The API server rewrites it in canonical form, but keeps a binary suffix."""
    mebibytes, rest = divmod(amount, _SUFFIXES["Mi"])
    return f"{mebibytes:.0f}Mi" if mebibytes and not rest else f"{amount.normalize():f}"
