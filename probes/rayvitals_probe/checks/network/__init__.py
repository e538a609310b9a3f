"""Names, connections and the pod's own network set-up."""

from __future__ import annotations

from rayvitals_probe.checks.network import edges, endpoints, lookups, pod_setup
from rayvitals_probe.observers import Observer, Pod


def observers(pod: Pod) -> list[Observer]:
    reserved = pod.reserved_ports
    return [
        Observer("wiring", pod.in_ray(pod_setup.SetupObserver())),
        Observer("lookups", lookups.LookupObserver(), lookups.LookupPlan, is_timed=True),
        Observer("hostname", lookups.observe_hostname, lookups.HostnamePlan, is_timed=True),
        Observer("edges", edges.EdgeObserver(reserved), edges.EdgePlan, max_interval=edges.HALF_ROUND, is_timed=True),
        Observer(
            "endpoints",
            lambda plan: endpoints.observe(plan, reserved),
            endpoints.EndpointPlan,
            endpoints.INTERVAL,
            is_timed=True,
        ),
    ]
