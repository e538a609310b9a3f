"""Clusters that open only what Ray needs: by a NetworkPolicy, a firewall or a service mesh."""

import dataclasses

import pytest

from harness.builders import NOW, Cluster
from rayvitals.checks.network import matrix
from rayvitals.checks.network.sections import Endpoint
from rayvitals.checks.planner import Planner
from rayvitals.model.conditions import Status
from rayvitals.objects import raypod
from rayvitals.objects.clusters import HeadService
from rayvitals.objects.netpolicy import NetworkPolicy
from rayvitals.objects.pods import Health

PEERS = "PeersReachable"
REACHABLE = ("True", "Reachable")
DOMAIN = "demo-headless.default.svc.cluster.local"
POLICY = NetworkPolicy(name="ray-ports", selector={}, directions=frozenset({"Ingress"}))


def pinned(workers=3, nodes=None, **settings):
    cluster = Cluster(workers, nodes)
    for name, pod in cluster.pods.items():
        cluster.pod(name, ray=dataclasses.replace(pod.ray, **{"raylet_ports": (46380, 46381)} | settings))
    return cluster


def meshed(*, is_named=True, is_new=True):
    cluster = pinned()
    for name in cluster.pods:
        cluster.pod(name, labels=(("security.istio.io/tlsMode", "istio"),))
        cluster.wiring(name, advertised=f"{name}.{DOMAIN}" if is_named else None, answers_grpc=is_new)
    return cluster


def changing_edges(cluster, **fields):
    for name in cluster.pods:
        cluster.report(name, edges=tuple(dataclasses.replace(edge, **fields) for edge in cluster.facts(name, "edges")))
    return cluster


def through_proxies(cluster, is_failing=lambda *_: False, outcome="wrong-reply"):
    """Only gRPC passes."""

    def network(source, peer, to):
        if source is peer:
            return "ok"
        return "wrong-reply" if to.protocol != "grpc" else outcome if is_failing(source, peer, to) else "ok"

    is_new = cluster.facts("head", "wiring").answers_grpc
    return changing_edges(cluster.dial(network).dial(network), **({"is_proxied": True} if is_new else {}))


def ephemeral(_source, _peer, to):
    return to.kind in ("ephemeral", "other-family")


def plan(cluster, name):
    return Planner(cluster.state()).plan(cluster.pods[name], cluster.reports[name].report, NOW)


def gaps(cluster):
    """What a cluster that raises nothing says that it does not cover."""
    assert cluster.outcome(PEERS) == REACHABLE
    assert cluster.outcome("Healthy") == ("True", "AllChecksPassed")
    verdicts = cluster.verdicts()
    assert set(verdicts[PEERS].uncovered) <= set(verdicts["Healthy"].uncovered)
    return "; ".join(verdicts[PEERS].uncovered)


@pytest.mark.parametrize("outcome", ["timeout", "refused", "wrong-reply", "no-reply", "untried"])
@pytest.mark.parametrize("lasted", [0, 600])
def test_closed_ephemeral_ports_are_no_fault_where_ray_s_are_pinned(outcome, lasted):
    cluster = changing_edges(pinned().block(ephemeral, outcome), lasted=lasted)
    assert gaps(cluster).startswith("ephemeral ports, which are closed")
    assert matrix.as_text(cluster.state(), lambda text, _: text) is None
    assert gaps(pinned().dial()) == ""


def test_nor_behind_a_firewall_between_nodes_with_ports_that_only_the_raylet_shows():
    cluster = Cluster(5, nodes=3)
    for name in cluster.pods:
        cluster.wiring(name, raylet_ports=(6380, 6381))
    assert "ephemeral" in gaps(
        cluster.block(lambda source, peer, to: to.kind == "ephemeral" and source.node != peer.node)
    )


@pytest.mark.parametrize("settings", [{"raylet_ports": ()}, {"raylet_ports": (46380,)}, {"worker_ports": ()}])
def test_they_are_a_fault_if_ray_itself_uses_them(settings):
    assert pinned(**settings).block(ephemeral).outcome(PEERS) == ("False", "PortsBlocked")


