"""Containers that the kubelet restarts in place."""

from rayvitals.judges.processes import causes
from rayvitals.judges.processes.causes import Fault
from rayvitals.model import reasons
from rayvitals.model.health.exits import Cause, Exit
from rayvitals.model.state import DEAD_POD_MEMORY, ClusterState, Member

LOOP_EXITS = 3
STABLE_RUN = 600.0  # after which the kubelet forgets its back-off
LEAST_RECOVERY = 120.0


def recovery_time(lasted: float) -> float:
    """A loop passes through Running, and often Ready, so a run must well outlast the last one to count as a cure."""
    return min(max(LEAST_RECOVERY, 3 * lasted), max(STABLE_RUN, 1.5 * lasted))


def loop(state: ClusterState, member: Member) -> Fault | None:
    end = member.health.last_exit
    if end is None or _has_recovered(state, member, end) or causes.is_the_head_s_doing(state, member, end):
        return None
    is_looping = end.number >= LOOP_EXITS and end.lasted < STABLE_RUN
    return causes.fault(end) if is_looping or end.cause in causes.MISTAKES else None


def recent_oom_kill(state: ClusterState, member: Member) -> Fault | None:
    end = member.health.last_exit
    if end and end.cause is Cause.OOM_KILLED and not end.init and state.now - end.at < DEAD_POD_MEMORY:
        return reasons.RESTARTED_AFTER_OOM, "the Ray container was OOM-killed"
    return None


def _has_recovered(state: ClusterState, member: Member, end: Exit) -> bool:
    if end.rerun_since is None:
        return False
    report = state.report_of(member)
    has_raylet = report is not None and report.limits is not None and report.limits.view == "live"
    is_past_the_mistake = has_raylet and end.cause in causes.MISTAKES and end.cause is not Cause.NO_BLOCK
    return is_past_the_mistake or state.now - end.rerun_since >= recovery_time(end.lasted)
