"""Builds the judges' input: a healthy cluster, which each test then breaks in one way."""

import dataclasses

from rayvitals.checks.accelerators.sections import Accelerators, Gpus
from rayvitals.checks.code.sections import Code
from rayvitals.checks.common.records import Records
from rayvitals.checks.common.state import ClusterState, DeadPod, Received
from rayvitals.checks.common.workloads import Failure
from rayvitals.checks.network.planner import gcs_targets, offered_by
from rayvitals.checks.network.sections import Edge, Hostname, Lookup, NetworkSetup
from rayvitals.checks.packages.sections import Inventory
from rayvitals.checks.planner import Planner
from rayvitals.checks.processes.sections import Gauge, Limits
from rayvitals.checks.registry import CONDITIONS, SECTIONS
from rayvitals.checks.resources.sections import Monitor, Resources
from rayvitals.checks.scratch.sections import Disk, Scratch
from rayvitals.checks.verdicts import judge_cluster
from rayvitals.model.policy import Policy
from rayvitals.objects.clusters import HeadService
from rayvitals.objects.pods import Health, Member, Sidecar
from rayvitals.objects.raypod import RaySettings
from rayvitals.protocol.report import Report

NOW = 1_000_000.0
HEAD_NAME = "demo-head-svc.default.svc.cluster.local"
HEAD_ADDRESS = "10.0.0.1"
PACKAGES = {"ray": "2.61.0", "numpy": "2.1.0", "torch": "2.5.0"}
LOGS = "/tmp/ray/session_1/logs"
LATER_CHECKS = ("runtime_env", "resources", "accelerators")
GIB = 2**30
LIMITS = Limits(view="live", gauges=(Gauge(of="raylet", used=120, limit=65536),), devices=())