def test_and_if_one_pod_differs_from_its_like():
    cluster = pinned().block(lambda _, peer, to: to.kind == "ephemeral" and peer.name == "w2")
    assert cluster.set(network_policies=(POLICY,)).outcome(PEERS) == ("False", "PodUnreachable", "w2")


def test_a_policy_may_close_them_for_one_group():
    cluster = pinned().block(lambda _, peer, to: to.kind == "ephemeral" and peer.is_head)
    assert cluster.outcome(PEERS) == ("False", "PodUnreachable", "head")
    assert "ephemeral" in gaps(cluster.set(network_policies=(POLICY,)))


def test_a_policy_that_is_being_lifted_or_has_yet_to_reach_a_new_pod_raises_nothing():
    def all_but_w3():
        return pinned().was(Status.TRUE).block(lambda _, peer, to: to.kind == "ephemeral" and peer.name != "w3")

    assert all_but_w3().age("w3", 30).outcome(PEERS) == REACHABLE
    assert changing_edges(all_but_w3(), lasted=10).outcome(PEERS) == REACHABLE


@pytest.mark.parametrize(
    ("is_blocked", "expected"),
    [
        (lambda source, _, to: to.kind == "gcs" and source.name == "w1", ("HeadUnreachable", "w1")),
        (lambda _, peer, to: to.kind == "raylet" and peer.name == "w2", ("PodUnreachable", "w2")),
        (lambda _, __, to: to.port == 19999, ("PortsBlocked",)),
    ],
)
def test_what_ray_needs_is_still_named(is_blocked, expected):
    cluster = pinned().block(lambda *path: ephemeral(*path) or is_blocked(*path))
    assert cluster.outcome(PEERS) == ("False", *expected)
    assert "ephemeral" not in cluster.message(PEERS)


def test_the_mtu_is_then_tested_on_the_worker_ports():
    def network(source, peer, to):
        is_lost = to.protocol == "full-echo" and "w2" in (source.name, peer.name)
        return "timeout" if to.kind == "ephemeral" else "large-lost" if is_lost else "ok"

    assert pinned().dial(network).outcome(PEERS) == ("False", "MTUBlackHole", "w2")


def test_closed_ports_are_not_followed_up():
    cluster = pinned(20).block(ephemeral).later(30)
    assert len({to.peer for to in plan(cluster, "w5")["targets"] if not to.is_to_gcs}) == 4


def test_a_working_mesh_raises_nothing():
    cluster = through_proxies(meshed())
    assert gaps(cluster).startswith("ephemeral ports")
    assert "proxy" not in gaps(cluster)
    hosts = plan(cluster, "w1")["hosts"]
    assert ("10.0.0.3", 10002, f"w2.{DOMAIN}") in hosts
    assert ("10.0.0.1", 6379, "demo-head-svc.default.svc.cluster.local") in hosts


@pytest.mark.parametrize(
    ("flag", "domain"),
    [
        (rf"--node-ip-address=$(hostname -I | tr -d ' ' | sed 's/\./-/g').{DOMAIN}", DOMAIN),
        ("--node-ip-address=$MY_NAME", None),
        ("", ""),
    ],
)
def test_in_the_image_view_the_name_comes_from_the_command(flag, domain):
    container = {"args": [f"ray start {flag} --address=demo-head-svc.default.svc.cluster.local:6379"]}
    pod = {"metadata": {"labels": {"ray.io/node-type": "worker"}}, "spec": {"containers": [container]}}
    assert raypod.ray_settings(pod).node_domain == domain
    hosts = plan(meshed(is_named=False).pod("w2", ray=raypod.ray_settings(pod)), "w1")["hosts"]
    assert (("10.0.0.3", 10002, f"10-0-0-3.{DOMAIN}") in hosts) is bool(domain)


def test_a_report_cannot_send_a_peer_s_request_to_another_namespace():
    cluster = meshed().wiring("w2", advertised="a.vault.secrets.svc.cluster.local")
    assert "10.0.0.3" not in [address for address, *_ in plan(cluster, "w1")["hosts"]]


