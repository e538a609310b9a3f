"""What a scalar means to kubectl, whose YAML 1.1 differs from PyYAML's in booleans, numbers and timestamps."""

import base64
import math
import re

from rayvitals.manifests.node import Scalar

STANDARD_TAG = "tag:yaml.org,2002:"
SURROGATE = re.compile("[\ud800-\udfff]")

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
}
_TYPES_BY_TAG = {"null": (type(None),), "bool": (bool,), "int": (int,), "float": (int, float)}
_NUMBER_START = re.compile(r"[-+0-9]|\.(?!_)")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]++|[0-9]++(?:\.[0-9]*+)?)(?:[eE][-+]?[0-9]++)?")
_INT64 = range(-(2**63), 2**63)


def unquoted(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if not _NUMBER_START.match(text):
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("Kubernetes accepts neither infinity nor NaN; put the value in quotes")
    return number(text)


def number(text: str) -> Scalar:
    """The text itself if it is no number, or too large for a float."""
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if match["octal"] else 0)
        if _INT64.start <= integer < 2**64:
            return integer if integer in _INT64 else float(integer)
    if _FLOAT.fullmatch(digits) and math.isfinite(real := float(digits)):
        # kubectl sends 2.0 as 2, which an integer field accepts.
        return int(real) if real.is_integer() and int(real) in _INT64 else real
    return text


def tagged(text: str, tag: str) -> Scalar:
    name = tag.removeprefix(STANDARD_TAG) if tag.startswith(STANDARD_TAG) else ""
    if name == "binary":
        try:
            return base64.b64decode(text).decode(errors="replace")
        except ValueError:
            raise ValueError("the value tagged !!binary is not base64") from None
    if name not in _TYPES_BY_TAG:
        return text
    value = unquoted(text)
    if type(value) not in _TYPES_BY_TAG[name]:
        raise ValueError(f"the value does not fit its tag !!{name}")
    return value


def as_key(value: str | float) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
