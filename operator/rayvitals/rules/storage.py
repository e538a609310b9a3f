"""Whether declared paths are mounted, claims can be shared, and object URIs are well formed."""

import re
from collections import defaultdict
from collections.abc import Iterator

from rayvitals.model import locations, names, reasons
from rayvitals.model.finding import Finding
from rayvitals.model.text import few, nearest
from rayvitals.rules.fields import SECRET_NAME, Field, redacted
from rayvitals.rules.subject import Group, Mount, Subject

HOSTNAME = "kubernetes.io/hostname"
MAX_SUGGESTIONS = 20


def check(subject: Subject) -> Iterator[Finding]:
    policy = subject.policy
    for path in dict.fromkeys((*policy.shared_paths, *policy.data_paths, *policy.code_paths, *policy.scratch_paths)):
        if not locations.is_object_uri(path):
            yield from _shared(subject, path) if path in policy.shared_paths else _mounted_alike(subject, path)
    yield from _claims(subject)
    yield from _uris(subject)


def _mounted_alike(subject: Subject, path: str) -> Iterator[Finding]:
    """A path that no group mounts may be in the image, so only a difference between groups is reported."""
    mounted_in = [group.name for group in subject.groups if group.mount_of(path)]
    problem = f"the declared {redacted(path)} is on a volume in {few(mounted_in)}, but not here"
    for group in subject.groups if mounted_in else ():
        if not group.mount_of(path):
            yield group.ray["volumeMounts"].finding(reasons.PATH_NOT_MOUNTED, problem, is_sure=False)


def _shared(subject: Subject, path: str) -> Iterator[Finding]:
    if subject.max_pods(subject.groups) < 2:
        return
    first: tuple[str, Mount] | None = None
    for group in subject.groups:
        mount, the_path = group.mount_of(path), f"the shared path {redacted(path)}"
        if mount is None:
            problem = f"{the_path} is on no volume"  # unless the user's command mounts something there
            yield group.ray["volumeMounts"].finding(reasons.PATH_NOT_MOUNTED, problem, is_sure=not group.command)
        elif mount.is_read_only:
            yield mount.field.finding(reasons.PATH_NOT_MOUNTED, f"{the_path} is read-only", "Mount it writable")
        elif (mount.volume["emptyDir"] or mount.volume["ephemeral"]) and not mount.field["mountPropagation"]:
            problem = f"{the_path} is on a volume that each pod has for itself"
            yield mount.field["name"].finding(reasons.PATH_NOT_MOUNTED, problem, is_sure=not group.command)
        elif first and _claim_of(first[1].volume) and _claim_of(mount.volume) not in ("", _claim_of(first[1].volume)):
            problem = f"{the_path} is on another claim than in {first[0]}"
            yield mount.field["name"].finding(reasons.PATH_NOT_MOUNTED, problem, is_sure=False)
        else:
            first = first or (group.name, mount)


def _claim_of(volume: Field) -> str:
    return volume["persistentVolumeClaim"]["claimName"].text


def _claims(subject: Subject) -> Iterator[Finding]:
    users: dict[str, list[tuple[Group, Field]]] = defaultdict(list)
    for group in subject.groups:
        for name, volume in {_claim_of(volume): volume for volume in group.pod["volumes"].items}.items():
            users[name].append((group, volume["persistentVolumeClaim"]["claimName"]))
    users.pop("", None)
    known = subject.namespace.claims
    for number, (name, uses) in enumerate(users.items()):
        field, groups = uses[-1][1], [group for group, _ in uses]
        if name not in known:
            if subject.namespace.has_no_other_claims:
                close = nearest(name, known, cutoff=0.8) if number < MAX_SUGGESTIONS else None
                problem = "there is no such claim, so the pods stay Pending"
                yield field.finding(reasons.CLAIM_NOT_FOUND, problem, f"Did you mean {close}?" if close else "")
        elif subject.max_pods(groups) > 1:
            yield from _shareable(field, set(known[name]), groups)


def _shareable(field: Field, modes: set[str], groups: list[Group]) -> Iterator[Finding]:
    nodes = {group.pod["nodeName"].text or group.pod["nodeSelector"][HOSTNAME].text for group in groups}
    is_on_one_node = (len(nodes) == 1 and "" not in nodes) or any(g.pod["affinity"]["podAffinity"] for g in groups)
    if modes == {"ReadWriteOncePod"}:
        yield field.finding(reasons.CLAIM_NOT_SHAREABLE, "it is ReadWriteOncePod, and more than one pod mounts it")
    elif modes == {"ReadWriteOnce"} and not is_on_one_node:
        problem = "it is ReadWriteOnce, so of the pods that mount it, those on a second node never start"
        yield field.finding(reasons.CLAIM_NOT_SHAREABLE, problem, is_sure=len(nodes - {""}) > 1)


def _uri_mistake(uri: str) -> str | None:
    match = re.match(r"(?i)(s3|gs):(/*)([^/?]*)([^?]*)", uri)
    if match is None or not match[2]:
        return None
    if match[2] != "//" or not match[3]:
        return f"a bucket must follow {match[1]}://"
    if match[4].startswith("//"):
        return 'a doubled slash makes the key start with "/"'
    return "the key has a doubled slash" if "//" in match[4].rstrip("/") else None


def _uris(subject: Subject) -> Iterator[Finding]:
    for name, declared in (("data-paths", subject.policy.data_paths), ("shared-paths", subject.policy.shared_paths)):
        for uri in declared:
            if mistake := _uri_mistake(uri):
                field = subject.annotations[names.PREFIX + name]
                which = "" if field.text.strip() == uri else f"in {redacted(uri)}, "
                yield field.finding(reasons.MALFORMED_URI, f"{which}{mistake}, and pyarrow refuses that")
    for group in subject.groups:
        for name in group.env:
            if not SECRET_NAME.search(name) and (mistake := _uri_mistake(group.variable(name) or "")):
                yield group.env[name]["value"].finding(reasons.MALFORMED_URI, mistake, is_sure=False)
