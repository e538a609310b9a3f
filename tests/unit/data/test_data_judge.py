"""What is said of pods that are starting, silent or lying, and what a large cluster is asked to do."""

import pytest
from pydantic import ValidationError

from harness.builders import Cluster
from rayvitals.checks.data.planner import DataPlanner
from rayvitals.checks.data.sections import Data, Result, Sighting
from rayvitals.model.conditions import Status
from rayvitals.model.locations import Location
from rayvitals.objects.pods import Sidecar
from rayvitals_probe.checks.data import markers

DATA = "DataAccessible"
READ, SHARED = Location("/mnt/train.csv", False), Location("/mnt/ckpt", True)


def answer(cluster, name, outcome="ok", location=READ, **fields):
    return cluster.report(name, data=Data(view="live", results=[Result(id=location.id, outcome=outcome, **fields)]))


@pytest.fixture
def cluster():
    built = Cluster(workers=2).annotated({"data-paths": READ.written})
    for name in built.pods:
        answer(built, name)
    return built.was(Status.TRUE)


def test_nothing_declared_is_true_and_asks_for_nothing():
    built = Cluster()
    assert built.outcome(DATA) == (Status.TRUE, "NotConfigured")
    assert DataPlanner(built.state()).plan(built.pods["head"]).tasks == ()


@pytest.mark.parametrize("age", [100, 3600])
def test_a_location_just_declared_is_not_true_until_it_is_seen(cluster, age):
    for name in cluster.pods:
        cluster.age(name, age)
    assert cluster.outcome(DATA) == (Status.TRUE, "Accessible")
    assert cluster.annotated({"data-paths": "/other"}).outcome(DATA) == (Status.UNKNOWN, "DataCheckPending")


def test_a_starting_pod_is_not_blamed_until_its_grace_is_over(cluster):
    answer(cluster, "w2", "missing", early=True)
    assert cluster.age("w2", 100, ready=False).outcome(DATA) == (Status.TRUE, "Accessible")
    assert cluster.age("w2", 100, ready=True).outcome(DATA) == (Status.TRUE, "Accessible")
    assert cluster.age("w2", 400, ready=False).outcome(DATA) == (Status.FALSE, "DataMissing", "w2")
    answer(cluster, "w2", "missing").age("w2", 100, ready=True)
    assert cluster.outcome(DATA) == (Status.FALSE, "DataMissing", "w2")


def test_what_was_not_observed_is_unknown(cluster):
    assert answer(cluster, "w1", "a-word-of-a-later-probe").outcome(DATA) == (Status.UNKNOWN, "NotObserved", "w1")
    assert cluster.report("w1", data=None).outcome(DATA) == (Status.UNKNOWN, "NotObserved", "w1")
    assert cluster.silent("w1").outcome(DATA) == (Status.UNKNOWN, "NoReport", "w1")


def test_only_a_pod_without_the_live_view_is_told_to_get_it(cluster):
    assert answer(cluster, "w1", "not-visible").outcome(DATA)[1] == "NotObserved"
    assert cluster.pod("w1", sidecar=Sidecar(ca="ca", live=False)).outcome(DATA)[1] == "VolumeNotVisible"


def test_the_head_s_near_miss_serves_every_pod():
    location = Location("s3://b/k", False)
    built = Cluster(workers=1).annotated({"data-paths": location.written})
    answer(answer(built, "head", "missing", location, near="s3://b/K\n"), "w1", "missing", location)
    assert built.message(DATA).startswith("On head, w1: s3://b/k does not exist, but s3://b/K  exists. ")


def test_a_pod_cannot_make_others_look_up_a_path_of_its_choice():
    with pytest.raises(ValidationError):
        Result(id="id", outcome="ok", marker=f"{markers.new_name()}/../../secret")


def test_a_disputed_marker_stays_while_reports_come_back_after_a_restart():
    built = Cluster(workers=1).annotated({"shared-paths": SHARED.written}).silent("w1")
    answer(built, "head", location=SHARED, marker=markers.new_name(), vouched=True)
    (task,) = DataPlanner(built.state()).plan(built.pods["head"]).tasks
    assert task.keep


def test_the_first_worker_to_join_unsettles_nothing():
    built = Cluster(workers=1).annotated({"shared-paths": SHARED.written}).was(Status.TRUE)
    for name in built.pods:
        answer(built, name, location=SHARED)
    assert built.outcome(DATA) == (Status.UNKNOWN, "DataCheckPending")
    assert built.age("w1", 30).outcome(DATA) == (Status.TRUE, "Accessible")


def test_a_pod_that_joins_does_not_lift_a_standing_fault():
    built = Cluster(workers=2).annotated({"shared-paths": SHARED.written})
    names = {"head": markers.new_name(), "w1": markers.new_name()}
    for name, other in (("head", "w1"), ("w1", "head")):
        missed = Sighting(writer=other, marker=names[other], seen=False, epoch=0)
        answer(built, name, location=SHARED, marker=names[name], vouched=True, sightings=[missed])
    assert answer(built, "w2", location=SHARED).outcome(DATA) == (Status.UNKNOWN, "DataCheckPending")
    assert built.set(last_faults={("NotShared", "head")}).outcome(DATA) == (Status.FALSE, "NotShared", "head", "w1")


def test_each_of_many_pods_looks_for_two_markers_and_two_list():
    built = Cluster(workers=0).annotated({"shared-paths": SHARED.written})
    for number in range(1, 2000):
        built.add(f"w{number}")
    for name in built.pods:
        answer(built, name, location=SHARED, marker=markers.new_name())
    planner = DataPlanner(built.state())
    plans = [planner.plan(member) for member in built.pods.values()]
    tasks = [task for plan in plans for task in plan.tasks]
    assert max(len(task.find) for task in tasks) == sum(task.keep for task in tasks) == 2
    assert sum(task.may_list for task in tasks) == 2
    assert {plan.interval for plan in plans} == {1800}
