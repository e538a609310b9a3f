"""Moves a pod's timestamps to the controller's clock. Some are by the control plane's clock, and some by its node's."""

import dataclasses
from dataclasses import dataclass, field

from rayvitals.model import timing
from rayvitals.model.base import Json
from rayvitals.objects.pod_status import PodStatus, seconds
from rayvitals.objects.pods import Member


@dataclass(slots=True)
class PodClock:
    """One for each pod."""

    api_behind: float  # how far the API server's clock is behind ours
    _node_times: dict[float, float] = field(default_factory=dict)

    def localise(self, member: Member, pod: Json, now: float, *, is_live: bool) -> Member:
        """`is_live` says that this is a change which the watch has just seen, and not an item of a list."""
        status = PodStatus(pod)
        behind = None if is_live else self.api_behind + _node_behind_api(status)
        self._node_times = timing.localise(status.node_timestamps(), self._node_times, now, behind)

        def local(stamp: float | None) -> float | None:
            return None if stamp is None else self._node_times[stamp]

        health, end, obstacle = member.health, member.health.last_exit, member.health.obstacle
        if end:  # one that never ran is dated by the pod's creation
            end = end._replace(
                at=self._node_times.get(end.at, end.at + self.api_behind), rerun_since=local(end.rerun_since)
            )
        health = dataclasses.replace(
            health,
            obstacle=obstacle and obstacle._replace(since=obstacle.since + self.api_behind),
            last_exit=end,
            running_since=local(health.running_since),
            readiness_since=local(health.readiness_since),
        )
        return dataclasses.replace(
            member, created_at=member.created_at + self.api_behind, started_at=local(member.started_at), health=health
        )


def _node_behind_api(status: PodStatus) -> float:
    """A kubelet cannot take a pod before it is scheduled. It can take it late, so a later start proves nothing."""
    scheduled = seconds(status.condition("PodScheduled").get("lastTransitionTime"))
    taken = seconds(status.status.get("startTime"))
    return max(0.0, scheduled - taken) if scheduled and taken else 0.0
