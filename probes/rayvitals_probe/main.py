"""Starts the probe: one thread for each check, so that a slow one delays no other."""

from __future__ import annotations

import os
import resource
import threading
from collections.abc import Container, Iterable
from typing import Callable, NamedTuple

from rayvitals_probe import log, settings, sockets
from rayvitals_probe.channel import Channel
from rayvitals_probe.checks import packages
from rayvitals_probe.checks.code import CodeCheck
from rayvitals_probe.checks.data import DataCheck
from rayvitals_probe.checks.network import endpoints, lookups
from rayvitals_probe.checks.network.edges import EdgeCheck
from rayvitals_probe.checks.network.pod_setup import SetupCheck
from rayvitals_probe.checks.processes import LimitsCheck
from rayvitals_probe.checks.scratch import ScratchCheck
from rayvitals_probe.container.views import RayFinder, View
from rayvitals_probe.listener import Listener, WorkerPortListeners
from rayvitals_probe.observers import Observation, SharedState
from rayvitals_probe.reporter import Reporter
from rayvitals_probe.settings import Plan, Settings

ROUND_INTERVAL = 5.0
THREAD_STACK = 256 * 1024  # stacks count towards the cap, and the default is 8 MiB

Observe = Callable[[Plan], Observation]


class Check(NamedTuple):
    section: str
    observe: Observe
    inputs: tuple[str, ...] = ()  # the plan's fields whose change starts a round at once
    interval: float = ROUND_INTERVAL


def cap_memory(cap: int) -> None:
    """On cgroup v2 the kernel's OOM kill takes the supervisor too, and that makes the pod unready."""
    threading.stack_size(THREAD_STACK)
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (cap if hard == resource.RLIM_INFINITY else min(cap, hard), hard))


def inside_ray(find: Callable[[], View], observe: Callable[[View, Plan], Observation]) -> Observe:
    def check(plan: Plan) -> Observation:
        view = find()
        observation = observe(view, plan)
        return observation if view.is_intact() else Observation(None, "the Ray container ended during the round")

    return check


def checks(find: Callable[[], View], reserved: Container[int]) -> list[Check]:
    return [
        Check("inventory", inside_ray(find, lambda view, _: packages.observe(view))),
        Check("scratch", inside_ray(find, ScratchCheck()), ("temp_dir", "scratch_paths", "counted", "min_free")),
        Check("code", inside_ray(find, CodeCheck()), ("code_paths", "code_questions")),
        Check("data", inside_ray(find, DataCheck()), ("data",)),
        Check("limits", inside_ray(find, LimitsCheck())),
        Check("wiring", inside_ray(find, SetupCheck())),
        Check("lookups", lookups.LookupCheck(), ("names",)),
        Check("hostname", lookups.observe_hostname, ("check_hostname",)),
        Check("edges", EdgeCheck(reserved), ("targets", "expired")),
        Check("endpoints", lambda plan: endpoints.observe(plan, reserved), ("endpoints",), endpoints.INTERVAL),
    ]


def repeat(shared: SharedState, check: Check) -> None:
    while True:
        plan = shared.plan
        try:
            observation = Observation(None, "paused") if plan.paused else check.observe(plan)
        except Exception as error:
            observation = Observation(None, f"not observed: {log.describe(error)}")
        shared.publish(check.section, observation)
        shared.wait_for_other_plan(plan, check.inputs, check.interval)


def start_over(failure: threading.ExceptHookArgs) -> None:
    """Without one of its threads the probe would mislead, so the supervisor starts a whole one again."""
    try:
        log.on_change("probe", f"restarting: {failure.exc_value!r}")
    finally:
        os._exit(1)


def start(shared: SharedState, to_run: Iterable[Check], reserved: Container[int]) -> int:
    """Returns the port that other probes are to dial."""
    threading.excepthook = start_over
    listener = Listener(sockets.listening(sockets.ANY_PORT, reserved))
    threading.Thread(target=listener.serve, daemon=True).start()
    for check in to_run:
        threading.Thread(target=repeat, args=(shared, check), daemon=True).start()
    return listener.port


def main() -> None:
    config = Settings.parse(os.environ[settings.VARIABLE])
    cap_memory(config.memory_cap)
    shared, reserved = SharedState(Plan(names=(config.head_name,) if config.head_name else ())), config.reserved_ports
    port = start(shared, checks(RayFinder(config.ray_container, live=config.live).view, reserved), reserved)
    Reporter(shared, Channel(config), port, WorkerPortListeners(reserved)).run_forever()
