import pytest

from harness.builders import Cluster
from rayvitals.model.conditions import Status
from rayvitals.objects.clusters import HeadService
from rayvitals.objects.pods import Sidecar
from rayvitals.objects.raypod import RaySettings

PEERS = "PeersReachable"
REACHABLE = ("True", "Reachable")


def settled():
    return Cluster().was(Status.TRUE)


def test_a_failure_is_told_only_once_every_probe_has_had_time_to_report_it():
    assert settled().fail("w2", "w1", lasted=5).outcome(PEERS) == REACHABLE
    assert settled().fail("w2", "w1", lasted=5).fail("w1", "w2", lasted=9).outcome(PEERS)[0] == "False"


def cut(cluster=None, outcome="timeout"):
    return (cluster or settled()).fail("w1", "w2", outcome, lasted=4).fail("w2", "w1", outcome, lasted=4)


def test_a_link_that_both_ends_have_lost_is_told_at_once():
    assert cut().outcome(PEERS) == ("False", "PeerUnreachable", "w1", "w2")


def test_but_not_while_the_fault_may_prove_wider():
    alone = Cluster(workers=1).was(Status.TRUE).fail("w1", "head", lasted=4).fail("head", "w1", lasted=4)
    wider = [cut().fail("w1", "w3", lasted=4), cut().fail("w3", "w2", lasted=4), cut(outcome="large-lost"), alone]
    wider.append(cut(Cluster(nodes=2).was(Status.TRUE)))  # head and w3 are on the same two nodes
    assert [cluster.outcome(PEERS) for cluster in wider] == [REACHABLE] * 5


def test_nor_is_it_taken_back_if_the_fault_does():
    told = frozenset(("PeerUnreachable", name) for name in ("w1", "w2"))
    assert cut().fail("w3", "w2", lasted=4).was(Status.FALSE).set(last_faults=told).outcome(PEERS)[0] == "False"


def test_a_blocked_gcs_port_blames_the_pods_that_are_blocked():
    assert settled().fail("w3", "head", gcs=True).outcome(PEERS) == ("False", "HeadUnreachable", "w3")


def test_a_gcs_that_refuses_its_own_pod_is_not_listening_unless_ray_is_still_starting():
    cluster = settled().fail("w1", "head", "refused", gcs=True).fail("head", "head", "refused", gcs=True)
    assert cluster.outcome(PEERS) == ("False", "GCSNotListening", "head")
    assert cluster.age("head", 200, ready=False).outcome(PEERS) == ("Unknown", "HeadStarting")
    assert cluster.age("head", 301, ready=False).outcome(PEERS) == ("False", "GCSNotListening", "head")


def test_a_refusal_counts_only_once_the_peer_s_probe_is_known_to_be_alive():
    cluster = settled().fail("w1", "w2", "refused", lasted=10)
    assert cluster.reported("w2", seconds_ago=8).outcome(PEERS) == REACHABLE
    assert cluster.reported("w2", seconds_ago=1).outcome(PEERS) == ("False", "PeerUnreachable", "w1", "w2")


def test_a_failure_towards_an_old_port_or_address_is_dropped():
    restarted = settled().fail("w1", "w2").report("w2", listener_port=50000, worker_ports=())
    assert restarted.wiring("w2", raylet_ports=()).outcome(PEERS) == REACHABLE
    assert settled().fail("w1", "w2").pod("w2", addresses=("10.1.1.1",)).outcome(PEERS) == REACHABLE


def test_a_late_reply_is_never_false():
    assert settled().fail("w1", "w2", "no-reply", lasted=10).outcome(PEERS) == REACHABLE
    assert settled().fail("w1", "w2", "no-reply", lasted=40).outcome(PEERS) == ("Unknown", "NoReply", "w2")


def test_an_attached_probe_that_is_starved_is_blamed_by_no_peer():
    def unanswered():  # its backlog is full
        cluster = settled().pod("w2", sidecar=Sidecar(container="rayvitals-probe-1", ca="ca"))
        return cluster.block(lambda _, peer, to: peer.name == "w2" and to.kind != "raylet")

    assert unanswered().outcome(PEERS) == ("False", "PodUnreachable", "w2")
    assert unanswered().reported("w2", seconds_ago=40).outcome(PEERS) == REACHABLE
    starved = unanswered().report("w2", is_starved=True, edges=None, lookups=None, hostname=None)
    assert starved.outcome(PEERS) == starved.outcome("DNSResolvable") == ("Unknown", "ProbeStarved", "w2")
    assert starved.outcome("Healthy")[:2] == ("Unknown", "ProbeStarved")


