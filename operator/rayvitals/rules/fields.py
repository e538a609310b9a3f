"""Reads a manifest that no schema has checked. What is absent reads as empty; so does a wrong type, which is noted."""

import re
from decimal import Decimal
from typing import Any, TypeVar

from rayvitals.checks.spec import reasons
from rayvitals.model import quantity, text
from rayvitals.model.conditions import Reason, Severity
from rayvitals.model.finding import FieldPath, Finding

Expected = TypeVar("Expected")

MAX_VALUE = 100
MAX_PROBLEM = 350
MAX_FIX = 250
KINDS = {dict: "a mapping", list: "a list", str: "a string", int: "a whole number", bool: "true or false"}
SECRET_NAME = re.compile(r"pass|pasw|pwd|token|secret|credential|key|system.?config", re.IGNORECASE)


def shown(value: str) -> str:
    """Without the parts of a URL that may be a password or a signature."""
    start = value[: 20 * MAX_VALUE]
    if "@" in value and not re.fullmatch(r"[^@]*@sha256:[0-9a-f]*", start):
        scheme = re.match(r"\w+://", start)
        start = f"{scheme[0] if scheme else ''}...@{value.rpartition('@')[2]}"
    start = re.sub(r"(?s)\?.*=.*", "?...", start[: 20 * MAX_VALUE])
    return text.one_line(re.sub(rf"(?is)((?:{SECRET_NAME.pattern})\w*=).*", r"\1...", start), MAX_VALUE)


class Field:
    __slots__ = ("_mistyped", "path", "value")

    def __init__(self, value: Any, path: FieldPath = (), mistyped: dict[FieldPath, Finding] | None = None) -> None:
        self.value = value
        self.path = path
        self._mistyped = {} if mistyped is None else mistyped

    def __getitem__(self, key: str) -> "Field":
        return Field((self._as(dict) or {}).get(key), (*self.path, key), self._mistyped)

    def __bool__(self) -> bool:
        """Whether it is there, even if it is empty, zero or false."""
        return self.value is not None

    @property
    def entries(self) -> dict[str, "Field"]:
        return {key: self[key] for key in self._as(dict) or ()}

    @property
    def items(self) -> list["Field"]:
        return [Field(item, (*self.path, index), self._mistyped) for index, item in enumerate(self._as(list) or ())]

    @property
    def by_name(self) -> dict[str, "Field"]:
        """Of a list such as `env`, in which the last of a name counts."""
        return {item["name"].text: item for item in self.items}

    @property
    def text(self) -> str:
        return self._as(str) or ""

    @property
    def texts(self) -> dict[str, str]:
        return {key: each.text for key, each in self.entries.items()}

    @property
    def number(self) -> int | None:
        return int(self.value) if isinstance(self.value, float) and self.value.is_integer() else self._as(int)

    @property
    def is_true(self) -> bool:
        return bool(self._as(bool))

    @property
    def amount(self) -> Decimal | None:
        """A Kubernetes quantity."""
        try:
            return quantity.parse(self.value) if self else None
        except ValueError:
            self._note("it is not a quantity", "Write a number with an optional suffix, such as 500m, 4Gi or 4G")
            return None

    @property
    def mistyped(self) -> list[Finding]:
        """Among all the fields of the manifest that have been read."""
        return list(self._mistyped.values())

    def finding(self, reason: Reason, problem: str, fix: str = "", *, is_sure: bool = True) -> Finding:
        """An error that is not sure is a warning."""
        return Finding(
            reason=reason,
            severity=reason.severity if is_sure else Severity.WARNING,
            detail=text.one_line(problem, MAX_PROBLEM),
            culprits=(),
            path=self.path,
            value=self._shown,
            own_fix=text.one_line(fix, MAX_FIX),
        )

    @property
    def is_secret(self) -> bool:
        return any(isinstance(step, str) and SECRET_NAME.search(step) for step in self.path[-1:])

    @property
    def _shown(self) -> str | None:
        if not isinstance(self.value, str | int | float) or self.is_secret:
            return None
        return str(self.value).lower() if isinstance(self.value, bool) else shown(str(self.value))

    def _as(self, kind: type[Expected]) -> Expected | None:
        if type(self.value) is kind:
            return self.value
        if self:
            is_scalar = kind is str and not isinstance(self.value, dict | list)
            self._note(f"it must be {KINDS[kind]}", "Put it in quotes" if is_scalar else "", kind not in (dict, list))
        return None

    def _note(self, problem: str, fix: str, is_a_word: bool = True) -> None:
        finding = self.finding(reasons.WRONG_TYPE, problem, fix)
        # A command or a variable may hold a secret under any name.
        is_shown = is_a_word and "env" not in self.path
        self._mistyped[self.path] = finding if is_shown else finding.model_copy(update={"value": None})
