from types import SimpleNamespace

import pytest

from rayvitals_probe import reporter
from rayvitals_probe.channel import NotDelivered
from rayvitals_probe.listener import WorkerPortListeners
from rayvitals_probe.observers import Observation, SharedState


class Finished(Exception):
    pass


class AbsentForAnHour:
    """It is the channel and the clock, and notes the probe's state at each try."""

    clock_offset = None

    def __init__(self):
        self.now, self.tries = 0.0, []
        self.shared, self.listeners = SharedState({}), WorkerPortListeners(())

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.shared.news.set()

    def exchange(self, _):
        self.tries.append((self.now, self.shared.plan, len(self.listeners.ports)))
        if self.now > 3700:
            raise Finished
        if 0 < self.now < 3600:
            raise NotDelivered("refused")
        return {"borrow": [[0]]}


def test_a_probe_that_is_left_behind_goes_quiet_and_comes_back(monkeypatch):
    world = AbsentForAnHour()
    monkeypatch.setattr(reporter, "time", world)
    monkeypatch.setattr(world.shared, "wait_for_section", lambda *_: None)
    with pytest.raises(Finished):
        reporter.Reporter(world.shared, world, 1, world.listeners).run()
    world.listeners.follow(())

    def states(start, end):
        return [
            (plan.get("expired", False), plan.get("paused", False), ports)
            for at, plan, ports in world.tries
            if start < at < end
        ]

    assert set(states(60, 600)) == {(True, False, 1)}
    assert set(states(700, 3600)) == {(False, True, 0)}
    assert len(states(700, 3600)) < 100
    assert set(states(3650, 3700)) == {(False, False, 1)}


def test_the_package_list_is_resent_at_once_only_to_a_controller_that_has_forgotten_it():
    shared, sent = SharedState({}), []
    shared.publish("inventory", Observation({"digest": "abc", "packages": {"ray": "2.61.0"}}, ""))

    line = SimpleNamespace(clock_offset=None)
    probe = reporter.Reporter(shared, line, 1, WorkerPortListeners(()))

    def is_hurried_by(digest):
        line.exchange = lambda report: sent.append(report) or {"inventory_digest": digest}
        shared.news.clear()
        probe.deliver()
        return shared.news.is_set()

    # It takes the list, keeps it, restarts, and then cannot read it.
    assert list(map(is_hurried_by, ("abc", "abc", None, None, None))) == [False, False, True, False, False]
    assert [bool(each["inventory"]["packages"]) for each in sent] == [True, False, False, True, True]


def test_an_attached_probe_that_is_left_behind_ends(monkeypatch):
    world = AbsentForAnHour()
    monkeypatch.setattr(reporter, "time", world)
    monkeypatch.setattr(world.shared, "wait_for_section", lambda *_: None)
    reporter.Reporter(world.shared, world, 1, world.listeners).run(may_end=True)
    world.listeners.follow(())
    assert 600 < world.now < 630
