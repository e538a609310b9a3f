import json

import pytest

from rayvitals.protocol.report import Plan as Reply
from rayvitals_probe import reporter
from rayvitals_probe.channel import NotDelivered
from rayvitals_probe.listener import WorkerPortListeners
from rayvitals_probe.observers import SharedState
from rayvitals_probe.settings import Plan


class Finished(Exception):
    pass


class AbsentForAnHour:
    """It is the channel and the clock, and notes the probe's state at each try."""

    clock_offset = None

    def __init__(self):
        self.now, self.tries = 0.0, []
        self.shared, self.listeners = SharedState(Plan()), WorkerPortListeners(())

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
        return Plan.parse(json.loads(Reply(time=0, borrow=[[0]]).model_dump_json()))


def test_a_probe_that_is_left_behind_goes_quiet_and_comes_back(monkeypatch):
    world = AbsentForAnHour()
    monkeypatch.setattr(reporter, "time", world)
    monkeypatch.setattr(world.shared, "wait_for_section", lambda *_: None)
    with pytest.raises(Finished):
        reporter.Reporter(world.shared, world, 1, world.listeners).run_forever()
    world.listeners.follow(())

    def states(start, end):
        return [(plan.expired, plan.paused, ports) for at, plan, ports in world.tries if start < at < end]

    assert set(states(60, 600)) == {(True, False, 1)}
    assert set(states(700, 3600)) == {(False, True, 0)}
    assert len(states(700, 3600)) < 100
    assert set(states(3650, 3700)) == {(False, False, 1)}
