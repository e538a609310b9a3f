"""Crash loops: containers that the kubelet restarts in place, and pods that KubeRay replaces."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.common.wording import Fault
from rayvitals.checks.processes import causes, reasons
from rayvitals.checks.processes.sections import LIMITS
from rayvitals.model.finding import Finding
from rayvitals.model.text import few
from rayvitals.model.timing import DEATH_MEMORY, Memory
from rayvitals.objects.exits import Cause, Exit
from rayvitals.objects.pods import Member

LOOP_EXITS = 3
STABLE_RUN = 600.0  # after which the kubelet forgets its back-off
LEAST_RECOVERY = 120.0


def crash_memory(lasted: float) -> Memory:
    """How long a run must last to count as recovered: well over the last one, as a crash loop also reaches Running."""
    return Memory(min(max(LEAST_RECOVERY, 3 * lasted), max(STABLE_RUN, 1.5 * lasted)))


def loop(state: ClusterState, member: Member) -> Fault | None:
    end = member.health.last_exit
    if end is None or _has_recovered(state, member, end) or causes.is_caused_by_head(state, member, end):
        return None
    is_looping = end.number >= LOOP_EXITS and end.lasted < STABLE_RUN
    return causes.fault(end) if is_looping or end.cause in causes.CONFIG_ERRORS else None


def recent_oom_kill(state: ClusterState, member: Member) -> Fault | None:
    end = member.health.last_exit
    if end and end.cause is Cause.OOM_KILLED and not end.init and DEATH_MEMORY.recalls(state.now - end.at):
        return reasons.RESTARTED_AFTER_OOM, "the Ray container was OOM-killed"
    return None


def _has_recovered(state: ClusterState, member: Member, end: Exit) -> bool:
    if end.rerun_since is None:
        return False
    seen = state.facts_of(member, LIMITS)
    has_raylet = seen is not None and seen.view == "live"
    is_past_the_error = has_raylet and end.cause in causes.CONFIG_ERRORS and end.cause is not Cause.NO_BLOCK
    return is_past_the_error or not crash_memory(end.lasted).recalls(state.now - end.rerun_since)


ASKED_TO_STOP = (0, 143)
MEMORY = (Cause.OOM_KILLED, Cause.NODE_OUT_OF_MEMORY)
# In a large group, all the remembered deaths can be of one generation, so this many count as a loop too.
MANY_DEATHS = 25


class Death(NamedTuple):
    member: Member
    end: Exit
    noticed_at: float


def replacements(state: ClusterState) -> Iterator[Finding]:
    by_fault: dict[tuple[Fault, str], list[Death]] = defaultdict(list)
    for member, _, at in state.departed:
        end = member.health.last_exit
        if end and _is_failure(end) and not causes.is_caused_by_head(state, member, end):
            by_fault[causes.fault(end), member.group].append(Death(member, end, at))

    culprits: dict[tuple[bool, Fault], list[Member]] = defaultdict(list)
    for (fault, _), deaths in by_fault.items():
        is_loop, cause = _is_loop(deaths), deaths[0].end.cause
        if is_loop or cause in causes.CONFIG_ERRORS or cause in MEMORY:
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
    if deaths[0].end.cause in causes.CONFIG_ERRORS:
        return len(deaths) > 1
    early = sorted((death for death in deaths if death.end.lasted < STABLE_RUN), key=lambda each: each.end.at)
    generations, last_end = 0, float("-inf")
    for death in early:
        if death.member.created_at >= last_end:
            generations, last_end = generations + 1, death.end.at
    return generations >= LOOP_EXITS or len(early) >= MANY_DEATHS


def _goes_on(state: ClusterState, deaths: list[Death]) -> bool:
    """Whether the loop is still active. It counts as such until the next replacement would have died too."""
    last = max(deaths, key=lambda death: death.noticed_at)
    return crash_memory(last.noticed_at - last.member.created_at).recalls(state.now - last.noticed_at)
