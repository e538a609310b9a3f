import itertools

import pytest

from rayvitals.controller.pacing import Pacer, calm_interval


def turns(changes, cost, seconds=200):
    pacer, taken = Pacer(), []
    for now in range(seconds):
        if now in changes:
            pacer.note_change("a", now)
        if pacer.due(now):
            taken.append(now)
            pacer.note_evaluation("a", now, cost)
    return taken


def test_a_cluster_is_watched_after_a_change_and_then_rests():
    taken = turns({0, 175}, cost=0, seconds=178)
    assert taken[:10] == list(range(10))
    assert [later - earlier for earlier, later in itertools.pairwise(taken) if 100 < earlier < 160][:4] == [10] * 4
    assert taken[-3:] == [175, 176, 177]


def test_a_large_cluster_that_keeps_changing_leaves_time_for_the_others():
    assert turns(range(200), cost=1) == list(range(0, 200, 4))


def test_many_changing_clusters_share_that_time_and_those_at_rest_delay_none():
    pacer, clusters = Pacer(), [str(number) for number in range(100)]

    def judged_at(now):
        due = pacer.due(now)
        for uid in due:
            pacer.note_evaluation(uid, now, 1 / 80)
        return due

    for uid in clusters:
        pacer.note_change(uid, 0)
    assert sum(len(judged_at(now)) for now in range(50)) / 80 == pytest.approx(50 / 4, rel=0.1)
    for now in range(50, 200):
        judged_at(now)
    pacer.note_change("0", 200)
    assert all("0" in judged_at(now) for now in range(200, 205))


@pytest.mark.parametrize(("fleet", "interval"), [(3, 10), (3000, 10), (6000, 20), (50_000, 30)])
def test_in_a_large_fleet_a_calm_cluster_rests_longer_but_a_change_is_still_judged_at_once(fleet, interval):
    pacer = Pacer()
    pacer.note_change("a", 0)
    pacer.note_evaluation("a", 200, 0, calm_interval(fleet))
    assert [pacer.due(200 + interval - 1), pacer.due(200 + interval)] == [[], ["a"]]
    pacer.note_change("a", 201)
    assert pacer.due(201) == ["a"]
