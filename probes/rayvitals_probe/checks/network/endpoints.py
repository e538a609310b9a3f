"""Resolves and dials the endpoints that the policy declares."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from rayvitals_probe.checks.network import lookups
from rayvitals_probe.checks.network.connections import Target, dial_all
from rayvitals_probe.observers import Observation
from rayvitals_probe.sockets import FORBIDDEN

# Slower than other checks, because these are other people's servers and every pod connects to them.
INTERVAL = 20.0
MAX_ADDRESSES = 4


class EndpointPlan(NamedTuple):
    endpoints: tuple[tuple[str, int], ...] = ()
    expired: bool = False


def _resolve(host: str) -> tuple[str, list[str]]:
    outcome, addresses = lookups.resolve_with_retry(host)
    if any(address.startswith(FORBIDDEN) for address in addresses):
        return "link-local", []
    return outcome, addresses[:MAX_ADDRESSES]


def observe(plan: EndpointPlan, reserved: Container[int]) -> Observation:
    wanted = () if plan.expired else plan.endpoints
    answers = {host: _resolve(host) for host in {host for host, _ in wanted}}
    targets = {
        (host, port): [Target(host, "endpoint", address, port, "tcp") for address in answers[host][1]]
        for host, port in wanted
    }
    outcomes = dial_all((target for each in targets.values() for target in each), reserved)
    facts = []
    for (host, port), each in targets.items():
        # A client goes on to the next address, so one that accepts is enough.
        dialled = sorted((outcomes[target] for target in each if target in outcomes), key=lambda seen: seen != "ok")
        if dialled or not each:
            facts.append({"host": host, "port": port, "outcome": dialled[0] if dialled else answers[host][0]})
    summary = "; ".join("{host} port {port}: {outcome}".format(**fact) for fact in facts)
    return Observation(facts, summary or "none declared")
