import dataclasses
from pathlib import Path

import pytest

from harness.builders import NOW
from rayvitals.checks import planner, registry, verdicts
from rayvitals.checks.code.sections import Code, Part, Tree
from rayvitals.oneshot import evaluator
from rayvitals.oneshot.evaluator import OBSERVING
from rayvitals.oneshot.session import policy_of


def test_it_waits_for_every_node_and_then_for_every_connection(simulated):
    cluster = simulated().answer("1", "2", "caller")
    assert cluster.waits() == ["an answer from 192.0.2.3"]
    assert cluster.answer("3").waits() == ["PeersReachable"]
    assert (cluster.dial().waits(), cluster.found()) == ([], set())


def test_it_stops_waiting_for_what_a_probe_does_not_observe(simulated):
    cluster = simulated().answer().dial().answer("2", limits=None)
    assert (cluster.waits(), cluster.waits(after=OBSERVING.seconds)) == (["ProcessesHealthy"], [])
    assert cluster.found() == {("NotObserved", "192.0.2.2")}


def test_a_node_whose_probe_failed_is_named_with_the_cause_and_not_waited_for(simulated):
    cluster = simulated().answer("1", "2", "caller").dial()
    cluster.evaluator.fail("3", "the probe runs only on Linux")
    assert cluster.waits() == []
    assert {each.detail for each in cluster.findings()} == {"192.0.2.3 did not answer: the probe runs only on Linux"}


def test_the_caller_is_compared_with_the_head_except_for_what_rayvitals_brought(simulated):
    cluster = simulated(own_packages={"kopf"}).answer().dial()
    assert cluster.packages("caller", kopf="1.0").found() == set()
    assert cluster.packages("caller", lz4="1.0").found() == {("PackageMissingOnHead", "192.0.2.1")}
    cluster.packages("caller").packages("1", lz4="1.0")
    assert cluster.found() == {("PackageMissingOnCaller", "the caller")}


def test_the_caller_s_code_counts_only_if_it_has_the_declared_folders(simulated):
    def code(digest=None):
        parts = [Part(digest=each, buckets=each, files=1) for each in (digest, "rest")] if digest else []
        outcome = "ok" if digest else "missing"
        tree = Tree(origin="declared", name="/app", path="/app", outcome=outcome, parts=parts, lasted=600)
        return Code(view="live", trees=[tree])

    cluster = simulated(code_paths=("/app",)).answer(code=code("same")).dial()
    assert cluster.answer("caller", code=code()).found() == set()
    assert cluster.answer("caller", code=code("else")).found() == {("CodeMismatch", "the caller")}


@pytest.mark.parametrize(("count", "peers"), [(32, {31}), (33, {4}), (100, {3, 4})])
def test_every_pair_is_dialled_up_to_32_nodes_and_then_a_few_neighbours(simulated, count, peers):
    cluster = simulated(count).answer().dial()
    targets = cluster.evaluator.plans(NOW)["2"]["targets"]
    assert len({target.peer for target in targets if target.kind == "ephemeral"}) in peers
    assert (cluster.waits(), cluster.found()) == ([], set())


def test_a_policy_takes_one_item_or_many_and_says_what_is_wrong():
    policy = policy_of({"data_paths": Path("/mnt/a"), "code_paths": ["/a", Path("/b")], "endpoints": []})
    assert (policy.data_paths, policy.code_paths, policy.endpoints) == (("/mnt/a",), ("/a", "/b"), ())
    with pytest.raises(TypeError, match="did you mean data_paths"):
        policy_of({"data_path": "/mnt/a"})
    with pytest.raises(ValueError, match=r"^code_paths: "):
        policy_of({"code_paths": "relative"})


@pytest.mark.parametrize("part", ["judge", "planner", "is_busy"])
def test_a_bug_in_one_check_leaves_the_others_and_logs_one_traceback(simulated, monkeypatch, caplog, part):
    broken = {part: lambda *_: 1 / 0}
    checks = [dataclasses.replace(each, **broken) if each.name == "scratch" else each for each in registry.CHECKS]
    for module in (evaluator, planner, verdicts):
        monkeypatch.setattr(module, "CHECKS", checks)
    cluster = simulated().answer().dial().packages("caller", lz4="1.0")
    assert cluster.waits() == []
    assert [each.reason.name for each in cluster.findings()] == ["InternalError", "PackageMissingOnHead"]
    assert caplog.text.count("ZeroDivisionError") == 1
