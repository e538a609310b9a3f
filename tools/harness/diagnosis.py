"""Reads what rayvitals says of one RayCluster, as its user would."""

import contextlib
import json
from urllib.parse import quote

from prometheus_client.parser import text_string_to_metric_families

from sandbox import wait_for

PREFIX = "rayvitals.io/"
CHECKED = {
    "Healthy",
    "ProbesReporting",
    "DNSResolvable",
    "PeersReachable",
    "ImagesConsistent",
    "PackagesConsistent",
    "CodeConsistent",
    "ScratchAvailable",
    "DataAccessible",
    "ProcessesHealthy",
    "SpecValid",
}


class Diagnosis:
    def __init__(self, kube, namespace, name):
        self.kube = kube
        self.namespace = namespace
        self.name = name

    def kubectl(self, *args, **options):
        return self.kube.kubectl(f"--namespace={self.namespace}", *args, **options)

    def resource(self):
        return json.loads(self.kube.read(f"/apis/ray.io/v1/namespaces/{self.namespace}/rayclusters/{self.name}"))

    def _list(self, kind, selector=""):
        path = f"/api/v1/namespaces/{self.namespace}/{kind}?labelSelector={quote(selector)}"
        return json.loads(self.kube.read(path))["items"]

    def all_conditions(self):
        return {each["type"]: each for each in self.resource().get("status", {}).get("conditions", [])}

    def conditions(self):
        ours = [each for each in self.all_conditions().values() if each["type"].startswith(PREFIX)]
        return {each["type"].removeprefix(PREFIX): each for each in ours}

    def wait_for(self, condition, status, reason=None, timeout=90):
        def check():
            conditions = self.conditions()
            found = conditions.get(condition, {})
            seen = {name: (each["status"], each["reason"], each["message"]) for name, each in conditions.items()}
            assert found.get("status") == status, seen
            assert reason in (None, found["reason"]), seen
            return found

        return wait_for(f"{condition}={status} {reason or ''}", check, timeout, interval=0.5)

    def wait_until_healthy(self, timeout=90):
        return self.wait_for("Healthy", "True", "AllChecksPassed", timeout)

    def annotate(self, name, value):
        """None removes it."""
        change = f"{PREFIX}{name}-" if value is None else f"{PREFIX}{name}={value}"
        self.kubectl("annotate", "--overwrite", f"raycluster/{self.name}", change)

    @contextlib.contextmanager
    def annotated(self, name, value):
        self.annotate(name, value)
        try:
            yield
        finally:
            self.annotate(name, None)

    def patch_spec(self, path, value):
        operations = [{"op": "add", "path": f"/spec/{path}", "value": value}]
        self.kubectl("patch", f"raycluster/{self.name}", "--type=json", f"--patch={json.dumps(operations)}")

    def pods(self, node_type="head,worker"):
        selector = f"ray.io/cluster={self.name},ray.io/node-type in ({node_type})"
        return [pod for pod in self._list("pods", selector) if "deletionTimestamp" not in pod["metadata"]]

    def events(self):
        ours = [event for event in self._list("events") if event["source"].get("component") == "rayvitals"]
        return [event for event in ours if event["involvedObject"]["name"] == self.name]

    def status_writes(self):
        """From the API server's audit log, so that a write that changed nothing counts too."""
        return [
            event
            for event in self.kube.audit_events()
            if event["user"]["username"].endswith(":rayvitals-controller")
            and (event["objectRef"].get("namespace"), event["objectRef"].get("name")) == (self.namespace, self.name)
        ]

    def samples(self, exposition, metric):
        """This cluster's series of one metric, as (other labels, value)."""
        own = {"namespace": self.namespace, "ray_io_cluster": self.name}
        return [
            ({name: value for name, value in sample.labels.items() if name not in own}, sample.value)
            for family in text_string_to_metric_families(exposition)
            for sample in family.samples
            if sample.name == metric and own.items() <= sample.labels.items()
        ]

    def wait_for_evaluations(self, read_metrics, seconds):
        """Returns once the controller has gone on judging this cluster for that long."""

        def last_evaluation():
            ((_, at),) = self.samples(read_metrics(), "rayvitals_last_evaluation_timestamp_seconds")
            return at

        start = last_evaluation()
        wait_for("further evaluations", lambda: last_evaluation() >= start + seconds, seconds + 60, interval=1)


def name_of(pod):
    return pod["metadata"]["name"]