def test_a_new_pod_s_network_gets_time_to_settle():
    assert settled().fail("w1", "w2").age("w2", 10).outcome(PEERS) == REACHABLE


def test_reaching_only_the_gcs_proves_too_little():
    cluster = settled()
    only_gcs = tuple(edge for edge in cluster.facts("w1", "edges") if edge.is_to_gcs)
    assert cluster.report("w1", edges=only_gcs).outcome(PEERS) == ("Unknown", "NotObserved", "w1")


def test_a_gcs_port_that_the_shell_computes_is_unknown():
    assert settled().pod("head", ray=RaySettings(gcs_port=None)).outcome(PEERS) == ("Unknown", "NotObserved", "head")


def test_workers_are_not_blamed_for_a_gcs_that_has_just_died_or_just_come_back():
    cluster = settled().fail("w1", "head", "refused", lasted=10, gcs=True)
    assert cluster.reported("head", seconds_ago=8).outcome(PEERS) == REACHABLE
    cluster = settled().fail("w1", "head", "refused", lasted=60, gcs=True)
    assert cluster.outcome(PEERS) == ("False", "HeadUnreachable", "w1")
    assert cluster.fail("head", "head", "ok", lasted=2, gcs=True).outcome(PEERS) == REACHABLE


def test_a_gcs_that_refuses_everyone_is_down_even_if_the_head_has_no_probe():
    cluster = Cluster(1).silent("head").fail("w1", "head", "refused", gcs=True)
    assert cluster.outcome(PEERS) == ("False", "GCSNotListening", "head")


def test_a_link_that_was_cut_before_the_controller_went_away_is_not_taken_for_healed():
    assert Cluster().was(Status.FALSE).fail("w1", "w2", "untried").outcome(PEERS) == ("Unknown", "Confirming")


def test_a_proxy_that_accepts_in_the_gcs_s_place_is_an_error_unless_the_gcs_itself_answers_so():
    cluster = settled().fail("w1", "head", "wrong-reply", lasted=20, gcs=True)
    assert cluster.outcome(PEERS) == ("False", "ConnectionIntercepted", "head", "w1")
    assert cluster.fail("head", "head", "wrong-reply", lasted=20, gcs=True).outcome(PEERS) == (
        "Unknown",
        "NoReply",
        "head",
    )


@pytest.mark.parametrize(
    ("service", "blocked", "expected"),
    [
        ({"has_endpoints": False}, "head w1 w2 w3", ("False", "ServiceHasNoEndpoints", "head")),
        ({"ports": (8265,)}, "head w1 w2 w3", ("False", "ServiceLacksGCSPort")),
        ({}, "w2", ("False", "ServiceUnreachable", "w2")),
        ({}, "head", ("True", "HeadCannotReachItsService", "head")),
        ({}, "", REACHABLE),
    ],
)
def test_a_service_with_a_cluster_ip_is_dialled_too(service, blocked, expected):
    fields = {"addresses": ("10.96.0.7",), "ports": (6379,), "has_endpoints": True} | service
    cluster = settled().set(services=(HeadService(name="demo-head-svc", namespace="default", **fields),))
    cluster.dial(lambda source, _, to: "timeout" if to.kind == "service" and source.name in blocked.split() else "ok")
    assert cluster.outcome(PEERS) == expected


def test_the_service_is_not_blamed_as_well_when_the_gcs_is_down():
    service = HeadService(name="demo-head-svc", namespace="default", addresses=("10.96.0.7",), has_endpoints=False)
    cluster = settled().set(services=(service,)).dial(lambda _, __, to: "refused" if to.is_to_gcs else "ok")
    assert [fault.reason.name for fault in cluster.verdicts()[PEERS].faults] == ["GCSNotListening"]


def test_a_class_of_port_that_is_not_tested_is_said_not_to_be():
    assert "Not tested" not in settled().message(PEERS)
    cluster = settled().report("w1", worker_ports=()).wiring("head", raylet_ports=()).dial()
    assert cluster.outcome(PEERS) == REACHABLE
    assert "Not tested: worker ports in workers; the raylet's ports in headgroup" in cluster.message(PEERS)


def test_a_late_reply_through_the_service_is_not_false_either():
    service = HeadService(name="demo-head-svc", namespace="default", addresses=("10.96.0.7",), ports=(6379,))
    cluster = settled().set(services=(service,)).dial(lambda _, __, to: "no-reply" if to.kind == "service" else "ok")
    assert cluster.outcome(PEERS) == ("Unknown", "NoReply", "head")
