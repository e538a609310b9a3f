"""What bash makes of a start parameter. KubeRay writes `--name=value` into the command, with no quotes."""

import re

_PIECE = re.compile(r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>.)|(?P<bare>[^'"\\]+)""", re.S)
_SPECIAL = re.compile(r"[\s;&|<>()]")


class Broken(Exception):
    """The text completes "the shell"."""


def is_expanded(value: str) -> bool:
    """By the shell or, in the form $(NAME), by the kubelet."""
    return "$" in value or "`" in value or value.startswith("~")


def word(value: str) -> str:
    """The argument that Ray gets, with its variables left as they are."""
    pieces, unquoted, end = [], [], 0
    value = value.rstrip(" ")
    while end < len(value):
        piece = _PIECE.match(value, end)
        if piece is None:
            raise Broken("finds a quote that is never closed")
        if special := _SPECIAL.search(piece["bare"] or ""):
            raise Broken("splits it at white space" if special[0].isspace() else f'acts on the "{special[0]}"')
        unquoted.append(piece["bare"] or "")
        literal = piece["single"] or piece["escaped"] or piece["bare"]
        pieces.append(literal or re.sub(r'\\([$`"\\])', r"\1", piece["double"] or ""))
        end = piece.end()
    if re.search(r"\{[^{},]*+,[^{}]*+\}", "".join(unquoted)):
        raise Broken("expands its braces into several arguments")
    return "".join(pieces)


def literal(value: str) -> str | None:
    try:
        return None if is_expanded(value) else word(value)
    except Broken:
        return None
