"""`require-imports`: each of these modules imports on every pod."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from rayvitals.checks.common import unobserved, wording
from rayvitals.checks.common.check import PlanPart
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.common.wording import Fault
from rayvitals.checks.runtime_env import reasons
from rayvitals.model.base import Frozen
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import NOT_OBSERVED, NOT_VISIBLE
from rayvitals.model.timing import RAY_START
from rayvitals.objects.pods import Member
from rayvitals.protocol.fields import Other, View, Word
from rayvitals.protocol.report import Section

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_+.-]{1,100}$")]
Failure = Literal["missing-module", "missing-name", "binary-mismatch", "missing-library", "exception", "crash"]
Undecided = Literal["timeout", "out-of-memory", "not-prepared", "needs-gpu", "refused", "not-visible", "other-python"]


class Result(Frozen):
    module: Word
    outcome: Literal["ok", Failure, Undecided, "failed"] | Other
    missing: Name | None = None  # the module that is missing, or that does not fit
    library: Name | None = None
    exception: Name | None = None  # its class
    signal: Name | None = None


class RequiredImports(Frozen):
    view: View
    results: tuple[Result, ...] = Field((), max_length=16)


REQUIRED_IMPORTS = Section[RequiredImports]("required_imports", RequiredImports, is_shared=True)

WHY_UNDECIDED = {
    "timeout": "did not finish in time",
    "out-of-memory": "needs more memory than the probe may take",
    "needs-gpu": "needs a GPU or its driver, which the probe does not use",
    "refused": "writes a file, connects or starts a process, which the probe does not allow",
    "not-visible": "depends on a file that the probe cannot show it as the Ray container has it",
    "other-python": "needs Ray's Python, which is not the one in the image",
}


def planner(state: ClusterState) -> PlanPart:
    return lambda _member, _report: {"require_imports": state.policy.require_imports}


def findings(state: ClusterState) -> Iterator[Finding]:
    if not (required := state.policy.require_imports):
        return
    faults: list[tuple[Member, Fault]] = []
    answered: set[str] = set()
    starting, awaited, unseen = [], [], []
    for member in state.members.values():
        report = state.report_of(member)
        facts = report and report[REQUIRED_IMPORTS]
        results = {each.module: each for each in facts.results if each.module in required} if facts else {}
        if member.id in state.explained or report is None:
            unseen.append(member)
        elif not member.has_live_view:
            faults.append((member, (NOT_VISIBLE, "the probe sees only the image, so it tries no import")))
        elif state.is_ray_starting(member):  # a postStart hook may still be installing
            starting.append(member)
        else:
            faults += [(member, _fault(each)) for each in results.values() if each.outcome != "ok"]
            answered |= results.keys()
            awaited += [member] if len(results) < len(required) else []

    yield from wording.on_pods(faults)
    yield from unobserved.explain(state, unseen, "the required imports")
    # Starting leaves a True condition True, which is right for a new worker, and wrong for a module just declared.
    late = [each for each in awaited if each.is_head or not state.is_in_grace(each, RAY_START)]
    if late or (awaited and len(answered) < len(required)):
        yield Finding.of(reasons.IMPORT_PENDING)
    yield from unobserved.starting([*starting, *(each for each in awaited if each not in late)])


def _fault(result: Result) -> Fault:
    statement, place = f"`import {result.module}`", result.library or result.missing
    match result.outcome:
        case "missing-module":
            return reasons.REQUIRED_MODULE_MISSING, f"{statement} finds no module {result.missing or result.module}"
        case "missing-library":
            library = result.library or "that it needs"
            return reasons.REQUIRED_LIBRARY_MISSING, f"{statement} finds no shared library {library}"
        case "binary-mismatch":
            code = place or "compiled code"
            return reasons.REQUIRED_IMPORT_MISMATCH, f"{statement} fails on a binary mismatch in {code}"
        case "missing-name":
            return reasons.REQUIRED_IMPORT_MISMATCH, f"{statement} needs a name that {place or 'a module'} lacks"
        case "exception":
            return reasons.REQUIRED_IMPORT_FAILED, f"{statement} raises {result.exception or 'an exception'}"
        case "crash":
            how = f"crashes Python with {result.signal}" if result.signal else "ends the process"
            return reasons.REQUIRED_IMPORT_FAILED, f"{statement} {how}"
        case "not-prepared":
            return reasons.NO_MEMORY_FOR_IMPORT, f"{statement} needs more memory than the sidecar was given"
        case outcome if outcome in WHY_UNDECIDED:
            return reasons.IMPORT_NOT_JUDGED, f"{statement} {WHY_UNDECIDED[outcome]}"
    return NOT_OBSERVED, f"the probe could not try {statement}"
