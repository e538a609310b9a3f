"""Ray's temp and spill directories."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from rayvitals.model import reasons
from rayvitals.model.finding import Finding
from rayvitals.model.paths import is_within
from rayvitals.objects import raypod
from rayvitals.protocol.report import DEFAULT_TEMP_DIR
from rayvitals.rules import memory
from rayvitals.rules.fields import Field, redacted
from rayvitals.rules.subject import Group, Subject

# A socket's path may have at most 107 bytes, and Ray appends the session's folder and the socket's name.
LONGEST_TEMP_DIR = 49


class Directory(NamedTuple):
    path: str
    source: Field  # absent for Ray's default


def check(subject: Subject) -> Iterator[Finding]:
    head = subject.head
    heads_temp, heads_spills = _temp_dir(head), _spill_dirs(head)
    on_heads_volume = {each.path for each in (heads_temp, *heads_spills) if each and head.mount_of(each.path)}
    for group in subject.groups:
        own_temp, own_spills = _temp_dir(group), _spill_dirs(group)
        temp = own_temp if group.is_head or "temp-dir" in group.params else heads_temp
        if own_temp and own_temp.source:
            yield from _usable(own_temp)
        if not group.is_started_by_kuberay or not temp or not temp.path.startswith("/"):
            continue
        if why := _why_read_only(subject, group, temp.path):
            is_known = bool(temp.source) or not head.ray["envFrom"].items  # which may set RAY_TMPDIR
            problem = f"Ray cannot write to its temp directory {redacted(temp.path)}"
            yield why.finding(reasons.TEMP_DIR_UNUSABLE, problem, "Mount an emptyDir there", is_sure=is_known)
            continue
        for spill in own_spills or heads_spills or [temp]:
            yield from _room_to_spill(subject, group, spill.path)
        for directory in (*([] if temp is own_temp else [temp]), *([] if own_spills else heads_spills)):
            is_in_tmp = is_within(directory.path, "/tmp")
            if not is_in_tmp and directory.path in on_heads_volume and not group.mount_of(directory.path):
                problem = f"workers use the head's {redacted(directory.path)}, and only the head has a volume there"
                yield group.ray["volumeMounts"].finding(reasons.DIRECTORY_NOT_ON_WORKERS, problem)


def _temp_dir(group: Group) -> Directory | None:
    """None if the spec does not show it."""
    if "temp-dir" in group.params:
        path = group.param("temp-dir")
        return Directory(path, group.params["temp-dir"]) if path else None
    for name in ("RAY_TMPDIR", "TMPDIR") if group.is_head else ():
        if name in group.env:
            parent = group.variable(name)
            return Directory(posixpath.join(parent, "ray"), group.env[name]["value"]) if parent else None
    return Directory(DEFAULT_TEMP_DIR, Field(None)) if group.is_started_by_kuberay else None


def _spill_dirs(group: Group) -> list[Directory]:
    variables = {name: group.variable(name) or "" for name in group.env if name.startswith("RAY_object_spilling")}
    paths = raypod.spill_dirs(group.param("object-spilling-directory"), group.param("system-config") or "", variables)
    return [Directory(path, group.field["rayStartParams"]) for path in paths]


def _usable(temp: Directory) -> Iterator[Finding]:
    if not temp.path.startswith("/"):
        yield temp.source.finding(reasons.TEMP_DIR_UNUSABLE, "Ray needs an absolute path", "Start it with /")
    elif len(temp.path.rstrip("/").encode(errors="replace")) > LONGEST_TEMP_DIR:
        problem = "the paths of Ray's sockets in it would pass the system's limit of 107 bytes"
        yield temp.source.finding(reasons.TEMP_DIR_UNUSABLE, problem, "Keep it under 40 characters")


def _why_read_only(subject: Subject, group: Group, path: str) -> Field | None:
    if mount := group.mount_of(path):
        return mount.field if mount.is_read_only else None
    if is_within(path, "/dev/shm") or (subject.gets_log_volume(group) and is_within(path, DEFAULT_TEMP_DIR)):
        return None
    root = group.ray["securityContext"]["readOnlyRootFilesystem"]
    return root if root.is_true else None


def _room_to_spill(subject: Subject, group: Group, path: str) -> Iterator[Finding]:
    spills_to, mount, store = f"Ray spills to {redacted(path)}", group.mount_of(path), memory.object_store(group) or 0
    if why := _why_read_only(subject, group, path):
        yield why.finding(reasons.NOWHERE_TO_SPILL, f"{spills_to}, which is read-only")
        return
    if mount and not mount.volume["emptyDir"]:
        return
    size_limit = mount.volume["emptyDir"]["sizeLimit"] if mount else Field(None)
    if mount and mount.is_in_memory:
        if not size_limit:
            problem = f"{spills_to}, which frees no memory"
            yield mount.volume["emptyDir"]["medium"].finding(reasons.NOWHERE_TO_SPILL, problem, is_sure=False)
        return
    for limit in (size_limit, group.ray["resources"]["limits"]["ephemeral-storage"]):
        if (room := limit.amount) and room < store / 2:
            problem = f"{spills_to}, and this holds under half of its object store; past it, the pod is evicted"
            yield limit.finding(reasons.NOWHERE_TO_SPILL, problem, "Raise it, or spill to a volume", is_sure=False)
            return
