"""The probe's reporter against the controller's handler, store and evaluator, with no network between them."""

import asyncio
import dataclasses
import itertools
import json
import random
import time
from types import SimpleNamespace

import pytest

from harness.builders import Cluster, as_sent, disk
from rayvitals.checks.registry import SECTIONS
from rayvitals.controller import pacing, reports
from rayvitals.controller.evaluator import Evaluator
from rayvitals.controller.store import Store
from rayvitals.kube import resources
from rayvitals.protocol.report import Report
from rayvitals.serving.keepalive import HttpError
from rayvitals_probe.channel import NotDelivered
from rayvitals_probe.observers import Observation, SharedState
from rayvitals_probe.reporter import Reporter
from support import specs

WHOLE, HEARTBEAT = "whole", "heartbeat"
KEYS = {section.key for section in SECTIONS}


class Probe:
    """A real reporter, whose observations the test makes up."""

    clock_offset, ports = 0.0, (10002, 19999)

    def __init__(self, world, name):
        self._world, self._name, self.shared = world, name, SharedState({})
        healthy = world.cluster.reports[name].report
        self.facts = {key: facts for key, facts in as_sent(healthy).items() if key in KEYS}
        self.facts["health"] = [{"name": "dashboard_agent", "port": 52365, "outcome": "ok"}]
        for key, facts in self.facts.items():
            self.observe(key, facts)
        self._reporter = Reporter(self.shared, self, healthy.listener_port, self)

    def follow(self, _ports):
        pass

    def observe(self, key, facts, summary=""):
        self.facts[key] = facts
        self.shared.publish(key, Observation(facts, summary))

    def measure(self, used=10, summary=""):
        free = {"view": "live", "disks": [dataclasses.asdict(disk(used=used))]}
        free["disks"][0]["available"] -= next(self._world.bytes_written)
        self.observe("scratch", free, summary)

    def report(self):
        """Returns what kind of message it was, or the sections that it held."""
        has_news = self.shared.news.is_set()
        self.shared.news.clear()
        self._reporter.deliver(has_news=has_news)
        return HEARTBEAT if "is_heartbeat" in self.sent else self.sent.keys() & KEYS if "since" in self.sent else WHOLE

    def exchange(self, report):
        self.sent = report
        return self._world.post(self._name, report)


class World:
    def __init__(self):
        self.cluster, self.now, self.bytes_written = Cluster(workers=2), 1_000_000.0, itertools.count(1)
        self.restart()

    def start(self):
        self.probes = {name: Probe(self, name) for name in self.cluster.pods}
        for _ in range(3):
            self.round()
        return self

    def restart(self):
        self.store = Store()
        self.store.put(resources.RAY_CLUSTERS, specs.ray_cluster(), self.now)
        for name, pod in self.cluster.pods.items():
            self.store.pods.put("cluster", name, pod)
        self.store.services = lambda _: self.cluster.fields["services"]
        options = SimpleNamespace(opt_in=False, attach=False, paused=False, default_annotations={})
        self.evaluator = Evaluator(self.store, self, options, SimpleNamespace(authority_id="ca"))
        self._server = reports.ReportServer(self.store, self, self.evaluator, None, attaches=False)

    def submit(self, _cluster, verdicts, _now):
        self.reasons = {verdict.condition: verdict.worst.reason.name for verdict in verdicts}

    async def pod_uid(self, token, _sender):
        return token

    def post(self, name, message):
        async def read():
            return json.dumps(message).encode()

        request = SimpleNamespace(method="POST", path="/v1/reports", authorization=name, remote="", read=read)
        try:
            reply = json.loads(asyncio.run(self._server.handle(request)).body)
        except HttpError as refusal:
            raise NotDelivered(refusal.response.status) from None
        del reply["time"]
        return reply

    def judge(self):
        self.evaluator._pacer.note_change("cluster", time.monotonic())
        self.evaluator._reconcile("cluster")

    def round(self, seconds=10):
        """The cluster is judged, and then each probe measures and reports. Returns what w1 sent."""
        self.judge()
        self.now += seconds
        for probe in self.probes.values():
            probe.measure()
        return {name: probe.report() for name, probe in self.probes.items()}["w1"]

    def until_heartbeats(self):
        """Stops after a report, which two heartbeats would follow."""
        assert HEARTBEAT in [self.round() for _ in range(3)]
        while self.round() == HEARTBEAT:
            pass
        return self.probes["w1"]


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(reports, "MIN_INTERVAL", 0)
    made = World()
    monkeypatch.setattr(time, "time", lambda: made.now)
    return made.start()


