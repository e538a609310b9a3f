"""Starts the probe: one thread for each check, so that a slow one delays no other."""

from __future__ import annotations

import os
import resource
import threading
from typing import Callable

from rayvitals_probe import endpoints, log, lookups, packages, settings, sockets
from rayvitals_probe.board import Board, Observation
from rayvitals_probe.borrowing import BorrowedPorts
from rayvitals_probe.channel import Channel
from rayvitals_probe.edges import EdgeCheck
from rayvitals_probe.listener import Listener
from rayvitals_probe.reporter import Reporter
from rayvitals_probe.scratch import ScratchCheck
from rayvitals_probe.settings import Plan, Settings
from rayvitals_probe.views import RayFinder, View
from rayvitals_probe.wiring import WiringCheck

ROUND_INTERVAL = 5.0
THREAD_STACK = 256 * 1024  # stacks count towards the cap, and the default is 8 MiB

Check = Callable[[Plan], Observation]


def cap_memory(cap: int) -> None:
    """On cgroup v2 the kernel's OOM kill takes the supervisor too, and that makes the pod unready."""
    threading.stack_size(THREAD_STACK)
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (cap if hard == resource.RLIM_INFINITY else min(cap, hard), hard))


def inside_ray(finder: RayFinder, observe: Callable[[View, Plan], Observation]) -> Check:
    def check(plan: Plan) -> Observation:
        view = finder.view()
        observation = observe(view, plan)
        return observation if view.is_intact() else Observation(None, "the Ray container ended during the round")

    return check


def repeat(board: Board, section: str, check: Check, interval: float = ROUND_INTERVAL) -> None:
    while True:
        plan = board.plan
        try:
            observation = Observation(None, "paused") if plan.paused else check(plan)
        except Exception as error:
            observation = Observation(None, f"not observed: {log.describe(error)}")
        board.publish(section, observation)
        board.wait_for_other_plan(plan, interval)


def start_thread(work: Callable[..., None], *arguments: object) -> None:
    def run() -> None:
        try:
            work(*arguments)
        except BaseException as error:
            log.on_change("probe", f"restarting: {log.describe(error)}")
        finally:
            os._exit(1)  # the supervisor starts a whole probe again

    threading.Thread(target=run, daemon=True).start()


def main() -> None:
    config = Settings.parse(os.environ[settings.VARIABLE])
    cap_memory(config.memory_cap)
    board = Board(Plan(names=(config.head_name,) if config.head_name else ()))
    finder = RayFinder(config.ray_container, live=config.live)
    checks: dict[str, Check] = {
        "lookups": lookups.LookupCheck(),
        "hostname": lookups.observe_hostname,
        "wiring": inside_ray(finder, WiringCheck()),
        "edges": EdgeCheck(config.reserved_ports),
        "inventory": inside_ray(finder, lambda view, _: packages.observe(view)),
        "scratch": inside_ray(finder, ScratchCheck()),
    }
    listener = Listener(sockets.listening(sockets.ANY_PORT, config.reserved_ports))
    start_thread(listener.serve)
    for section, check in checks.items():
        start_thread(repeat, board, section, check)
    start_thread(
        repeat, board, "endpoints", lambda plan: endpoints.observe(plan, config.reserved_ports), endpoints.INTERVAL
    )
    Reporter(board, Channel(config), listener.port, BorrowedPorts(config.reserved_ports)).run_forever()
