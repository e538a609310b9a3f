"""Findings about the paths between pods: where they fail, on which ports, and how."""

from collections.abc import Iterator

from rayvitals.checks.common import wording
from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.network import reasons
from rayvitals.checks.network.connections import Connection, Connections
from rayvitals.checks.network.scopes import Extent, Fault, Scope, find_faults
from rayvitals.model.conditions import Reason
from rayvitals.model.finding import Finding
from rayvitals.model.text import few

BLOCKED_REASONS = {
    Extent.LINK: reasons.PEER_UNREACHABLE,
    Extent.POD: reasons.POD_UNREACHABLE,
    Extent.NODE_PAIR: reasons.NODE_PAIR_UNREACHABLE,
    Extent.NODE: reasons.NODE_UNREACHABLE,
    Extent.NODE_AND_ITS_PODS: reasons.NODE_UNREACHABLE,
    Extent.GROUP: reasons.GROUP_UNREACHABLE,
    Extent.ACROSS_NODES: reasons.PORTS_BLOCKED,
    Extent.EVERYWHERE: reasons.PORTS_BLOCKED,
}
# These keep their own reason whatever their scope, which fills in the {}.
SYMPTOMS = {
    "large-lost": (reasons.MTU_BLACK_HOLE, "Small packets pass {}, but full-size ones are lost"),
    "wrong-reply": (reasons.CONNECTION_INTERCEPTED, "Connections {} are accepted, but not by Ray or the probe"),
    "other-family": (
        reasons.OTHER_FAMILY_UNREACHABLE,
        "Connections {} fail in the address family that Ray does not use",
    ),
}
PORT_CLASSES = {
    "gcs": "the GCS port",
    "raylet": "the raylet's ports",
    "worker": "worker ports",
    "ephemeral": "ephemeral ports",
}


def findings(state: ClusterState, connections: Connections, failed: list[Connection]) -> Iterator[Finding]:
    by_symptom = wording.group_by(failed, _symptom)
    blocked_pairs = {conn.pair for conn in by_symptom.get("blocked", ())}
    only_gcs: list[Connection] = []
    for symptom, conns in sorted(by_symptom.items()):
        if symptom != "blocked":  # on a blocked path, anything else is the same fault
            conns = [conn for conn in conns if conn.pair not in blocked_pairs]
        kinds = {conn.edge.kind for conn in conns}
        failing = blocked_pairs if symptom == "blocked" else {conn.pair for conn in conns}
        same_kinds = (conn for conn in connections.working if conn.edge.kind in kinds)
        working = {conn.pair for conn in same_kinds if conn.source is not conn.peer}
        for fault in find_faults(state.members, failing, working - connections.failing_pairs):
            own = conns if len(fault.pairs) == len(failing) else [conn for conn in conns if conn.pair in fault.pairs]
            if symptom == "blocked" and all(conn.edge.kind == "gcs" for conn in own):
                only_gcs += own
            else:
                yield _finding(state, connections, symptom, fault, own)
    if only_gcs:
        yield _gcs_blocked(state, only_gcs)


def _symptom(conn: Connection) -> str:
    if conn.edge.kind == "other-family":
        return conn.edge.kind
    return conn.edge.outcome if conn.edge.outcome in SYMPTOMS else "blocked"


def _gcs_blocked(state: ClusterState, conns: list[Connection]) -> Finding:
    """Only the GCS port is blocked, which keeps a worker in `wait-gcs-ready`."""
    head, sources = conns[0].peer, [conn.source for conn in conns]
    who = few(map(wording.name_with_node, sources))
    detail = f"{who} cannot connect to the GCS on port {head.ray.gcs_port} of {wording.name_with_node(head)}"
    detail += wording.policies(state, sources, [head])
    return Finding.of(reasons.HEAD_UNREACHABLE, detail, [source.name for source in sources])


def _finding(
    state: ClusterState, connections: Connections, symptom: str, fault: Fault, conns: list[Connection]
) -> Finding:
    where, culprits = _place(state, fault.scope) if fault.scope else _scattered(conns)
    reason: Reason = BLOCKED_REASONS[fault.scope.extent if fault.scope else Extent.LINK]
    if reason == reasons.POD_UNREACHABLE and not state.on_kubernetes:
        reason = reasons.NODE_UNREACHABLE
    still_open = [conn for conn in connections.working if conn.pair in fault.pairs and conn.edge.kind in PORT_CLASSES]
    if symptom in SYMPTOMS:
        reason, template = SYMPTOMS[symptom]
        ports = f", on {_ports(conns, still_open)}" if symptom == "wrong-reply" and still_open else ""
        return Finding.of(reason, template.format(where) + ports, culprits)
    policies = wording.policies(state, (conn.source for conn in conns), (conn.peer for conn in conns))
    return Finding.of(reason, f"Connections fail {where}, on {_ports(conns, still_open)}{policies}", culprits)


def _place(state: ClusterState, scope: Scope) -> tuple[str, list[str]]:
    if not scope.subjects:
        return f"between all {state.terms.pod}s" if scope.extent is Extent.EVERYWHERE else "between all nodes", []
    if scope.extent in (Extent.LINK, Extent.POD):
        pods = [state.members[subject] for subject in scope.subjects]
        if scope.direction == "both":
            pods.sort(key=lambda pod: pod.name)
        names, labels = [pod.name for pod in pods], list(map(wording.name_with_node, pods))
    else:
        names = list(scope.subjects)
        labels = [f"{'group' if scope.extent is Extent.GROUP else 'node'} {name}" for name in names]
    if len(labels) == 1:
        return f"{'to and from' if scope.direction == 'both' else scope.direction} {labels[0]}", names
    if labels[0] == labels[1]:
        return f"between the {state.terms.pod}s of {labels[0]}", names
    return ("between {} and {}" if scope.direction == "both" else "from {} to {}").format(*labels), names


def _scattered(conns: list[Connection]) -> tuple[str, list[str]]:
    links = {tuple(sorted((conn.source.name, conn.peer.name))) for conn in conns}
    return f"between {few(map(' and '.join, links), separator='; ')}", [name for link in links for name in link]


def _ports(failed: list[Connection], still_open: list[Connection]) -> str:
    if not still_open:
        return "every port"
    by_kind = wording.group_by(failed, lambda conn: conn.edge.kind)
    classes = []
    for kind, words in PORT_CLASSES.items():
        if kind == "worker" and kind in by_kind and any(conn.edge.kind == kind for conn in still_open):
            classes.append(f"part of the worker range (port {few(str(conn.edge.port) for conn in by_kind[kind])})")
        elif kind in by_kind:
            classes.append(words)
    return " and ".join(filter(None, [", ".join(classes[:-1]), classes[-1]])) + " only"
