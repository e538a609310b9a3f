"""Which directory takes the space."""

from collections.abc import Iterable

from rayvitals.model.gauges import Gauge
from rayvitals.model.sections.scratch import Usage
from rayvitals.model.state import Member
from rayvitals.model.text import few

NEGLIGIBLE = 0.02


def largest(usages: Iterable[Usage]) -> str | None:
    usage = max(usages, key=lambda usage: usage.largest_size, default=None)
    return usage.largest if usage and usage.largest_size else None


def sentences(shortages: Iterable[tuple[Member, Gauge]]) -> str:
    """To end a detail with. They hold no size, which would change the message as it moved."""
    directories, nodes, subject = [], [], "largest"
    for member, gauge in shortages:
        if not gauge.usages or gauge.kind == "memory":  # the object store's files have no names
            continue
        if gauge.kind == "inodes":
            subject, own = "fullest", sum(usage.files for usage in gauge.usages)
            directory: str | None = max(gauge.usages, key=lambda usage: usage.files).most_files
        else:
            directory, own = largest(gauge.usages), sum(usage.size for usage in gauge.usages)
        if own < gauge.used / 2 and all(usage.is_complete for usage in gauge.usages):
            nodes.append(member.node)
        if directory and own > NEGLIGIBLE * gauge.used:
            directories.append(directory)
    outside = f". Most of that is not in files that the probe sees: look on node {few(nodes)}" if nodes else ""
    return outside + (f". The {subject} directory in the pod is {few(directories)}" if directories else "")
