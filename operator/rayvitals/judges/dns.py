"""DNSResolvable: the head Service resolves, to the right address."""

from collections import defaultdict
from collections.abc import Iterator

from rayvitals.judges import gaps
from rayvitals.model import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.reasons import Reason
from rayvitals.model.report import Lookup
from rayvitals.model.state import ClusterState, Member
from rayvitals.model.text import few

# Seconds, which is to say a second round: resolvers drop a query now and then.
CONFIRMED_AFTER = 4


def judge(state: ClusterState) -> Iterator[Finding]:
    if state.head is None:
        return  # a headless Service rightly has no address then
    unobserved, settling = [], []
    faults: dict[tuple[Reason, str], list[str]] = defaultdict(list)
    for member in state.members.values():
        if member.ray.head_name is None and not member.is_head:
            continue  # it dials an address
        lookup = _lookup_of(state, member)
        if lookup is None:
            unobserved.append(member)
        elif fault := _fault(state, lookup):
            if young := _too_young_to_blame(state, member):
                settling.append(young)
            elif lookup.outcome == "ok" or lookup.lasted >= CONFIRMED_AFTER:
                faults[fault].append(member.name)
            else:
                yield Finding.of(reasons.CONFIRMING)
    for (reason, what), pods in faults.items():
        yield Finding.of(reason, f"On {few(pods)}, {what}", pods)
    yield from gaps.explain(state, unobserved, "a look-up of the head Service")
    yield from gaps.starting(settling)
    yield Finding.of(reasons.RESOLVED)


def _lookup_of(state: ClusterState, member: Member) -> Lookup | None:
    report = state.report_of(member)
    for lookup in (report.lookups if report else None) or ():
        # The head's spelling changes as the first worker comes and the last one goes.
        if lookup.name == state.head_name_for(member) or (member.is_head and state.service_named(lookup.name)):
            return lookup
    return None


def _fault(state: ClusterState, lookup: Lookup) -> tuple[Reason, str] | None:
    if lookup.outcome == "no-such-name":
        return reasons.NAME_NOT_FOUND, f"{lookup.name} does not resolve"
    if lookup.outcome == "no-answer":
        return reasons.RESOLVER_UNREACHABLE, f"the resolver gives no answer for {lookup.name}"
    expected = _right_addresses(state, lookup.name)
    wrong = set(lookup.addresses) - set(expected)
    if expected and wrong:
        return reasons.WRONG_ADDRESS, f"{lookup.name} resolves to {few(wrong)} instead of {few(expected)}"
    return None


def _right_addresses(state: ClusterState, name: str) -> tuple[str, ...]:
    """None are known for a name that is not the head Service's: it only has to resolve."""
    service = state.service_named(name)
    return (service.addresses or state.head.addresses) if service and state.head else ()


def _too_young_to_blame(state: ClusterState, member: Member) -> Member | None:
    """A new head or Service changes the right answer, and caches hold the old one for 30 s."""
    head = state.head
    if head:
        service_ages = [state.now - service.created_at for service in state.services]
        if min([state.age_of(head), *service_ages]) < gaps.NETWORK_GRACE:
            return head
    return member if state.age_of(member) < gaps.NETWORK_GRACE else None