def disk(role="temp", path="/tmp/ray", used=10, capacity=100 * GIB, **fields):
    return Disk(role=role, path=path, capacity=capacity, available=capacity * (100 - used) // 100, **fields)


SECTION = {section.key: section for section in SECTIONS}


def changed(report, **fields):
    """Sections are given by their keys, like any other field."""
    sections = {SECTION[key]: fields.pop(key) for key in SECTION.keys() & fields}
    return report.model_copy(update=fields).with_sections(sections)


def as_sent(report):
    sections = {key.key: key.adapter.dump_python(facts, mode="json") for key, facts in report.sections.items()}
    return report.model_dump(mode="json", exclude={"sections", "malformed"}) | sections


def edge_to(target, **fields):
    return Edge(target.peer, target.kind, target.address, target.port, target.protocol, **fields)


class Cluster:
    """Pods are named head, w1, w2 and so on, an hour old, and by default each on a node of its own."""

    def __init__(self, workers=3, nodes=None):
        self.pods, self.reports, self.dead_pods = {}, {}, []
        self.fields = {
            "services": (HeadService(name="demo-head-svc", namespace="default"),),
            "ca": "ca",
            "namespace": "default",
        }
        self._nodes = nodes or workers + 2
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
            node=f"node{(number - 1) % self._nodes + 1}",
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
        report = changed(
            Report.read({"protocol": 1, "machine": "x86_64", "listener_port": 40000 + number}, ()),
            checks=LATER_CHECKS,
            worker_ports=(10002, 19999),
            clock_offset=0.0,
            hostname=Hostname(outcome="ok", addresses=self.pods[name].addresses),
            wiring=NetworkSetup(raylet_ports=(35001, 35002), advertised=member.addresses[0], interfaces=("lo", "eth0")),
            lookups=(Lookup(name=HEAD_NAME, outcome="ok", addresses=(HEAD_ADDRESS,)),),
            inventory=Inventory(view="live", python="3.11.9", digest="digest", packages=PACKAGES),
            code=Code(view="live"),
            limits=LIMITS,
            accelerators=Accelerators(view="live"),
            workloads=Records[Failure](view="live", folder=LOGS),
            resources=Resources(view="live", folder=LOGS, monitor=Monitor(round_ago=1) if name == "head" else None),
            scratch=Scratch(view="live", disks=(disk(), disk("shm", "/dev/shm"))),
        )
        self.reports[name] = Received(report, NOW)
        return self

    def with_gpu(self, name):
        gpus = Gpus(count=1, offered=1, driver="535.104.05")
        return self.pod(name, health=Health(nvidia_gpus=1)).report(
            name, accelerators=Accelerators(view="live", gpus=gpus)
        )

    def dial(self, outcome=lambda source, peer, target: "ok"):
        """Every probe follows its plan. `outcome` is the network."""
        planner = Planner(self.state())
        for name, (report, _) in self.reports.items():
            source = self.pods[name]
            targets = planner.plan(source, report, NOW)["targets"]
            edges = (edge_to(to, outcome=outcome(source, self.pods[to.peer], to), lasted=600) for to in targets)
            self.report(name, edges=tuple(edges))
        return self

    def block(self, is_blocked, outcome="timeout", rounds=2):
        """A fault between pods, with time for the plans to follow it up."""
        for _ in range(rounds):
            self.dial(lambda source, peer, to: outcome if source is not peer and is_blocked(source, peer, to) else "ok")
        return self

    def wiring(self, name, **fields):
        return self.report(name, wiring=dataclasses.replace(self.facts(name, "wiring"), **fields))

    def pod(self, name, **fields):
        self.pods[name] = dataclasses.replace(self.pods[name], **fields)
        return self

    def age(self, name, seconds, **fields):
        return self.pod(name, started_at=NOW - seconds, created_at=NOW - seconds, **fields)

    def report(self, name, **fields):
        report, at = self.reports[name]
        self.reports[name] = Received(changed(report, **fields), at)
        return self

    def facts(self, name, section):
        return self.reports[name].report[SECTION[section]]

    def reported(self, name, seconds_ago):
        self.reports[name] = self.reports[name]._replace(at=NOW - seconds_ago)
        return self

    def later(self, seconds):
        """Time passes, and every probe has just reported."""
        now = self.fields.get("now", NOW) + seconds
        self.reports = {name: received._replace(at=now) for name, received in self.reports.items()}
        return self.set(now=now)

    def silent(self, *names):
        for name in names:
            del self.reports[name]
        return self

    def inventory(self, name, **fields):
        return self.report(name, inventory=self.facts(name, "inventory").model_copy(update=fields))

    def packages(self, name, changes, **fields):
        """None uninstalls."""
        merged = PACKAGES | changes
        return self.inventory(
            name, packages={package: version for package, version in merged.items() if version}, **fields
        )

    def disks(self, name, *disks, view="live", **fields):
        return self.report(name, scratch=Scratch(view=view, disks=disks, **fields))

    def lookup(self, name, outcome, addresses=(), lasted=10, history=""):
        lookup = Lookup(name=HEAD_NAME, outcome=outcome, addresses=addresses, lasted=lasted, history=history)
        return self.report(name, lookups=(lookup,))

    def fail(self, source, peer, outcome="timeout", lasted=10, gcs=False):
        """Sets the outcome of all the source's edges to the peer's GCS, or to the rest of the peer."""
        targets = gcs_targets(self.state()) if gcs else offered_by(self.pods[peer], self.reports[peer].report)
        edges = [edge_to(target, outcome=outcome, lasted=lasted) for target in targets]
        others = [each for each in self.facts(source, "edges") if (each.peer, each.is_to_gcs) != (peer, gcs)]
        return self.report(source, edges=(*others, *edges))

    def died(self, name):
        self.dead_pods.append(DeadPod(self.pods.pop(name), self.reports.pop(name).report, NOW))
        return self

    def annotated(self, annotations):
        return self.set(policy=Policy.from_annotations({f"rayvitals.io/{k}": v for k, v in annotations.items()}))

    def was(self, status):
        return self.set(previous=dict.fromkeys(CONDITIONS, status))

    def set(self, **fields):
        self.fields |= fields
        return self

    def state(self):
        fields = {"now": NOW, "reports": dict(self.reports), "dead_pods": tuple(self.dead_pods), **self.fields}
        return ClusterState(pods=tuple(self.pods.values()), **fields)

    def verdicts(self):
        return {verdict.condition: verdict for verdict in judge_cluster(self.state())}

    def outcome(self, condition):
        verdict = self.verdicts()[condition]
        return verdict.status, verdict.worst.reason.name, *verdict.worst.culprits

    def message(self, condition):
        return self.verdicts()[condition].message
