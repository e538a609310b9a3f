"""DNSResolvable: the names that Ray needs resolve, to the right addresses."""

import re
from collections.abc import Iterator

from rayvitals.checks import planner
from rayvitals.checks.common import grace, unobserved, wording
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.network import endpoints
from rayvitals.model import addresses, reasons
from rayvitals.model.conditions import Severity
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import Reason
from rayvitals.model.text import few
from rayvitals.objects.pods import Member
from rayvitals.protocol.report import Report
from rayvitals.protocol.sections.network import Lookup

# Seconds, which is to say a second round: resolvers drop a query now and then.
CONFIRMED_AFTER = 4
# Separate runs of failed or slow look-ups, among the last dozen.
INTERMITTENT_RUNS = 3
HISTORY_SECONDS = 60
# Seconds of failure after which a resolver that used to come and go is taken to have gone.
GONE_AFTER = 30
SLOW_ROUNDS = "sss"

Fault = tuple[Reason, str]


def judge(state: ClusterState) -> Iterator[Finding]:
    head = state.head
    if head is None:
        return  # a headless Service rightly has no address then
    faults: list[tuple[Member, Fault]] = []
    unseen, settling = [], []
    for member in state.members.values():
        report = state.report_of(member)
        if report is None or not _is_observed(state, member, report):
            unseen.append(member)
        if report is None:
            continue
        lookup = _lookup_of(state, member, report)
        found = [_head_name(state, head, member, lookup) if lookup else None, _own_name(state, member, report)]
        for fault in filter(None, found):
            if young := _too_young_to_blame(state, head, member, fault):
                settling.append(young)
            elif fault[0] == reasons.CONFIRMING:
                yield Finding.of(reasons.CONFIRMING)
            else:
                faults.append((member, fault))
    for finding in wording.on_pods(faults):
        # Debian and Ubuntu set a machine up that way, and Ray itself does not mind.
        is_usual = finding.reason == reasons.HOSTNAME_MISRESOLVED and not state.on_kubernetes
        yield finding.model_copy(update={"severity": Severity.WARNING}) if is_usual else finding
    yield from endpoints.findings(state, endpoints.OF_RESOLVING)
    yield from unobserved.explain(state, unseen, "look-ups of the head Service and its own hostname")
    yield from unobserved.starting(settling)
    yield Finding.of(reasons.RESOLVED)


def _is_observed(state: ClusterState, member: Member, report: Report) -> bool:
    dials_a_name = (member.is_head and state.on_kubernetes) or member.ray.head_name is not None
    if dials_a_name and _lookup_of(state, member, report) is None:
        return False
    has_hostname = report.hostname is not None and (report.hostname.outcome != "no-answer" or not state.on_kubernetes)
    return has_hostname or not planner.needs_own_hostname(member)


def _lookup_of(state: ClusterState, member: Member, report: Report) -> Lookup | None:
    for lookup in report.lookups or ():
        # The head's spelling changes as the first worker comes and the last one goes.
        if lookup.name == state.head_name_for(member) or (member.is_head and state.service_named(lookup.name)):
            return lookup
    return None


def _head_name(state: ClusterState, head: Member, member: Member, lookup: Lookup) -> Fault | None:
    name, service = lookup.name, state.service_named(lookup.name)
    # A name that is not the head Service's only has to resolve.
    expected = (service.addresses or head.addresses) if service else ()
    if expected and (wrong := set(lookup.addresses) - set(expected)):
        return reasons.WRONG_ADDRESS, f"{name} resolves to {few(wrong)} instead of {few(expected)}"
    if len(re.findall(r"[xs]+", lookup.history)) >= INTERMITTENT_RUNS and lookup.lasted < GONE_AFTER:
        return reasons.INTERMITTENT_DNS, f"look-ups of {name} fail or stall some of the time"
    if lookup.outcome == "ok":
        is_slow = lookup.history.endswith(SLOW_ROUNDS)
        return (reasons.SLOW_DNS, f"each look-up of {name} takes over a second") if is_slow else None
    if lookup.lasted < CONFIRMED_AFTER:
        return reasons.CONFIRMING, ""
    if lookup.outcome == "no-answer":
        return (
            reasons.RESOLVER_UNREACHABLE,
            f"the resolver gives no answer for {name}{wording.policies(state, [member])}",
        )
    if service and not service.addresses and service.has_endpoints is False:
        return reasons.NO_ENDPOINTS, f"{name} does not resolve, because the headless Service has no endpoints"
    return reasons.NAME_NOT_FOUND, f"{name} does not resolve"


def _own_name(state: ClusterState, member: Member, report: Report) -> Fault | None:
    """Gloo advertises what the hostname resolves to, unless it is told which interface to use."""
    own = report.hostname
    if own is None or (report.wiring and "GLOO_SOCKET_IFNAME" in report.wiring.interface_choices):
        return None
    if not state.on_kubernetes and len(state.members) == 1:
        return None
    # A pod's name is in its own /etc/hosts, so there a silent resolver is another fault.
    if own.outcome == "no-such-name" or (own.outcome == "no-answer" and not state.on_kubernetes):
        return reasons.HOSTNAME_MISRESOLVED, "the pod's own hostname does not resolve"
    wrong = {*filter(addresses.is_loopback, own.addresses), *own.foreign} - set(member.addresses)
    return (reasons.HOSTNAME_MISRESOLVED, f"the pod's own hostname resolves to {few(wrong)}") if wrong else None


def _too_young_to_blame(state: ClusterState, head: Member, member: Member, fault: Fault) -> Member | None:
    # A new head or Service changes the right answer, and caches hold the old one for 30 s.
    patience = grace.NETWORK_GRACE + (HISTORY_SECONDS if fault[0] == reasons.INTERMITTENT_DNS else 0)
    is_head_new = min([state.age_of(head), *(state.now - each.created_at for each in state.services)]) < patience
    if is_head_new or (fault[0] == reasons.NO_ENDPOINTS and grace.is_ray_starting(state, head)):
        return head
    return member if state.age_of(member) < patience else None
