"""Converts a pod's timestamps, which the control plane and its node wrote, to the controller's clock."""

import dataclasses
from dataclasses import dataclass, field

from rayvitals.model import timing
from rayvitals.model.base import Json
from rayvitals.objects.pod_status import PodStatus, seconds
from rayvitals.objects.pods import Member


@dataclass(slots=True)
class PodClock:
    """Remembers how one pod's timestamps were converted, so that each is converted only once."""

    api_behind: float  # how far the API server's clock is behind ours
    _node_times: dict[float, float] = field(default_factory=dict)

    def to_local_time(self, member: Member, pod: Json, now: float, *, is_live: bool) -> Member:
        """Converts the member's times. `is_live` means that a watch just saw this change, as opposed to a list."""
        status = PodStatus(pod)
        behind = None if is_live else self.api_behind + _node_behind_api(status)
        self._node_times = timing.to_local_time(status.node_timestamps(), self._node_times, now, behind)

        def local(stamp: float | None) -> float | None:
            return None if stamp is None else self._node_times[stamp]

        health, end, obstacle = member.health, member.health.last_exit, member.health.obstacle
        if end:  # for a container that never ran, `at` is the pod's creation, by the API server's clock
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
    """How far the node's clock is behind. Only a start before scheduling shows that: a late one may just be slow."""
    scheduled = seconds(status.condition("PodScheduled").get("lastTransitionTime"))
    taken = seconds(status.status.get("startTime"))
    return max(0.0, scheduled - taken) if scheduled and taken else 0.0
