"""Probes outlive upgrades and rollbacks, so older and newer ones report to one controller."""

import argparse
import dataclasses
import json

import pydantic
import pytest

from harness.builders import LATER_CHECKS, NOW, Cluster, as_sent, disk
from rayvitals.checks import data, registry, verdicts
from rayvitals.checks.common.state import Received
from rayvitals.checks.processes.sections import Gauge
from rayvitals.cli import report as printing
from rayvitals.cli.status import reading, results, table
from rayvitals.controller import conditions
from rayvitals.model.conditions import Status
from rayvitals.objects import clusters
from rayvitals.objects.pods import Sidecar
from rayvitals.protocol import report as protocol
from rayvitals.protocol.report import Report
from rayvitals_probe.checks import registry as probe_registry
from support import specs


def resent(cluster, name, edit):
    """The pod's report goes over the wire, and `edit` changes it on the way."""
    sent = as_sent(cluster.reports[name].report)
    edit(sent)
    cluster.reports[name] = Received(Report.parse(json.dumps(sent), registry.SECTIONS), NOW)
    return cluster


def not_true(cluster):
    return {each: cluster.outcome(each) for each, verdict in cluster.verdicts().items() if verdict.status != "True"}


def test_both_sides_list_the_same_checks():
    assert {check.name for check in registry.CHECKS if check.sections} == probe_registry.CHECKS.keys()


def test_an_unknown_section_an_unknown_value_and_a_malformed_section_leave_the_rest_judged():
    def edit(sent):
        sent["checks"].append("quantum")
        sent["qubits"] = {"coherent": False}
        sent["limits"]["gauges"].append({"of": "inotify", "used": 9, "limit": 9})
        sent["inventory"]["packages"] = ["ray"]

    cluster = resent(Cluster().disks("w1", disk(used=96)), "w1", edit)
    assert not_true(cluster) == {
        "Healthy": ("False", "ScratchFull", "w1"),
        "ScratchAvailable": ("False", "ScratchFull", "w1"),
        "PackagesConsistent": ("Unknown", "NotObserved", "w1"),
    }
    assert "malformed (inventory.packages: Input should be a valid dictionary)" in cluster.message("PackagesConsistent")


@pytest.mark.parametrize("section", registry.SECTIONS, ids=lambda section: section.key)
def test_a_malformed_section_makes_only_its_own_conditions_unknown(section):
    cluster = Cluster().with_gpu("w1").annotated({"data-paths": "/mnt/train"} if section in data.CHECK.sections else {})
    unknown = not_true(resent(cluster, "w1", lambda sent: sent.update({section.key: 7})))
    assert unknown.keys() == {"Healthy", *(check.condition for check in registry.CHECKS if section in check.sections)}
    assert {status for status, *_ in unknown.values()} == {"Unknown"}


def test_a_check_with_nothing_to_do_does_not_miss_its_section():
    assert not_true(resent(Cluster(), "w1", lambda sent: sent.update(data=7))) == {}


@pytest.mark.parametrize(
    ("condition", "edit"),
    [
        ("DNSResolvable", lambda sent: sent["lookups"][0].update(outcome="new")),
        ("DNSResolvable", lambda sent: sent["hostname"].update(outcome="new")),
        ("PeersReachable", lambda sent: sent["edges"][-1].update(outcome="new")),
        ("ScratchAvailable", lambda sent: sent["scratch"]["disks"][0].update(access="new")),
        ("PackagesConsistent", lambda sent: sent["inventory"].update(view="new")),
    ],
)
def test_an_unknown_outcome_is_neither_a_pass_nor_a_fault(condition, edit):
    assert not_true(resent(Cluster(), "w1", edit)) == dict.fromkeys(
        ("Healthy", condition), ("Unknown", "NotObserved", "w1")
    )


@pytest.mark.parametrize(("outcome", "status"), [("ok", "True"), ("new", "Unknown")])
def test_nor_is_an_unknown_outcome_of_a_declared_endpoint(outcome, status):
    cluster = Cluster(workers=0).annotated({"endpoints": "redis.infra:6379"})
    resent(
        cluster, "head", lambda sent: sent.update(endpoints=[{"host": "redis.infra", "port": 6379, "outcome": outcome}])
    )
    assert cluster.outcome("PeersReachable")[0] == status


def test_a_disk_with_an_unknown_role_is_judged_as_any_disk():
    cluster = Cluster().disks("w1", disk(), disk("declared", "/cache", used=100, filesystem="b"))
    resent(cluster, "w1", lambda sent: sent["scratch"]["disks"][1].update(role="new"))
    assert cluster.outcome("ScratchAvailable") == ("False", "ScratchFull", "w1")


