"""Leaves out of a report what the controller already has, or can wait for."""

from __future__ import annotations

import json

from rayvitals_probe.settings import Json


class Changes:
    def __init__(self) -> None:
        self._sent: dict[str, str] = {}  # as text, which no observer can change afterwards
        self._receipt: object = None
        self._may_wait: list[str] = []

    def abridged(self, report: Json) -> Json:
        """Each receipt is used once. So the report after a failure is whole, as is each to an older controller."""
        receipt, self._receipt = self._receipt, None
        if receipt and self._can_wait(report):
            return {"since": receipt, "is_heartbeat": True}
        held, self._sent = self._sent, _as_text(report)
        if not receipt or report.get("is_last"):  # the last has no time for a second try
            return report
        changed = {key: value for key, value in report.items() if self._sent[key] != held.get(key)}
        return {"since": receipt, **dict.fromkeys(held.keys() - report.keys()), **changed}

    def _can_wait(self, report: Json) -> bool:
        if not self._may_wait or report["has_news"] or report.keys() != self._sent.keys():
            return False
        urgent = {key: value for key, value in report.items() if key not in (*self._may_wait, "has_news")}
        return _as_text(urgent).items() <= self._sent.items()

    def take_receipt(self, reply: Json) -> None:
        self._receipt, self._may_wait = reply.pop("receipt", None), reply.pop("may_wait", [])


def _as_text(report: Json) -> dict[str, str]:
    return {key: json.dumps(value) for key, value in report.items()}
