"""What a probe sends, and the plan that it gets back.

Ray code can read the probe's token, so a report is untrusted input about one pod: every field is bounded.
Probes outlive upgrades, so a field may be added with a default, but never removed or given a new meaning.
What differs from pod to pod is a dataclass with slots: a model takes ten times the memory. Its section validates it.
"""

import contextlib
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Generic, Literal, TypeVar

import pydantic_core
from cachetools.func import ttl_cache
from pydantic import FiniteFloat, StringConstraints, TypeAdapter, ValidationError
from typing_extensions import Self

from rayvitals.model import text
from rayvitals.model.base import Frozen, Json
from rayvitals.model.timing import SHARING_WINDOW
from rayvitals.protocol.fields import Port, Ports, Word, Words

Facts = TypeVar("Facts")

DEFAULT_TEMP_DIR = "/tmp/ray"
# Every probe has these checks, and one that lists none has no others.
FIRST_CHECKS = frozenset({"network", "packages", "code", "scratch", "data", "processes"})
# Each check adds its own keys to a plan. Probes of the first release refuse a plan that lacks one of these.
EMPTY_PLAN: Json = {
    **dict.fromkeys(("names", "targets", "borrow", "endpoints", "scratch_paths"), ()),
    "check_hostname": False,
    "temp_dir": DEFAULT_TEMP_DIR,
    "inventory_digest": None,
    "paused": False,
}
SHARED_COPIES, MAX_SHARED_SIZE = 1024, 1024  # for each section, and in bytes
_OBJECT = TypeAdapter(Json)


class Section(Generic[Facts]):
    """One key of a report, and the type of what is under it."""

    def __init__(
        self,
        key: str,
        facts: Any,
        complete: Callable[[Facts, Facts | None], Facts | None] | None = None,
        *,
        is_shared: bool = False,
        may_wait: Callable[[Facts], bool] | None = None,
    ) -> None:
        """`complete` gets what was sent and what was held before, and fills in what was left out as unchanged.

        Set `is_shared` if many pods send the same. They then hold one copy. `may_wait` is for measurements that change
        every round, whose summary shows what is urgent. Given the last ones, it says whether the next can be put off.
        """
        self.key = key
        self.adapter: TypeAdapter[Facts] = TypeAdapter(facts)
        self.complete = complete
        self.may_wait = may_wait
        self._shared = ttl_cache(SHARED_COPIES, SHARING_WINDOW)(self.adapter.validate_json) if is_shared else None

    def validate(self, sent: object) -> Facts:
        if self._shared and len(encoded := pydantic_core.to_json(sent)) <= MAX_SHARED_SIZE:
            return self._shared(encoded)
        return self.adapter.validate_python(sent)


def always(_facts: object) -> bool:
    return True


class Report(Frozen):
    protocol: Literal[1]
    machine: Word
    listener_port: Port
    checks: Words = ()
    has_news: bool = True  # False if only measurements have changed since the last report
    is_last: bool = False  # the sidecar is ending, which it does after Ray unless it was killed and will restart
    is_starved: bool = False  # of CPU, so it has left out the sections that take slowness for a fault
    worker_ports: Ports = ()
    clock_offset: FiniteFloat | None = None  # seconds ahead of the controller

    # `read` fills these in. Both are keyed by Section.
    sections: dict[Any, Any]
    malformed: dict[Any, str]

    @classmethod
    def parse(cls, body: str | bytes | bytearray, sections: Iterable[Section[Any]]) -> Self:
        return cls.read(decode(body), sections)

    @classmethod
    def read(cls, fields: Json, sections: Iterable[Section[Any]]) -> Self:
        """Validates a report. A bad or unknown section is dropped. A bad top-level field raises ValidationError."""
        valid, malformed = {}, {}
        for section in sections:
            if fields.get(section.key) is not None:
                try:
                    valid[section] = section.validate(fields[section.key])
                except ValidationError as error:
                    malformed[section] = describe(error, section.key)
        return cls.model_validate({**fields, "sections": valid, "malformed": malformed})

    def amended(self, changes: Json, sections: Iterable[Section[Any]]) -> Self:
        """The report that differs from this one by `changes`, in which None removes a section."""
        report = self.read(vars(self) | changes, sections)
        for new, held in ((report.sections, self.sections), (report.malformed, self.malformed)):
            new.update({section: value for section, value in held.items() if section.key not in changes})
        return report

    def __getitem__(self, section: Section[Facts]) -> Facts | None:
        """Returns the section's contents, or None if it was not observed."""
        return self.sections.get(section)

    @property
    def has_live_view(self) -> bool:
        return any(map(_is_live, self.sections.values()))

    def has_check(self, name: str) -> bool:
        return name in FIRST_CHECKS or name in self.checks

    def differs_only_in_measurements(self, other: "Report") -> bool:
        sections = self.sections.keys() | other.sections.keys()
        has_same_ports = (self.listener_port, self.worker_ports) == (other.listener_port, other.worker_ports)
        return has_same_ports and all(each.may_wait or self[each] == other[each] for each in sections)

    @property
    def keys_that_may_wait(self) -> list[str]:
        waiting = (each.key for each, facts in self.sections.items() if each.may_wait and each.may_wait(facts))
        return ["clock_offset", *waiting]

    def with_sections(self, sections: dict[Section[Any], Any]) -> Self:
        return self.model_copy(update={"sections": self.sections | sections})

    def completed_from(self, earlier: "Report | None") -> Self:
        held = earlier.sections if earlier else {}
        completed = {
            section: section.complete(facts, held.get(section))
            for section, facts in self.sections.items()
            if section.complete and facts is not None and facts is not held.get(section)
        }
        return self.with_sections(completed) if completed else self

    def with_live_view_from(self, earlier: "Report") -> Self:
        """Keeps the earlier live sections. After Ray dies a probe sees only the image, which does not show why."""
        changed = ((key, facts) for key, facts in earlier.sections.items() if facts is not self.sections.get(key))
        kept = {key: facts for key, facts in changed if _is_live(facts) and not _is_live(self[key])}
        return self.with_sections(kept) if kept else self


class Heartbeat(Frozen):
    """What a probe sends in place of a report, if only sections that may wait have changed, and none has news."""

    since: float  # the last report's receipt


class OldPython(Frozen):
    """What a probe sends in place of a report, if the image's Python is too old for its checks."""

    old_python: Annotated[str, StringConstraints(pattern=r"^3\.[0-8]$")]


def decode(body: str | bytes | bytearray) -> Json:
    with contextlib.suppress(ValueError):
        if isinstance(fields := pydantic_core.from_json(body), dict):  # unlike the adapter, it shares equal strings
            return fields
    return _OBJECT.validate_json(body)  # for the error


def _is_live(facts: object) -> bool:
    return getattr(facts, "view", "image") != "image"


def describe(error: ValidationError, *within: str) -> str:
    """Describes the first validation error, without quoting the value."""
    first = error.errors(include_input=False, include_url=False)[0]
    return text.one_line(f"{'.'.join(map(str, (*within, *first['loc']))) or 'body'}: {first['msg']}", 180)