def test_an_unknown_outcome_on_the_head_does_not_shift_the_blame_to_the_workers():
    cluster = Cluster().dial(lambda _source, _peer, to: "refused" if to.is_to_gcs else "ok")
    resent(cluster, "head", lambda sent: sent["edges"][0].update(outcome="new"))
    assert cluster.outcome("PeersReachable") == ("False", "GCSNotListening", "head")


def test_a_report_without_its_own_fields_is_refused():
    with pytest.raises(pydantic.ValidationError, match="listener_port"):
        resent(Cluster(), "w1", lambda sent: sent.pop("listener_port"))


@pytest.fixture
def upgraded(monkeypatch):
    """As if the processes check came after the first release, and needed the live view. Every probe has it."""
    monkeypatch.setattr(protocol, "FIRST_CHECKS", protocol.FIRST_CHECKS - {"processes"})
    checks = [dataclasses.replace(each, needs_live_view=each.name == "processes") for each in registry.CHECKS]
    monkeypatch.setattr(verdicts, "CHECKS", checks)
    cluster = Cluster()
    for name in cluster.pods:
        cluster.report(name, checks=(*LATER_CHECKS, "processes"))
    return cluster


def as_status_reads_it(cluster):
    resource = specs.ray_cluster()
    written = conditions.render(clusters.ray_cluster(resource), list(cluster.verdicts().values()), 0)
    return reading.diagnosis(resource | {"status": {"conditions": written}}, {})


IDLE = "CodeConsistent, DataAccessible (nothing to check)"


def test_probes_that_have_a_new_check_are_judged_by_it(upgraded):
    assert not_true(upgraded) == {}
    assert upgraded.message("Healthy") == f"No check found anything wrong. Not covered: {IDLE}."


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("ProbeTooOld", lambda cluster: cluster.report("w1", checks=LATER_CHECKS, limits=None)),
        ("NotVisible", lambda cluster: cluster.pod("w1", sidecar=Sidecar(ca="ca", live=False))),
    ],
)
def test_a_check_that_is_out_of_reach_is_unknown_and_does_not_count_toward_healthy(upgraded, reason, change):
    change(upgraded)
    assert not_true(upgraded) == {"ProcessesHealthy": ("Unknown", reason, "w1")}
    gaps = f"ProcessesHealthy ({reason}); {IDLE}"
    assert upgraded.message("Healthy") == f"No check found anything wrong. Not covered: {gaps}."

    diagnosis = as_status_reads_it(upgraded)
    assert diagnosis.verdicts[0].message == upgraded.message("Healthy")
    assert results.of_clusters([diagnosis], argparse.Namespace(wait=True, strict=True), is_operator_seen=True).code == 0
    printed = printing.as_text("demo", diagnosis.verdicts, lambda words, _: words, 200)
    assert printed.endswith(f"Healthy: 9 passed, 3 not covered.\nNot covered: {gaps}.")


def test_an_old_probe_hides_nothing_about_the_other_pods(upgraded):
    upgraded.report("w1", checks=LATER_CHECKS, limits=None)
    assert upgraded.report("w2", limits=None).outcome("Healthy") == ("Unknown", "NotObserved", "w2")
    exhausted = dataclasses.replace(upgraded.facts("w3", "limits"), fork_refused_ago=1)
    assert upgraded.report("w3", limits=exhausted).outcome("Healthy") == ("False", "PidsExhausted", "w3")


def test_status_shows_a_warning_that_an_old_probe_s_reason_would_hide(upgraded):
    crowded = dataclasses.replace(upgraded.facts("w3", "limits"), gauges=(Gauge(of="raylet", used=85, limit=100),))
    diagnosis = as_status_reads_it(upgraded.report("w1", checks=LATER_CHECKS, limits=None).report("w3", limits=crowded))
    printed = printing.as_text("demo", diagnosis.verdicts, lambda words, _: words, 200)
    assert "OpenFilesHigh: On w3: the raylet has reached 80% of its 100 open files." in printed
    assert printed.splitlines()[-2] == "Warning: 1 warned, 9 passed, 2 not covered."
    assert [each["reason"] for each in printing.findings_as_json(diagnosis.verdicts)] == ["OpenFilesHigh"]
    assert printing.conditions_as_json(diagnosis.verdicts)["ProcessesHealthy"]["reason"] == "ProbeTooOld"
    assert table.as_text([diagnosis], 0, lambda words, _: words, with_namespace=False).endswith("ProcessesHealthy")


def test_status_passes_while_the_last_old_probe_is_being_replaced(upgraded):
    previous = dict.fromkeys(registry.CONDITIONS, Status.TRUE) | {"ProcessesHealthy": Status.UNKNOWN}
    upgraded.age("w1", 5, ready=False).silent("w1").dial().set(previous=previous)
    assert not_true(upgraded) == {"ProcessesHealthy": ("Unknown", "Starting")}
    assert as_status_reads_it(upgraded).severity == "ok"
