"""How long a new pod is given for what is not up yet."""

from rayvitals.checks.common.state import ClusterState
from rayvitals.objects.pods import Member

# For a new pod's network: policies and DNS caches take a while to learn of it.
NETWORK_GRACE = 45.0
# For Ray to come up. Init containers and `pip install` run first.
RAY_GRACE = 300.0


def is_ray_starting(state: ClusterState, member: Member) -> bool:
    return not member.ready and state.age_of(member) < RAY_GRACE


def may_be_installing(state: ClusterState, member: Member, view: str) -> bool:
    if view == "starting":
        return state.age_of(member) < RAY_GRACE
    awaits_live_view = view == "image" and member.sidecar is not None and member.sidecar.live
    return awaits_live_view and (is_ray_starting(state, member) or state.age_of(member) < NETWORK_GRACE)