@pytest.mark.parametrize("kind", ["raylet", "worker"])
def test_a_port_that_the_mesh_lacks_is_named_unless_ray_may_ask_for_it_by_another_name(kind):
    def is_failing(_source, _peer, to):
        return to.kind == kind

    assert through_proxies(meshed(), is_failing).outcome(PEERS) == ("False", "ConnectionIntercepted")
    assert "to which a proxy passes none" in gaps(through_proxies(meshed(is_named=False), is_failing))
    one_pod = through_proxies(meshed(is_named=False), lambda _, peer, to: to.kind == kind and peer.name == "w2")
    assert one_pod.outcome(PEERS) == ("False", "ConnectionIntercepted", "w2")


def test_silence_behind_a_proxy_is_a_blocked_path_only_if_the_port_answers_in_its_own_pod():
    def to_the_raylet(_source, peer, to):
        return to.kind == "raylet" and peer.name == "w2"

    assert through_proxies(meshed(), to_the_raylet, "no-reply").outcome(PEERS) == ("False", "PodUnreachable", "w2")
    frozen = through_proxies(meshed(), to_the_raylet, "no-reply").fail("w2", "w2", "no-reply", lasted=600)
    assert frozen.outcome(PEERS) == ("Unknown", "NoReply", "w2")


def test_a_mesh_need_pass_the_gcs_only_at_its_service():
    service = HeadService(name="demo-head-svc", namespace="default", addresses=("10.96.0.7",), ports=(6379,))
    cluster = meshed().set(services=(service,))
    for name in cluster.pods:
        cluster.lookup(name, "ok", service.addresses)
    assert "GCS" not in gaps(through_proxies(cluster, lambda _, __, to: to.kind == "gcs"))
    through_proxies(cluster, lambda source, _, to: to.is_to_gcs and source.name == "w1")
    assert cluster.outcome(PEERS) == ("False", "ConnectionIntercepted", "head", "w1")


@pytest.mark.parametrize(
    ("age", "health", "expected"),
    [
        (3600, Health(initialising="download-model"), REACHABLE),
        (200, Health(running_since=NOW - 10), REACHABLE),
        (200, Health(running_since=NOW - 60), ("False", "ConnectionIntercepted", "w2")),
        (200, Health(initialising="wait-gcs-ready"), ("False", "ConnectionIntercepted", "head", "w2")),
    ],
)
def test_a_pod_whose_proxy_has_yet_to_start_is_blamed_only_if_it_waits_for_the_gcs(age, health, expected):
    cluster = meshed().was(Status.TRUE).age("w2", age, ready=False, health=health)
    through_proxies(cluster, lambda source, peer, _: "w2" in (source.name, peer.name))
    assert cluster.outcome(PEERS) == expected


def test_an_intercepted_gcs_says_nothing_of_ports_that_were_not_tried():
    cluster = Cluster(20).fail("w5", "head", "wrong-reply", lasted=20, gcs=True)
    cluster.report("w5", edges=tuple(edge for edge in cluster.facts("w5", "edges") if edge.is_to_gcs))
    assert cluster.outcome(PEERS)[:2] == ("False", "ConnectionIntercepted")
    assert "every port" not in cluster.message(PEERS)


def test_older_probes_in_a_mesh_raise_nothing_and_their_passes_are_not_trusted():
    said = gaps(through_proxies(meshed(is_new=False)))
    assert "worker ports" in said
    assert "older probes cannot tell" in said
    cluster = through_proxies(meshed(is_new=False), lambda _, peer, to: to.kind == "raylet" and peer.name == "w2")
    assert cluster.outcome(PEERS) == ("False", "ConnectionIntercepted", "w2")


def with_endpoint(**fields):
    seen = (Endpoint(host="redis.infra", port=6379, **{"outcome": "ok"} | fields),)
    return Cluster(0).annotated({"endpoints": "redis.infra:6379"}).report("head", endpoints=seen)


def test_an_endpoint_that_hangs_up_is_unreachable():
    assert with_endpoint(outcome="wrong-reply").outcome(PEERS) == ("False", "EndpointUnreachable", "head")


def test_a_silent_endpoint_raises_nothing_and_is_not_vouched_for():
    assert "redis" not in with_endpoint(has_greeted=True).message(PEERS)
    assert "no greeting" in with_endpoint().message(PEERS)
    assert gaps(with_endpoint()) == ""
    assert "redis.infra:6379" in gaps(with_endpoint(is_proxied=True))
