import dataclasses

from harness.builders import Cluster
from rayvitals.checks.verdicts import Debouncer

POD = Cluster().block(lambda a, b, _: b.name == "w2")
LAST_EDGE = Cluster().block(lambda a, b, _: (a.name, b.name) == ("w1", "w2"))


def told(*timeline):
    debouncer = Debouncer()
    states = [
        (dataclasses.replace(cluster.state(), now=now), list(cluster.verdicts().values())) for now, cluster in timeline
    ]
    return [debouncer.apply(*each)[0].worst.reason.name for each in states]


def test_a_healing_fault_is_not_blamed_on_the_last_pod_to_notice():
    assert told((0, POD), (20, LAST_EDGE), (24, LAST_EDGE), (25, Cluster())) == [
        *["PodUnreachable"] * 3,
        "AllChecksPassed",
    ]


def test_a_fault_that_has_really_changed_is_told_a_round_later_and_a_new_one_at_once():
    assert told((0, Cluster()), (1, POD), (20, LAST_EDGE), (27, LAST_EDGE))[1:] == [
        *["PodUnreachable"] * 2,
        "PeerUnreachable",
    ]
