"""When a pod looks again, and when it believes what it saw. Time is given."""

import pytest

from rayvitals.checks.data.sections import Task, WrittenMarker
from rayvitals_probe.checks.data import markers, tracker
from rayvitals_probe.checks.data.tracker import Context, Tracker

RUNNING = Context("live", None, True)
OK = {"outcome": "ok"}


@pytest.fixture(autouse=True)
def _no_pause_before_a_retry():
    """Here the real pauses apply."""


def tracking(location, **fields):
    return Tracker(Task(id="id", location=location, **fields).model_dump(mode="json"))


def run(tracked, answer, start, end, context=RUNNING, expired=False):
    """Rounds five seconds apart. Returns the jobs that they ran."""
    jobs = []
    for now in range(start, end, 5):
        if attempt := tracked.next_attempt(context, now, expired=expired):
            tracked.record(attempt, answer, now, 60)
            jobs.append(attempt.job)
    return jobs


@pytest.mark.parametrize(("shared", "outcome", "most"), [(False, "ok", 66), (False, "denied", 70), (True, "ok", 5)])
def test_requests_in_an_hour(shared, outcome, most):
    jobs = run(tracking("s3://b/k", shared=shared), {"outcome": outcome, "gone": shared}, 0, 3600)
    assert most * 0.7 < len(jobs) <= most


def test_a_near_miss_is_listed_for_twice_an_hour_and_remembered_between():
    tracked = tracking("s3://b/k", may_list=True)
    run(tracked, {"outcome": "missing", "near": "s3://b/K"}, 0, 5)
    assert not any(job.may_list for job in run(tracked, {"outcome": "missing"}, 5, 1800))
    assert tracked.result(1800)["near"] == "s3://b/K"
    assert sum(job.may_list for job in run(tracked, {"outcome": "missing"}, 1800, 3600)) == 1
    assert tracked.result(3600)["near"] is None


def test_one_timeout_is_not_believed_and_a_second_is():
    tracked = tracking("s3://b/k")
    run(tracked, OK, 0, 5)
    run(tracked, {"outcome": "unreachable"}, 60, 65)
    assert tracked.result(65)["outcome"] == "ok"
    run(tracked, {"outcome": "unreachable"}, 65, 70)
    assert tracked.result(70)["outcome"] == "unreachable"


def test_a_pod_looks_again_as_soon_as_it_is_ready():
    tracked = tracking("s3://b/k")
    run(tracked, OK, 0, 5, RUNNING._replace(ready=False))
    assert tracked.result(5)["early"]
    run(tracked, OK, 5, 10)
    assert not tracked.result(10)["early"]


def test_with_no_controller_it_withdraws_its_marker_and_its_answer_lapses():
    tracked = tracking("/mnt", shared=True, keep=True)
    run(tracked, OK, 0, 5)
    assert [job.action for job in run(tracked, OK | {"gone": True}, 5, 900, expired=True)] == ["release"]
    assert tracked.result(900) is None


@pytest.mark.parametrize(("cached", "patience"), [(False, 5), (True, tracker.CACHE_LIFETIME)])
def test_a_marker_is_unseen_only_once_a_cache_would_have_let_go(cached, patience):
    marker = markers.new_name()
    tracked = tracking("/mnt", shared=True, find=[WrittenMarker(writer="head", marker=marker)])
    missed = OK | {"gone": True, "cached": cached, "found": {marker: False}}
    run(tracked, missed, 0, int(patience))
    assert tracked.result(patience)["sightings"] == []
    run(tracked, missed, int(patience), 2 * int(patience))
    assert [each["seen"] for each in tracked.result(2 * patience)["sightings"]] == [False]
