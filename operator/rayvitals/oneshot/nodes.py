"""Converts the entries of `ray.nodes()` to the Members that the checks work on. No I/O."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Sequence

from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.objects.pods import Member, Sidecar
from rayvitals.objects.raypod import RaySettings

HEAD_RESOURCE = "node:__internal_head__"
GROUP_LABELS = ("ray.io/node-group", "ray.io/node-type")
CALLER = "the caller"

# Every node counts as started long ago, so that it gets no grace period: there will be no second run.
_member = functools.partial(Member, started_at=0.0, ready=True, ray_running=True, sidecar=Sidecar())


def caller() -> Member:
    # Ray has let it connect, and Ray Client asks for no more than the minor version.
    return _member(id="caller", name=CALLER, group="caller", is_caller=True, ray=RaySettings(matches_python_minor=True))


def _group(node: Json) -> str:
    """Picks a group for the node. Packages must agree within a group, so kinds of machine get separate ones."""
    resources, labels = node.get("Resources", {}), node.get("Labels", {})
    if HEAD_RESOURCE in resources:
        return names.HEAD_GROUP
    named = next(filter(None, map(labels.get, GROUP_LABELS)), None)
    return named or next(
        (f"{kind} workers" for kind in ("GPU", "TPU", "neuron_cores") if resources.get(kind)), "workers"
    )


def members(nodes: list[Json]) -> list[Member]:
    alive = [node for node in nodes if node["Alive"]]
    counts = Counter(node["NodeManagerAddress"] for node in alive)
    return [
        _member(
            id=node["NodeID"],
            name=address if counts[address] == 1 else f"{address}/{node['NodeID'][:6]}",
            group=_group(node),
            is_head=HEAD_RESOURCE in node.get("Resources", {}),
            node=address,
            addresses=(address,),
            ray=RaySettings(gcs_port=None),
        )
        for node in alive
        for address in [node["NodeManagerAddress"]]
    ]


def _worker_ports(about: Json) -> Sequence[int] | None:
    if listed := about.get("worker_port_list"):
        return tuple(sorted(map(int, listed.split(","))))
    if "min_worker_port" not in about:
        return None
    low, high = int(about["min_worker_port"]), int(about["max_worker_port"])
    return range(low, (high or 65535) + 1) if low else ()


def described(member: Member, about: Json) -> Member:
    """Returns the member with the Ray settings that its probe read from the raylet's command line."""
    port = about.get("gcs-address", "").rpartition(":")[2]
    settings = RaySettings(
        gcs_port=int(port) if port.isdecimal() else None,
        worker_ports=_worker_ports(about),
        uses_tls=about["uses_tls"],
        matches_python_minor=member.is_caller or about["python_match"] == "minor",
    )
    return dataclasses.replace(member, ray=settings)