def test_a_calm_pod_sends_two_heartbeats_and_then_only_what_has_changed(world):
    world.until_heartbeats()
    assert [world.round() for _ in range(6)] == [HEARTBEAT, HEARTBEAT, {"scratch"}] * 2
    assert world.round() == HEARTBEAT
    assert len(json.dumps(world.probes["w1"].sent)) < 50
    assert (world.store.reports["w1"].at, world.reasons["ScratchAvailable"]) == (world.now, "EnoughHeadroom")


def test_a_large_fleet_is_measured_half_as_often(world, monkeypatch):
    world.until_heartbeats()
    monkeypatch.setattr(pacing, "LARGE_FLEET", 2)
    assert [world.round() for _ in range(6)] == [*[HEARTBEAT] * 5, {"scratch"}]


def test_news_is_never_put_off(world):
    probe = world.until_heartbeats()
    probe.measure(used=96, summary="96% used")
    assert probe.report() == {"scratch"}
    world.judge()
    assert world.reasons["ScratchAvailable"] == "ScratchFull"


@pytest.mark.parametrize(("minimum", "is_near"), [("84.5%", True), ("83.5%", False)])
def test_nor_is_free_space_that_could_cross_the_minimum_within_one_percent(world, minimum, is_near):
    world.store.clusters["cluster"].annotations["rayvitals.io/scratch-min-free"] = minimum
    world.round()  # whose reply tells the probe
    sent = [world.round() for _ in range(6)]
    assert (HEARTBEAT not in sent, world.reasons["ScratchAvailable"]) == (is_near, "EnoughHeadroom")


def test_nor_is_a_section_that_is_no_measurement(world):
    probe = world.until_heartbeats()
    probe.observe("wiring", probe.facts["wiring"] | {"raylet_ports": [36001, 36002]})
    assert world.round() == {"scratch", "wiring"}


def test_nor_the_duration_of_a_failure_that_is_yet_to_be_confirmed(world):
    probe = world.until_heartbeats()
    for lasted in range(4):
        probe.observe("health", [probe.facts["health"][0] | {"outcome": "no-reply", "lasted": lasted}], "no reply")
        assert "health" in world.round()


def another_pod_fills_up(world):
    world.probes["w2"].measure(used=96, summary="96% used")
    world.probes["w2"].report()


def another_pod_s_ports_change(world):
    other = world.probes["w2"]
    other.observe("wiring", other.facts["wiring"] | {"raylet_ports": [36001, 36002]}, "other ports")
    other.report()


def another_pod_is_deleted(world):
    world.store.remove("w2")


def its_job_ends(world):
    cluster = world.store.clusters["cluster"]
    world.store.ended_attempts["job"] = SimpleNamespace(reference=cluster.reference, clusters={cluster.name: "own"})


def it_has_been_frozen(world):
    world.now += 31


@pytest.mark.parametrize(
    "event",
    [another_pod_fills_up, another_pod_s_ports_change, another_pod_is_deleted, its_job_ends, it_has_been_frozen],
)
def test_a_heartbeat_does_not_count_and_a_report_follows_at_once_when(world, event):
    probe = world.until_heartbeats()
    heard = world.store.reports["w1"].at
    world.now += 1
    event(world)
    world.judge()
    world.now += 1
    probe.measure()
    assert (probe.report(), world.store.reports["w1"].at, probe.shared.news.is_set()) == (HEARTBEAT, heard, True)
    assert (probe.report(), world.store.reports["w1"].at) == ({"scratch"}, world.now)
    assert {target["peer"] for target in probe.shared.plan["targets"]} == world.store.pods.owners.keys() - {"w1"}


