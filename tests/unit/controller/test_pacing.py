import itertools

from rayvitals.controller.pacing import Pacer


def turns(changes, cost, seconds=200):
    pacer, taken = Pacer(), []
    for now in range(seconds):
        if now in changes:
            pacer.note_change("a", now)
        if pacer.due(now):
            taken.append(now)
            pacer.note_evaluation("a", now, now + cost)
    return taken


def test_a_cluster_is_watched_after_a_change_and_then_rests():
    taken = turns({0, 175}, cost=0, seconds=178)
    assert taken[:10] == list(range(10))
    assert [later - earlier for earlier, later in itertools.pairwise(taken) if 100 < earlier < 160][:4] == [10] * 4
    assert taken[-3:] == [175, 176, 177]


def test_a_large_cluster_that_keeps_changing_leaves_time_for_the_others():
    assert turns(range(200), cost=1) == list(range(0, 200, 4))
