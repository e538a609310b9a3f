"""Builds the judges' input: a healthy cluster, which each test then breaks in one way."""

import dataclasses

from rayvitals.judges.verdicts import judge_cluster
from rayvitals.model.conditions import Condition
from rayvitals.model.mesh import Planner
from rayvitals.model.policy import Policy
from rayvitals.model.report import Disk, Edge, Inventory, Lookup, Report, Scratch
from rayvitals.model.state import ClusterState, Departed, HeadService, Member, RaySettings, Received, Sidecar

NOW = 1_000_000.0
HEAD_NAME = "demo-head-svc.default.svc.cluster.local"
HEAD_ADDRESS = "10.0.0.1"
PACKAGES = {"ray": "2.61.0", "numpy": "2.1.0", "torch": "2.5.0"}
GIB = 2**30


def disk(role="temp", path="/tmp/ray", used=10, capacity=100 * GIB):
    return Disk(role=role, path=path, capacity=capacity, available=capacity * (100 - used) // 100)


class Cluster:
    """Pods are named head, w1, w2 and so on, each on a node of its own, and an hour old."""

    def __init__(self, workers=3):
        self.pods, self.reports, self.departed = {}, {}, []
        self.fields = {"services": (HeadService(name="demo-head-svc", namespace="default"),), "ca": "ca"}
        self.add("head", group="headgroup", is_head=True)
        for number in range(1, workers + 1):
            self.add(f"w{number}")
        self.dial()

    def add(self, name, **fields):
        number = len(self.pods) + 1
        member = Member(
            id=name,
            name=name,
            group="workers",
            node=f"node{number}",
            addresses=(f"10.0.{number // 256}.{number % 256}",),
            created_at=NOW - 3600,
            started_at=NOW - 3600,
            ready=True,
            ray_running=True,
            image="ray:2.61.0",
            image_id="docker.io/ray@sha256:" + "a" * 64,
            ray=RaySettings(head_name=None if name == "head" else HEAD_NAME),
            sidecar=Sidecar(ca="ca"),
        )
        self.pods[name] = dataclasses.replace(member, **fields)
        report = Report(
            protocol=1,
            machine="x86_64",
            listener_port=40000 + number,
            lookups=[Lookup(name=HEAD_NAME, outcome="ok", addresses=[HEAD_ADDRESS])],
            inventory=Inventory(view="live", python="3.11.9", digest="digest", packages=PACKAGES),
            scratch=Scratch(view="live", disks=[disk(), disk("shm", "/dev/shm")]),
        )
        self.reports[name] = Received(report, NOW)
        return self

    def dial(self):
        """Every probe follows its plan, and reaches everything."""
        planner = Planner(self.state())
        for name, (report, _) in self.reports.items():
            targets = planner.plan(self.pods[name], report).targets
            self.report(name, edges=tuple(Edge(**dict(target), outcome="ok", lasted=600) for target in targets))
        return self

    def pod(self, name, **fields):
        self.pods[name] = dataclasses.replace(self.pods[name], **fields)
        return self

    def age(self, name, seconds, **fields):
        return self.pod(name, started_at=NOW - seconds, created_at=NOW - seconds, **fields)

    def report(self, name, **fields):
        report, at = self.reports[name]
        self.reports[name] = Received(report.model_copy(update=fields), at)
        return self

    def reported(self, name, seconds_ago):
        self.reports[name] = self.reports[name]._replace(at=NOW - seconds_ago)
        return self

    def silent(self, *names):
        for name in names:
            del self.reports[name]
        return self

    def inventory(self, name, **fields):
        return self.report(name, inventory=self.reports[name].report.inventory.model_copy(update=fields))

    def packages(self, name, changes):
        """None uninstalls."""
        merged = PACKAGES | changes
        return self.inventory(name, packages={package: version for package, version in merged.items() if version})

    def disks(self, name, *disks, view="live"):
        return self.report(name, scratch=Scratch(view=view, disks=disks))

    def lookup(self, name, outcome, addresses=(), lasted=10):
        lookup = Lookup(name=HEAD_NAME, outcome=outcome, addresses=addresses, lasted=lasted)
        return self.report(name, lookups=(lookup,))

    def fail(self, source, peer, outcome="timeout", lasted=6, gcs=False):
        port = 6379 if gcs else self.reports[peer].report.listener_port
        where = {"peer": peer, "address": self.pods[peer].addresses[0], "port": port}
        edge = Edge(**where, protocol="grpc" if gcs else "echo", outcome=outcome, lasted=lasted)
        others = [each for each in self.reports[source].report.edges if (each.peer, each.port) != (peer, port)]
        return self.report(source, edges=(*others, edge))

    def died(self, name):
        self.departed.append(Departed(self.pods.pop(name), self.reports.pop(name).report, NOW))
        return self

    def annotated(self, annotations):
        return self.set(policy=Policy.from_annotations({f"rayvitals.io/{k}": v for k, v in annotations.items()}))

    def was(self, status):
        return self.set(previous=dict.fromkeys(Condition, status))

    def set(self, **fields):
        self.fields |= fields
        return self

    def state(self):
        fields = {"now": NOW, "reports": dict(self.reports), "departed": tuple(self.departed), **self.fields}
        return ClusterState(pods=tuple(self.pods.values()), **fields)

    def verdicts(self):
        return {verdict.condition: verdict for verdict in judge_cluster(self.state())}

    def outcome(self, condition):
        verdict = self.verdicts()[condition]
        return verdict.status, verdict.worst.reason.name, *verdict.worst.culprits

    def message(self, condition):
        return self.verdicts()[condition].message
