"""What the injector pinned in the pod spec, and what the controller's last reply asked for."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

Json = dict[str, Any]

VARIABLE = "PROBE_SETTINGS"


class Settings(NamedTuple):
    controller_hosts: list[str]
    controller_port: int
    controller_name: str
    ca: str
    token_path: str
    ray_container: str
    live: bool
    head_name: str | None
    reserved_ports: list[int]
    memory_cap: int

    @classmethod
    def parse(cls, text: str) -> Settings:
        values = json.loads(text)
        return cls(*(values[field] for field in cls._fields))


class Target(NamedTuple):
    peer: str
    kind: str
    address: str
    port: int
    protocol: str


class Plan(NamedTuple):
    """The defaults are what a probe does while it has no controller."""

    names: tuple[str, ...] = ()
    targets: tuple[Target, ...] = ()
    borrow: tuple[tuple[int, ...], ...] = ()
    endpoints: tuple[tuple[str, int], ...] = ()
    check_hostname: bool = False
    temp_dir: str = "/tmp/ray"
    scratch_paths: tuple[str, ...] = ()
    spill_dirs: tuple[str, ...] = ()
    store_dir: str | None = None
    counted: tuple[tuple[str, int], ...] = ()
    min_free: tuple[int, float] = (0, 0.0)
    code_paths: tuple[str, ...] = ()
    code_questions: tuple[tuple[str, tuple[int, ...]], ...] = ()
    data: Json | None = None
    inventory_digest: str | None = None
    paused: bool = False
    expired: bool = False  # set by the probe, when the controller has been away too long

    @classmethod
    def parse(cls, reply: Json) -> Plan:
        """The controller may be newer than this probe or, after a rollback, older."""
        return cls(
            names=tuple(reply["names"]),
            targets=tuple(Target(*(target[field] for field in Target._fields)) for target in reply["targets"]),
            borrow=tuple(map(tuple, reply["borrow"])),
            endpoints=tuple((host, port) for host, port in reply["endpoints"]),
            check_hostname=reply["check_hostname"],
            temp_dir=reply["temp_dir"],
            scratch_paths=tuple(reply["scratch_paths"]),
            spill_dirs=tuple(reply.get("spill_dirs", ())),
            store_dir=reply.get("store_dir"),
            counted=tuple(reply.get("counted", {}).items()),
            min_free=tuple(reply.get("min_free", (0, 0.0))),
            code_paths=tuple(reply.get("code_paths", ())),
            code_questions=tuple((tree, tuple(asked)) for tree, asked in reply.get("code_questions", {}).items()),
            data=reply.get("data"),
            inventory_digest=reply["inventory_digest"],
            paused=reply["paused"],
        )
