from builders import Cluster
from rayvitals.model.conditions import Status
from rayvitals.model.state import RaySettings

PEERS = "PeersReachable"
REACHABLE = ("True", "Reachable")


def settled():
    return Cluster().was(Status.TRUE)


def test_a_cut_link_names_both_ends_and_reads_the_same_when_the_other_end_reports():
    cluster = settled().fail("w2", "w1")
    assert cluster.outcome(PEERS) == ("False", "PeerUnreachable", "w1", "w2")
    first = cluster.message(PEERS)
    assert "between w1 (node node2) and w2 (node node3)" in first
    assert cluster.fail("w1", "w2", lasted=60).message(PEERS) == first


def test_a_pod_that_is_in_every_failing_pair_is_blamed_alone():
    cluster = settled().fail("w1", "w2").fail("w3", "w2").fail("head", "w2")
    assert cluster.outcome(PEERS) == ("False", "PeerUnreachable", "w2")


def test_a_blocked_gcs_port_blames_the_pods_that_are_blocked():
    assert settled().fail("w3", "head", gcs=True).outcome(PEERS) == ("False", "HeadUnreachable", "w3")


def test_a_gcs_that_refuses_its_own_pod_is_not_listening_unless_ray_is_still_starting():
    cluster = settled().fail("w1", "head", "refused", gcs=True).fail("head", "head", "refused", gcs=True)
    assert cluster.outcome(PEERS) == ("False", "GCSNotListening", "head")
    assert cluster.age("head", 200, ready=False).outcome(PEERS) == ("Unknown", "HeadStarting")
    assert cluster.age("head", 301, ready=False).outcome(PEERS) == ("False", "GCSNotListening", "head")


def test_a_refusal_counts_only_once_the_peer_s_probe_is_known_to_be_alive():
    cluster = settled().fail("w1", "w2", "refused", lasted=6)
    assert cluster.reported("w2", seconds_ago=8).outcome(PEERS) == REACHABLE
    assert cluster.reported("w2", seconds_ago=1).outcome(PEERS) == ("False", "PeerUnreachable", "w1", "w2")


def test_a_failure_towards_an_old_port_or_address_is_dropped():
    assert settled().fail("w1", "w2").report("w2", listener_port=50000).outcome(PEERS) == REACHABLE
    assert settled().fail("w1", "w2").pod("w2", addresses=("10.1.1.1",)).outcome(PEERS) == REACHABLE


def test_a_late_reply_is_never_false():
    assert settled().fail("w1", "w2", "no-reply", lasted=10).outcome(PEERS) == REACHABLE
    assert settled().fail("w1", "w2", "no-reply", lasted=40).outcome(PEERS) == ("Unknown", "NoReply", "w2")


def test_a_new_pod_s_network_gets_time_to_settle():
    assert settled().fail("w1", "w2").age("w2", 10).outcome(PEERS) == REACHABLE


def test_reaching_only_the_gcs_proves_too_little():
    cluster = settled()
    only_gcs = tuple(edge for edge in cluster.reports["w1"].report.edges if edge.is_gcs)
    assert cluster.report("w1", edges=only_gcs).outcome(PEERS) == ("Unknown", "NotObserved", "w1")


def test_a_gcs_port_that_the_shell_computes_is_unknown():
    assert settled().pod("head", ray=RaySettings(gcs_port=None)).outcome(PEERS) == ("Unknown", "NotObserved", "head")


def test_workers_are_not_blamed_for_a_gcs_that_has_just_died_or_just_come_back():
    cluster = settled().fail("w1", "head", "refused", lasted=5, gcs=True)
    assert cluster.reported("head", seconds_ago=3).outcome(PEERS) == REACHABLE
    cluster = settled().fail("w1", "head", "refused", lasted=60, gcs=True)
    assert cluster.outcome(PEERS) == ("False", "HeadUnreachable", "w1")
    assert cluster.fail("head", "head", "ok", lasted=2, gcs=True).outcome(PEERS) == REACHABLE


def test_a_gcs_that_refuses_everyone_is_down_even_if_the_head_has_no_probe():
    cluster = Cluster(1).silent("head").fail("w1", "head", "refused", gcs=True)
    assert cluster.outcome(PEERS) == ("False", "GCSNotListening", "head")


def test_a_link_that_was_cut_before_the_controller_went_away_is_not_taken_for_healed():
    assert Cluster().was(Status.FALSE).fail("w1", "w2", "untried").outcome(PEERS) == ("Unknown", "Confirming")
