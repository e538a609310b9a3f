"""Probes outlive upgrades and rollbacks, so a recording is never edited: a new protocol adds its own.

Each is what the real probe was given and sent back (see support.live_probe). Names, addresses, ports, paths and sizes
were then replaced by those of the builders' cluster.
"""

import json
import typing

import pytest

from harness.builders import NOW, Cluster
from rayvitals.checks.common.state import Received
from rayvitals.protocol.report import Plan, Report
from rayvitals_probe import settings
from rayvitals_probe.reporter import PROTOCOL

PROTOCOLS = range(1, PROTOCOL + 1)


def is_kept(recorded, read):
    """Whether all that was recorded was read, whatever has been added since."""
    if isinstance(recorded, dict):
        return all(key in read and is_kept(value, read[key]) for key, value in recorded.items())
    if isinstance(recorded, list):
        return len(recorded) == len(read) and all(map(is_kept, recorded, read))
    return recorded == read


def cluster_with(text, declared):
    cluster = Cluster(workers=0).annotated(declared)
    cluster.reports["head"] = Received(Report.model_validate_json(text), NOW)
    return cluster


def test_every_protocol_is_accepted_and_has_its_recordings(recordings):
    assert typing.get_args(Report.model_fields["protocol"].annotation) == tuple(PROTOCOLS)
    for protocol in PROTOCOLS:
        assert json.loads((recordings / f"report-{protocol}.json").read_text())["protocol"] == protocol
        assert (recordings / f"plan-{protocol}.json").exists()


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("kind", "model"), [("report", Report), ("plan", Plan)])
def test_no_field_is_dropped_or_changed(recordings, protocol, kind, model):
    text = (recordings / f"{kind}-{protocol}.json").read_text()
    assert is_kept(json.loads(text), model.model_validate_json(text).model_dump(mode="json"))


def test_a_report_of_protocol_1_is_judged_as_it_was(recordings, declared):
    verdicts = cluster_with((recordings / "report-1.json").read_text(), declared).verdicts()
    assert {condition.value: verdict.worst.reason.name for condition, verdict in verdicts.items()} == {
        "Healthy": "AllChecksPassed",
        "ProbesReporting": "Reporting",
        "DNSResolvable": "Resolved",
        "PeersReachable": "Reachable",
        "ImagesConsistent": "SameImages",
        "PackagesConsistent": "SamePackages",
        "CodeConsistent": "SameCode",
        "ScratchAvailable": "EnoughHeadroom",
        "DataAccessible": "Accessible",
        "ProcessesHealthy": "Running",
        "SpecValid": "Valid",
    }


@pytest.mark.parametrize(
    ("condition", "annotation", "value", "reason"),
    [
        ("PackagesConsistent", "require-packages", "numpy<2", "RequiredVersionNotMet"),
        ("ScratchAvailable", "scratch-min-free", "20Gi", "ScratchBelowMinimum"),
    ],
)
def test_its_figures_still_count(recordings, declared, condition, annotation, value, reason):
    cluster = cluster_with((recordings / "report-1.json").read_text(), declared | {annotation: value})
    assert cluster.outcome(condition) == ("False", reason, "head")


def test_the_probe_reads_a_plan_of_protocol_1(recordings):
    recorded = json.loads((recordings / "plan-1.json").read_text())
    expected = settings.Plan(
        names=("demo-head-svc.default.svc.cluster.local",),
        targets=(
            settings.Target("head", "gcs", "10.0.0.1", 6379, "grpc"),
            settings.Target("head", "ephemeral", "10.0.0.1", 40001, "full-echo"),
        ),
        borrow=((10002, 10003), (19999, 19998)),
        endpoints=(("redis.infra", 6379),),
        check_hostname=True,
        scratch_paths=("/home/ray/cache",),
        spill_dirs=("/tmp/ray",),
        store_dir="/dev/shm",
        counted=(("/dev/shm", 2**30),),
        min_free=(2**20, 0.0),
        code_paths=("/home/ray/app",),
        code_questions=(("/home/ray/app", (49,)),),
        data=recorded["data"],
        inventory_digest="d10c929bd7b8ddd9",
    )
    assert settings.Plan.parse(recorded) == expected
    assert settings.Plan.parse(recorded | {"from_a_newer_controller": 1}) == expected
