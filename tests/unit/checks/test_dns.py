import pytest

from harness.builders import HEAD_ADDRESS, HEAD_NAME, NOW, Cluster
from rayvitals.checks.network.sections import Hostname, Lookup
from rayvitals.model.conditions import Status
from rayvitals.objects.clusters import HeadService
from rayvitals.objects.raypod import RaySettings

DNS = "DNSResolvable"


@pytest.mark.parametrize(
    ("outcome", "addresses", "reason"),
    [
        ("no-such-name", [], "NameNotFound"),
        ("no-answer", [], "ResolverUnreachable"),
        ("ok", ["10.9.9.9"], "WrongAddress"),
        ("ok", [HEAD_ADDRESS, "10.9.9.9"], "WrongAddress"),
    ],
)
def test_each_failure_is_told_apart(outcome, addresses, reason):
    assert Cluster().lookup("w2", outcome, addresses).outcome(DNS) == ("False", reason, "w2")


def test_a_service_with_a_virtual_address_must_resolve_to_that():
    service = HeadService(name="demo-head-svc", namespace="default", addresses=("10.96.0.7",))
    cluster = Cluster(workers=1).set(services=(service,)).lookup("head", "ok", ["10.96.0.7"])
    assert cluster.outcome(DNS) == ("False", "WrongAddress", "w1")
    assert f"resolves to {HEAD_ADDRESS} instead of 10.96.0.7" in cluster.message(DNS)


def test_a_name_that_is_not_the_service_s_only_has_to_resolve():
    cluster = Cluster().pod("w1", ray=RaySettings(head_name="gateway"))
    lookup = Lookup(name="gateway", outcome="ok", addresses=["10.9.9.9"])
    assert cluster.report("w1", lookups=(lookup,)).outcome(DNS) == ("True", "Resolved")


def test_a_worker_that_dials_an_address_needs_no_name():
    assert Cluster().pod("w1", ray=RaySettings()).report("w1", lookups=()).outcome(DNS) == ("True", "Resolved")


def test_a_lone_head_tries_its_own_service():
    cluster = Cluster(workers=0)
    assert cluster.state().head_name_for(cluster.pods["head"]) == "demo-head-svc.default.svc"


def test_one_dropped_query_changes_nothing():
    cluster = Cluster().lookup("w1", "no-answer", lasted=0)
    assert cluster.outcome(DNS) == ("Unknown", "Confirming")
    assert cluster.was(Status.TRUE).outcome(DNS) == ("True", "Resolved")


def test_caches_get_time_to_learn_of_a_new_head_or_service():
    assert Cluster().lookup("w1", "ok", ["10.9.9.9"]).age("head", 20).outcome(DNS) == ("Unknown", "HeadStarting")
    service = HeadService(name="demo-head-svc", namespace="default", created_at=NOW - 5)
    assert Cluster().lookup("w1", "no-such-name").set(services=(service,)).outcome(DNS)[0] == "Unknown"


def test_the_first_worker_s_coming_and_the_last_one_s_going_change_nothing():
    assert Cluster(workers=0).outcome(DNS) == ("True", "Resolved")  # its report has the workers' spelling


def test_one_worker_s_typo_is_not_passed_on_to_the_head():
    cluster = Cluster().pod("w1", ray=RaySettings(head_name="a-typo"))
    assert cluster.state().head_name_for(cluster.pods["head"]) == HEAD_NAME


def test_workers_are_not_blamed_for_a_head_that_is_gone():
    assert Cluster().pod("head", terminating=True).lookup("w1", "no-such-name").outcome(DNS) == ("Unknown", "NoHead")


@pytest.mark.parametrize(
    ("history", "lasted", "expected"),
    [
        ("xxxx........", 0, ("True", "Resolved")),
        ("....s....x..", 0, ("True", "Resolved")),
        (".........sss", 0, ("True", "SlowDNS", "w1")),
        (".x...s..xx..", 0, ("True", "IntermittentDNS", "w1")),
        (".x...s....xx", 10, ("True", "IntermittentDNS", "w1")),
        (".x.x.xxxxxxx", 35, ("False", "ResolverUnreachable", "w1")),
    ],
)
def test_slow_and_intermittent_resolvers_are_told_from_dead_ones(history, lasted, expected):
    answer = ("no-answer", []) if history.endswith("x") else ("ok", [HEAD_ADDRESS])
    assert Cluster().lookup("w1", *answer, lasted=lasted, history=history).outcome(DNS) == expected


def test_a_headless_service_without_endpoints_is_named_once_the_head_should_be_up():
    service = HeadService(name="demo-head-svc", namespace="default", has_endpoints=False)
    cluster = Cluster().set(services=(service,)).lookup("w1", "no-such-name")
    assert cluster.outcome(DNS) == ("False", "ServiceHasNoEndpoints", "w1")
    assert cluster.age("head", 100, ready=False).outcome(DNS) == ("Unknown", "HeadStarting")


def test_another_cluster_domain_is_still_the_head_service():
    name = "demo-head-svc.default.svc.corp.test"
    cluster = Cluster(1).pod("w1", ray=RaySettings(head_name=name))
    cluster.report("w1", lookups=(Lookup(name=name, outcome="ok", addresses=["10.9.9.9"]),))
    assert cluster.outcome(DNS) == ("False", "WrongAddress", "w1")


@pytest.mark.parametrize(
    ("hostname", "is_wrong"),
    [
        (Hostname(outcome="ok", addresses=["10.0.0.2", "127.0.1.1"]), True),
        (Hostname(outcome="ok", addresses=["10.9.9.9"], foreign=["10.9.9.9"]), True),
        (Hostname(outcome="no-such-name"), True),
        (Hostname(outcome="ok", addresses=["192.168.7.7"]), False),  # another of its node's interfaces
    ],
)
def test_a_pod_s_own_hostname_must_lead_to_it_unless_gloo_is_told_the_interface(hostname, is_wrong):
    cluster = Cluster().report("w1", hostname=hostname)
    assert cluster.outcome(DNS) == (("False", "HostnameMisresolved", "w1") if is_wrong else ("True", "Resolved"))
    assert cluster.wiring("w1", interface_choices={"GLOO_SOCKET_IFNAME": "eth0"}).outcome(DNS)[0] == "True"


def test_caches_that_disagreed_over_a_new_head_are_not_an_intermittent_resolver():
    cluster = Cluster().lookup("w1", "ok", [HEAD_ADDRESS], lasted=0, history="xxx.x.x.....").age("head", 50)
    assert cluster.outcome(DNS) == ("Unknown", "HeadStarting")


def test_a_hostname_that_got_no_answer_was_not_observed():
    assert Cluster().report("w1", hostname=Hostname(outcome="no-answer")).outcome(DNS) == (
        "Unknown",
        "NotObserved",
        "w1",
    )