def test_other_pods_measurements_and_silence_cost_a_pod_no_report(world):
    probe = world.until_heartbeats()
    world.probes["w2"].measure(used=11, summary="11% used")
    other = world.probes.pop("w2")
    other.report()
    assert [world.round() for _ in range(6)] == [HEARTBEAT, HEARTBEAT, {"scratch"}] * 2
    for _ in range(3):
        world.round()
    world.until_heartbeats()
    assert (world.round(), probe.shared.news.is_set(), world.reasons["ScratchAvailable"]) == (
        HEARTBEAT,
        False,
        "NoReport",
    )
    # But when it is back, the others are to dial it.
    other.measure(summary="10% used")
    other.report()
    assert (world.round(), probe.shared.news.is_set()) == (HEARTBEAT, True)


@pytest.mark.parametrize("is_calm", [True, False])
def test_a_restarted_controller_is_told_everything_again(world, is_calm):
    probe = world.until_heartbeats()
    held = world.store.reports["w1"].report
    world.restart()
    world.judge()
    if is_calm:
        assert probe.report() == HEARTBEAT
    else:
        probe.shared.news.set()
        with pytest.raises(NotDelivered, match="409"):
            probe.report()
    assert "w1" not in world.store.reports
    assert probe.report() == WHOLE
    if is_calm:  # it has had no cause to think that its packages are unknown
        assert probe.report() == {"inventory"}
    assert world.store.reports["w1"].report.sections == held.sections


def test_after_a_restart_the_wait_for_silent_probes_begins_when_the_others_have_come(world, monkeypatch):
    monkeypatch.setattr(pacing, "CONNECTIONS_PER_SECOND", 3 / 40)
    world.restart()
    start = world.now

    def waits_from(seconds, *arriving):
        world.now = start + seconds
        for name in arriving:
            world.store.receive(name, world.cluster.reports[name].report, world.now)
        world.evaluator._note_arrivals(world.now)
        return world.evaluator._listening_since - start

    assert [waits_from(0), waits_from(10, "head"), waits_from(20), waits_from(30, "w1"), waits_from(50, "w2")] == [
        0,
        10,
        10,
        30,
        30,
    ]


def test_an_older_controller_gives_no_receipt_and_gets_whole_reports(world, monkeypatch):
    probe = world.until_heartbeats()
    probe.shared.news.set()
    monkeypatch.setattr(world, "post", lambda *_: {})
    assert [probe.report() for _ in range(3)][1:] == [WHOLE, WHOLE]


def test_it_refuses_what_is_not_whole_rather_than_misread_it(world):
    probe = world.until_heartbeats()
    for _ in range(3):
        world.round()
        with pytest.raises(ValueError, match="protocol"):
            Report.read(probe.sent, SECTIONS)


@pytest.mark.parametrize("seed", range(3))
def test_changes_add_up_to_the_whole_report(world, seed):
    chance, probe = random.Random(seed), world.probes["w1"]
    healthy = {key: facts for key, facts in probe.facts.items() if key != "inventory"}
    for _ in range(50):
        for key in chance.sample(sorted(healthy), 3):
            probe.observe(key, chance.choice([healthy[key], None, "malformed"]))
        if chance.random() < 0.2:  # its observer has hung
            gone = chance.choice(sorted(healthy))
            probe.shared._sections.pop(gone, None)
            probe.facts[gone] = None
        probe.shared.news.set()
        world.now += 1
        assert probe.report() != WHOLE
        held = world.store.reports["w1"].report
        whole = Report.read({"protocol": 1, "machine": "", "listener_port": 1} | probe.facts, SECTIONS)
        assert (held.sections, held.malformed) == (whole.sections, whole.malformed)


def test_pods_that_send_the_same_hold_one_copy(world):
    one, other = (world.store.reports[name].report.sections for name in ("w1", "w2"))
    assert {section.key for section in one if one[section] is other[section]} >= {"inventory", "code", "workloads"}
