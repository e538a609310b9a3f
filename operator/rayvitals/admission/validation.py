"""Decides what to answer about a RayCluster, RayJob or RayService."""

import asyncio
import logging
from collections.abc import Iterable

from rayvitals.admission.lookups import Lookups
from rayvitals.model.base import Json
from rayvitals.model.conditions import Severity
from rayvitals.model.finding import Finding
from rayvitals.rules import changes, review
from rayvitals.rules.subject import Namespace, Subject

log = logging.getLogger(__name__)

# Past 4,096 characters in all, the API server cuts each warning to 256 and drops the last.
WARNINGS_ROOM = 3600
MOST_TOLD = 10


class Validator:
    def __init__(self, lookups: Lookups, *, enforces: bool) -> None:
        self._lookups = lookups
        self._enforces = enforces

    async def answer(self, request: Json) -> Json:
        """The fields of the response that differ from a plain "allowed"."""
        new, old = request["object"], request.get("oldObject")
        if request.get("subResource") or changes.is_exempt(new, old) or (old and changes.is_autoscaling(new, old)):
            return {}
        namespace = await self._lookups.namespace(request["namespace"])
        # A huge spec must not keep the pods of other clusters waiting.
        answer = await asyncio.to_thread(self._decide, new, old, namespace)
        if "status" in answer:
            where = {"namespace": request["namespace"], "kind": new["kind"], "object": new["metadata"].get("name")}
            log.info("Denied a spec that cannot work", extra=where)
        return answer

    def _decide(self, new: Json, old: Json | None, namespace: Namespace) -> Json:
        subject = Subject(new, namespace)
        if not subject.policy.inject:
            return {}
        findings = review.not_ignored(subject)
        denied = changes.introduced(subject, findings, old) if self._enforces else []
        refused = set(denied)
        warnings = _told([finding for finding in review.condensed(findings) if finding not in refused])
        answer: Json = {"warnings": [f"rayvitals: {line}" for line in warnings]} if warnings else {}
        if denied:
            lines = "".join(f"\n  {line}" for line in _told(denied))
            message = (
                f"this {new['kind']} cannot work:{lines}\nTo apply it anyway, list the reason in rayvitals.io/ignore."
            )
            answer |= {"allowed": False, "status": {"code": 403, "reason": "Forbidden", "message": message}}
        return answer


def _told(findings: Iterable[Finding]) -> list[str]:
    everything = [f"{'error ' * (f.severity is Severity.ERROR)}{f.reason.name}: {f.message}" for f in findings]
    lines: list[str] = []
    for line in everything[:MOST_TOLD]:
        if sum(map(len, lines)) + len(line) > WARNINGS_ROOM:
            break
        lines.append(line)
    rest = len(everything) - len(lines)
    return lines + [f"and {rest} more; `rayvitals lint` lists them all"] * bool(rest)
