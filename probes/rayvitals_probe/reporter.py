"""Sends the latest observations at a steady pace, and at once when there is news."""

from __future__ import annotations

import os
import threading
import time
from typing import Protocol

from rayvitals_probe import log
from rayvitals_probe.changes import Changes
from rayvitals_probe.channel import NotDelivered
from rayvitals_probe.checks.registry import CHECKS
from rayvitals_probe.listener import WorkerPortListeners
from rayvitals_probe.observers import SharedState
from rayvitals_probe.settings import Json

PROTOCOL = 1
INTERVAL = 10.0
MIN_INTERVAL = 1.0
# A plan expires because a deleted peer's address is reused, and a stray connection can break NCCL's start-up.
PLAN_LIFETIME = 30.0
# After this long without the controller, rayvitals was probably uninstalled. Until then, the log helps debugging.
GIVE_UP = 600.0
QUIET_INTERVAL = 30.0


class Transport(Protocol):
    clock_offset: float | None

    def exchange(self, report: Json) -> Json: ...


class Reporter:
    def __init__(
        self, shared: SharedState, channel: Transport, listener_port: int, listeners: WorkerPortListeners
    ) -> None:
        self._listeners = listeners
        self._shared = shared
        self._channel = channel
        self.turn = threading.Lock()  # whoever holds it may deliver
        self.answered_at = -float("inf")
        self._was_answered = False
        self._changes = Changes()
        self._identity = {
            "protocol": PROTOCOL,
            "machine": os.uname().machine,
            "listener_port": listener_port,
            "checks": list(CHECKS),
        }

    def run(self, *, may_end: bool = False) -> None:
        """A sidecar that ended would make its pod unready. An attached probe may end when it is not wanted."""
        # A pod with the wrong Ray may live for one report only, so that one carries the versions.
        self._shared.wait_for_section("inventory", MIN_INTERVAL)
        delivered, pause = time.monotonic(), MIN_INTERVAL
        while True:
            has_news = self._shared.news.is_set() or pause > MIN_INTERVAL
            self._shared.news.clear()
            try:
                with self.turn:
                    self.deliver(has_news=has_news)
            except NotDelivered as error:
                log.on_change("controller", f"cannot report: {error}")
                silence = time.monotonic() - delivered
                if may_end and silence > GIVE_UP:
                    return
                self._do_without_controller(silence)
                time.sleep(pause * (1 + os.urandom(1)[0] / 1024))  # so that pods do not all return at once
                pause = min(pause * 2, QUIET_INTERVAL if silence > GIVE_UP else INTERVAL)
            else:
                if may_end and self._shared.plan.get("is_unwanted"):
                    return
                delivered, pause = time.monotonic(), MIN_INTERVAL
                time.sleep(MIN_INTERVAL)
                self._shared.news.wait(INTERVAL - MIN_INTERVAL)

    def _do_without_controller(self, silence: float) -> None:
        if silence > GIVE_UP:
            self._shared.set_plan({"paused": True})
            self._listeners.follow(())
        elif silence > PLAN_LIFETIME:
            self._shared.set_plan({**self._shared.plan, "expired": True})

    def deliver(self, *, has_news: bool = True, is_last: bool = False) -> None:
        own = {"has_news": has_news, "worker_ports": self._listeners.ports, "clock_offset": self._channel.clock_offset}
        own["is_starved"] = self._shared.starvation.is_starved()
        sections = self._shared.sections()
        report: Json = {**self._identity, **own, "is_last": is_last, **sections}
        inventory = report.get("inventory")
        digest = self._shared.plan.get("inventory_digest")
        # A controller that did not answer has often restarted, and would only ask for the packages.
        is_abridged = inventory is not None and inventory["digest"] == digest and (self._was_answered or is_last)
        if inventory and is_abridged:
            report["inventory"] = {**inventory, "packages": None}
        self._was_answered = False
        sent = self._changes.abridged(report)
        plan = self._channel.exchange(sent)
        self._changes.take_receipt(plan)
        self._was_answered, self.answered_at = True, time.monotonic()
        if is_last:
            log.on_change("controller", "sent the last report")
            return
        if "is_heartbeat" in sent:  # its reply has no plan
            if plan["is_enough"]:
                self._shared.mark_sent(sections)
            else:
                self._shared.news.set()
            return
        self._shared.mark_sent(sections)
        log.on_change("controller", "reporting; the checks are paused" if plan.get("paused") else "reporting")
        self._shared.set_plan(plan)
        self._listeners.follow(tuple(map(tuple, plan.get("borrow", ()))))
        is_forgotten = is_abridged and plan.get("inventory_digest") != digest  # the controller has restarted
        if is_forgotten or self._listeners.ports != report["worker_ports"]:
            self._shared.news.set()
