"""Faults in how one pod is set up to use the network. No connection between probes would show them."""

import statistics
from collections.abc import Iterator

from rayvitals.checks.common import wording
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.common.wording import Fault
from rayvitals.checks.network import reasons
from rayvitals.checks.network.sections import SETUP, NetworkSetup
from rayvitals.model import addresses
from rayvitals.model.finding import Finding
from rayvitals.model.text import few
from rayvitals.objects.pods import Member

MAX_CLOCK_SKEW = 5.0
# A cluster speaks plain HTTP and gRPC, so an HTTPS proxy catches nothing unless gRPC is told to use it.
HTTP_PROXIES = {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"}
GRPC_PROXIES = {"grpc_proxy", "https_proxy", "http_proxy"}


def findings(state: ClusterState) -> Iterator[Finding]:
    faults = [
        (member, fault)
        for member, setup in state.observed(SETUP)
        for check in (_advertised_address, _interface_choices, _proxies)
        for fault in check(state, member, setup)
    ]
    for finding in wording.on_pods(faults):
        # Groups often share their environment with a head that has no such card, and never trains.
        is_head_only = state.head and finding.culprits == (state.head.name,)
        is_harmless = finding.reason == reasons.INTERFACE_NOT_FOUND and is_head_only
        yield finding.as_warning() if is_harmless else finding
    yield from _clocks(state)


def _advertised_address(state: ClusterState, member: Member, setup: NetworkSetup) -> Iterator[Fault]:
    """Checks the address that Ray advertises. Using another of the pod's interfaces is deliberate, and allowed."""
    advertised = setup.advertised
    if not (advertised and addresses.parse(advertised) and member.addresses) or advertised in member.addresses:
        return
    if not setup.advertised_is_local or (addresses.is_loopback(advertised) and len(state.pods) > 1):
        what = f"Ray advertises {advertised}, which is not the {state.terms.pod}'s address"
        yield reasons.WRONG_ADVERTISED_ADDRESS, what


def nccl_finds_one(choice: str, interfaces: tuple[str, ...]) -> bool:
    """Whether NCCL_SOCKET_IFNAME matches an interface. It lists prefixes; ^ negates them, and = makes them exact."""
    excludes = choice.startswith("^")
    is_exact = choice.removeprefix("^").startswith("=")
    names = tuple(filter(None, (item.partition(":")[0] for item in choice.lstrip("^=").split(","))))
    return any((each in names if is_exact else each.startswith(names)) != excludes for each in interfaces)


def gloo_finds_all(choice: str, interfaces: tuple[str, ...]) -> bool:
    return set(filter(None, choice.split(","))) <= set(interfaces)


def _interface_choices(_state: ClusterState, _member: Member, setup: NetworkSetup) -> Iterator[Fault]:
    for variable, is_met in (("NCCL_SOCKET_IFNAME", nccl_finds_one), ("GLOO_SOCKET_IFNAME", gloo_finds_all)):
        choice = setup.interface_choices.get(variable)
        if choice and not is_met(choice, setup.interfaces):
            what = f"{variable}={choice} does not match the interfaces ({few(setup.interfaces)})"
            yield reasons.INTERFACE_NOT_FOUND, what


def is_exempt(host: str, no_proxy: tuple[str, ...]) -> bool:
    """Whether no_proxy covers the host, by the most lenient client's rules, so that a finding holds for all."""
    suffixes = [entry.lower().lstrip("*.") for entry in no_proxy]
    by_name = any(f".{host.lower()}".endswith(f".{suffix}") for suffix in suffixes if suffix)
    return "*" in no_proxy or by_name or any(addresses.is_in(host, entry) for entry in no_proxy)


def _proxies(state: ClusterState, member: Member, setup: NetworkSetup) -> Iterator[Fault]:
    peers = "pod addresses" if state.on_kubernetes else "the nodes' addresses"
    hosts = {"the head Service": state.head_name_for(member), peers: next(iter(member.addresses), None)}
    caught = " or ".join(what for what, host in hosts.items() if host and not is_exempt(host, setup.no_proxy))
    for_grpc = GRPC_PROXIES.intersection(setup.proxies) if setup.grpc_uses_proxy else None
    variables = for_grpc or HTTP_PROXIES.intersection(setup.proxies)
    if caught and variables:
        reason = reasons.GRPC_PROXIED if for_grpc else reasons.HTTP_PROXIED
        yield reason, f"{few(variables)} is set, and no_proxy does not cover {caught}"


def _clocks(state: ClusterState) -> Iterator[Finding]:
    offsets = [(member, report.clock_offset) for member, report in state.reporting if report.clock_offset is not None]
    if not offsets:
        return
    # Each is measured from the controller's clock, which breaks a tie.
    values = [offset for _, offset in offsets]
    usual = min(statistics.median_low(values), statistics.median_high(values), key=abs)
    for sign, way in ((1, "ahead of"), (-1, "behind")):
        if nodes := [member.node for member, offset in offsets if sign * (offset - usual) > MAX_CLOCK_SKEW]:
            detail = f"The clock of node {few(nodes)} is over {MAX_CLOCK_SKEW:.0f} s {way} the others"
            yield Finding.of(reasons.CLOCK_SKEW, detail, nodes)
