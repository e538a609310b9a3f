"""From a real fault, through a real Prometheus, to a firing alert."""

from harness.loopback_operator import NAMESPACE
from sandbox import wait_for
from support import prometheus

ALERT = "RayVitalsScratchUnavailable"


def test_a_full_disk_fires_an_alert_that_names_the_cluster_and_the_reason(sandbox, ray, tmp_path):
    def pods_of(service, port):
        slices = sandbox.get("endpointslices", namespace=NAMESPACE, selector=f"kubernetes.io/service-name={service}")
        endpoints = [endpoint for each in slices["items"] for endpoint in each["endpoints"]]
        return {endpoint["targetRef"]["name"]: f"{endpoint['addresses'][0]}:{port}" for endpoint in endpoints}

    def its_alerts():
        return [alert for alert in server.firing() if alert["labels"]["namespace"] == ray.namespace]

    monitoring = prometheus.Monitoring({"alerts": {"rules": {ALERT: {"for": "1s"}}}})
    with prometheus.running(tmp_path, monitoring, pods_of, sandbox.enter_network) as server, ray.filled(ray.workers[0]):
        (alert,) = wait_for("an alert", its_alerts, interval=1)

    assert alert["labels"] == {
        "alertname": ALERT,
        "severity": "critical",
        "namespace": ray.namespace,
        "ray_io_cluster": ray.name,
        "condition": "ScratchAvailable",
        "reason": "ScratchFull",
    }
    assert alert["annotations"]["summary"].startswith(f"{ray.namespace}/{ray.name}: ")
    command = alert["annotations"]["description"].partition(": ")[2].split()
    assert "ScratchFull" in sandbox.run(*command).stdout
