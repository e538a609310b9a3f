"""Builds the rules' input: a sound manifest, which each test then breaks in one way."""

import copy

from rayvitals.model import text
from rayvitals.rules.review import review
from rayvitals.rules.subject import KINDS, Namespace

# For use in paths, which are dotted and start at the cluster's spec. One that starts with "/" starts at the root.
SHORT = {
    "head": "headGroupSpec",
    "worker": "workerGroupSpecs.0",
    "params": "rayStartParams",
    "pod": "template.spec",
    "ray": "template.spec.containers.0",
}
GONE = object()


def _group():
    ray = {"name": "ray", "image": "rayproject/ray:2.58.0", "resources": {"limits": {"cpu": "2", "memory": "8Gi"}}}
    return {"rayStartParams": {}, "template": {"spec": {"containers": [ray]}}}


def manifest(changes=None, kind="RayCluster"):
    spec = {
        "rayVersion": "2.58.0",
        "headGroupSpec": _group(),
        "workerGroupSpecs": [{"groupName": "gpu", "replicas": 2, "minReplicas": 0, "maxReplicas": 4, **_group()}],
    }
    for step in reversed(KINDS[kind]):
        spec = {step: spec}
    return changed({"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": "demo"}, "spec": spec}, changes)


def changed(resource, changes):
    """A list grows by the index after its last, and GONE removes."""
    resource = copy.deepcopy(resource)
    for path, value in (changes or {}).items():
        *parents, last = steps(path, resource["kind"])
        node = resource
        for step in parents:
            node = node[step] if isinstance(step, int) else node.setdefault(step, {})
        if value is GONE:
            del node[last]
        elif isinstance(last, int):
            node[last : last + 1] = [copy.deepcopy(value)]
        else:
            node[last] = copy.deepcopy(value)
    return resource


def steps(path, kind="RayCluster"):
    words = path[1:].split(".") if path.startswith("/") else ["spec", *KINDS[kind], *path.split(".")]
    spelled = []
    for word in words:
        is_short = word in SHORT and (len(spelled) == 1 + len(KINDS[kind])) == (word in ("head", "worker"))
        spelled += SHORT[word].split(".") if is_short and not path.startswith("/") else [word]
    return tuple(int(word) if word.isdigit() else word for word in spelled)


def env(**variables):
    return [{"name": name, "value": value} for name, value in variables.items()]


def annotated(annotations):
    return {"/metadata.annotations": {f"rayvitals.io/{name}": value for name, value in annotations.items()}}


def findings(changes=None, kind="RayCluster", **namespace):
    return review(manifest(changes, kind), Namespace(**namespace))


def said(changes=None, kind="RayCluster", **namespace):
    """As "severity reason"."""
    return [f"{each.severity} {each.reason.name}" for each in findings(changes, kind, **namespace)]


def where(changes, kind="RayCluster"):
    return [text.field_path(each.path) for each in findings(changes, kind)]
