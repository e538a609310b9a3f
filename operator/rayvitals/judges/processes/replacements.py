"""Pods that end for good, as under restartPolicy Never. KubeRay replaces them, so their loop is a line of pods."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rayvitals.judges.processes import causes, crashes
from rayvitals.judges.processes.causes import Fault
from rayvitals.model.finding import Finding
from rayvitals.model.health.exits import Cause, Exit
from rayvitals.model.state import ClusterState, Member
from rayvitals.model.text import few

ASKED_TO_STOP = (0, 143)
MEMORY = (Cause.OOM_KILLED, Cause.NODE_OUT_OF_MEMORY)
# Of a large group, all the deaths that are remembered can be of one generation.
MANY_DEATHS = 25


class Death(NamedTuple):
    member: Member
    end: Exit
    noticed_at: float


def findings(state: ClusterState) -> Iterator[Finding]:
    lines: dict[tuple[Fault, str], list[Death]] = defaultdict(list)
    for member, _, at in state.departed:
        end = member.health.last_exit
        if end and _is_failure(end) and not causes.is_the_head_s_doing(state, member, end):
            lines[causes.fault(end), member.group].append(Death(member, end, at))

    culprits: dict[tuple[bool, Fault], list[Member]] = defaultdict(list)
    for (fault, _), deaths in lines.items():
        is_loop, cause = _is_loop(deaths), deaths[0].end.cause
        if is_loop or cause in causes.MISTAKES or cause in MEMORY:
            culprits[is_loop and _goes_on(state, deaths), fault] += [death.member for death in deaths]

    for (goes_on, (reason, what)), members in sorted(culprits.items(), key=lambda item: item[0][1][1]):
        # Each replacement has a new name, and the message must not change with it.
        groups = few(member.group for member in members)
        detail = f"{'On new pods of' if goes_on else 'in'} group {groups}{':' if goes_on else ','} {what}"
        finding = Finding.of(reason, detail, [member.name for member in members])
        yield finding if goes_on else finding.in_retrospect()


def _is_failure(end: Exit) -> bool:
    return end.cause is not Cause.UNKNOWN or end.code not in ASKED_TO_STOP


def _is_loop(deaths: list[Death]) -> bool:
    if deaths[0].end.cause in causes.MISTAKES:
        return len(deaths) > 1
    early = sorted((death for death in deaths if death.end.lasted < crashes.STABLE_RUN), key=lambda each: each.end.at)
    generations, last_end = 0, float("-inf")
    for death in early:
        if death.member.created_at >= last_end:
            generations, last_end = generations + 1, death.end.at
    return generations >= crashes.LOOP_EXITS or len(early) >= MANY_DEATHS


def _goes_on(state: ClusterState, deaths: list[Death]) -> bool:
    """Until the next replacement would have died as well."""
    last = max(deaths, key=lambda death: death.noticed_at)
    return state.now - last.noticed_at < crashes.recovery_time(last.noticed_at - last.member.created_at)
