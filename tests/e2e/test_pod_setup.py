"""Pods whose own spec breaks their names or their network. They start together, since each must outlast its grace."""

import json

import pytest

from harness.diagnosis import name_of
from harness.sandbox_ray import addresses
from sandbox import DNS_IP, wait_for

DNS, PEERS = "DNSResolvable", "PeersReachable"
UNUSED_ADDRESS = "10.99.0.99"  # on the sandbox's own bridge

# Each reason is silenced until its own test, so that a condition shows one at a time.
FAULTS = [
    ("loopback", DNS, "HostnameMisresolved", "False", "own hostname resolves to 127.0.1.1"),
    ("nccl", PEERS, "InterfaceNotFound", "False", "NCCL_SOCKET_IFNAME=ens5 does not match the interfaces (eth0, lo)"),
    ("proxy", PEERS, "ClusterTrafficProxied", "True", "http_proxy is set, and no_proxy does not cover the head"),
    ("grpc", PEERS, "GRPCProxied", "False", "https_proxy is set, and no_proxy does not cover the head"),
    ("typo", DNS, "NameNotFound", "False", "demo-head.default.svc.cluster.local does not resolve"),
    ("stale", DNS, "WrongAddress", "False", f"resolves to {UNUSED_ADDRESS} instead of"),
    ("slow", DNS, "SlowDNS", "True", "takes over a second"),
    ("astray", PEERS, "WrongAdvertisedAddress", "False", "Ray advertises 127.0.0.2"),
]


def resolver(*servers, timeout):
    options = [{"name": "timeout", "value": str(timeout)}, {"name": "attempts", "value": "1"}]
    return {"dnsPolicy": "None", "dnsConfig": {"nameservers": servers, "options": options}}


def env(**variables):
    return {"env": [{"name": name, "value": value} for name, value in variables.items()]}


def on_the_node_s_network(ray, name, metrics_port):
    container = env(GLOO_SOCKET_IFNAME="eth0") | {"ports": [{"name": "metrics", "containerPort": metrics_port}]}
    placement = {"nodeSelector": {"kubernetes.io/hostname": "node2"}}
    return ray.group(name, container=container, hostNetwork=True, dnsPolicy="ClusterFirstWithHostNet", **placement)


@pytest.fixture(scope="module")
def broken(shared_ray):
    ray = shared_ray
    ray.wait_for_pods()
    head_service = f"demo-head-svc.{ray.namespace}.svc.cluster.local"
    installing = {"command": ["sleep infinity"]}  # the Ray container runs, with its environment, but no Ray
    groups = [
        # First, while their node has room.
        on_the_node_s_network(ray, "host1", 8081),
        on_the_node_s_network(ray, "host2", 8082),
        ray.group("loopback", hostname="trainer", hostAliases=[{"ip": "127.0.1.1", "hostnames": ["trainer"]}]),
        ray.group("nccl", idle=False, container=installing | env(NCCL_SOCKET_IFNAME="ens5")),
        ray.group("proxy", idle=False, container=installing | env(http_proxy="http://user:hunter2@127.0.0.1:9")),
        ray.group("typo", params={"address": "demo-head.default.svc.cluster.local:6379"}),
        # These two are really stuck in wait-gcs-ready.
        ray.group("grpc", idle=False, container=env(https_proxy="http://127.0.0.1:9", RAY_grpc_enable_http_proxy="1")),
        ray.group("stale", idle=False, hostAliases=[{"ip": UNUSED_ADDRESS, "hostnames": [head_service]}]),
        ray.group("slow", **resolver(UNUSED_ADDRESS, DNS_IP, timeout=2)),
        ray.group("astray", idle=False, params={"node-ip-address": "127.0.0.2"}),
        ray.group("flaky", **resolver(DNS_IP, timeout=1)),
    ]

    def enforce(level):
        label = f"pod-security.kubernetes.io/enforce={level}"
        ray.kube.kubectl("label", "--overwrite", "namespace", ray.namespace, label)

    enforce("privileged")
    with (
        ray.firewall(f"ip daddr {UNUSED_ADDRESS} drop"),  # or failed ARP would answer for it, some of the time
        ray.annotated("ignore", ",".join(fault[2] for fault in FAULTS)),
        ray.with_groups(*groups),
    ):
        yield ray
    enforce("restricted")
    ray.wait_until_healthy()


@pytest.mark.parametrize(("group", "condition", "reason", "status", "words"), FAULTS, ids=[f[0] for f in FAULTS])
def test_a_pod_that_is_set_up_wrongly(broken, group, condition, reason, status, words):
    ray = broken
    ignored = ray.resource()["metadata"]["annotations"]["rayvitals.io/ignore"].split(",")
    ray.annotate("ignore", ",".join(each for each in ignored if each != reason))
    try:
        assert words in ray.expect(condition, reason, *ray.pods_of(group), status=status)
        assert "hunter2" not in json.dumps([ray.resource()["status"], ray.events(), ray.metrics()])
    finally:
        ray.remove_groups(group)

    def has_recovered():
        found = ray.conditions()[condition]
        return found["status"] != "False" and found["reason"] != reason

    wait_for("the finding to go with the pod", has_recovered)


def test_a_resolver_that_drops_some_queries(broken):
    ray = broken
    (culprit,) = ray.pods_of("flaky")
    # A look-up is two queries, so this loses every other look-up.
    with ray.firewall(f"ip saddr {addresses([culprit])} udp dport 53 numgen inc mod 4 < 2 drop"):
        ray.expect(DNS, "IntermittentDNS", culprit, status="True")
    ray.wait_for(DNS, "True", "Resolved")


def test_pods_that_share_a_node_s_network_take_different_ports_and_are_told_apart(broken):
    ray = broken
    one, other = ray.pods_of("host1") + ray.pods_of("host2")
    assert one["status"]["podIP"] == other["status"]["podIP"]
    ray.wait_for(PEERS, "True", "Reachable")
    # The second to start finds 10002 taken.
    with ray.firewall(f"ip daddr {addresses([one])} tcp dport 10003 drop", hook="filter hook input priority raw"):
        message = ray.wait_for(PEERS, "False", "PodUnreachable")["message"]
    assert "part of the worker range (port 10003)" in message
    assert (name_of(one) in message) != (name_of(other) in message)
    ray.wait_for(PEERS, "True", "Reachable")
