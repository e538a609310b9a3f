"""Reads another process's resource limits and status."""

from __future__ import annotations

import re

from rayvitals_probe.processes import Process


def soft_limit(process: Process, name: str) -> int | None:
    """None if it is unlimited."""
    return _number(rf"Max {name}", process.read("limits"))


def status_field(process: Process, name: str) -> int | None:
    return _number(rf"{name}:", process.read("status"))


def _number(label: str, text: str) -> int | None:
    match = re.search(rf"^{label}\s+(\d+)", text, re.MULTILINE)
    return int(match[1]) if match else None
