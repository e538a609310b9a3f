"""Renders verdicts as conditions and Events. Pure."""

from datetime import UTC, datetime

from rayvitals.checks.registry import CONDITIONS
from rayvitals.model import text
from rayvitals.model.base import Json
from rayvitals.model.conditions import Condition, Status
from rayvitals.model.finding import Verdict
from rayvitals.model.reasons import SPEC
from rayvitals.objects.clusters import RayCluster

MAX_EVENT_MESSAGE = 1024


def _timestamp(now: float) -> str:
    """Formats to whole seconds. KubeRay would round a finer time, and so become the field's manager."""
    return datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _by_type(conditions: list[Json]) -> dict[str, Json]:
    return {condition["type"]: condition for condition in conditions}


def statuses(cluster: RayCluster) -> dict[Condition, Status]:
    stored = _by_type(cluster.conditions)
    return {each: Status(stored[each.type]["status"]) for each in CONDITIONS if each.type in stored}


def render(cluster: RayCluster, verdicts: list[Verdict], now: float, stamp: str = "") -> list[Json]:
    stored = _by_type(cluster.conditions)
    rendered = []
    for verdict in verdicts:
        old = stored.get(verdict.condition.type, {})
        since = old["lastTransitionTime"] if old.get("status") == verdict.status else _timestamp(now)
        rendered.append(
            {
                "type": verdict.condition.type,
                "status": verdict.status.value,
                "reason": verdict.worst.reason.name,
                "message": verdict.message + (stamp if verdict.condition is SPEC else ""),
                "observedGeneration": cluster.generation,
                "lastTransitionTime": since,
            }
        )
    return rendered


def differ(cluster: RayCluster, conditions: list[Json]) -> bool:
    return _by_type(cluster.conditions) != _by_type(conditions)


def transitions(cluster: RayCluster, verdicts: list[Verdict]) -> list[Verdict]:
    """The verdicts that get an Event: a new status, or a new reason while not Unknown. An absent one is Unknown."""
    stored = _by_type(cluster.conditions)

    def has_changed(verdict: Verdict) -> bool:
        old = stored.get(verdict.condition.type, {"status": Status.UNKNOWN})
        if verdict.status != old["status"]:
            return True
        return verdict.status is not Status.UNKNOWN and verdict.worst.reason.name != old["reason"]

    return list(filter(has_changed, verdicts))


def event(cluster: RayCluster, verdict: Verdict, now: float) -> Json:
    message = f"{verdict.condition} is {verdict.status}: {verdict.message}"
    return {
        "metadata": {"generateName": f"{cluster.name}."},
        "involvedObject": {
            "apiVersion": "ray.io/v1",
            "kind": "RayCluster",
            "namespace": cluster.namespace,
            "name": cluster.name,
            "uid": cluster.uid,
        },
        "type": "Warning" if verdict.worst.severity.is_fault else "Normal",
        "reason": verdict.worst.reason.name,
        "message": text.one_line(message, MAX_EVENT_MESSAGE),
        "source": {"component": "rayvitals"},
        "firstTimestamp": _timestamp(now),
        "lastTimestamp": _timestamp(now),
        "count": 1,
    }
