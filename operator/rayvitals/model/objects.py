"""Turns Kubernetes objects into the little that is kept of them."""

import re
from dataclasses import dataclass
from datetime import datetime

from rayvitals.model import health, names, raypod, storage
from rayvitals.model.base import Json
from rayvitals.model.state import HeadService, Member, Refusal, Sidecar, Versions

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_VERSIONS = r"was started with:\s+Ray: (\d[\w.+-]{0,40})\s+Python: (\d[\w.+-]{0,40})"
_VERSION_MISMATCH = re.compile(rf"Version mismatch: The cluster {_VERSIONS}\s+This process on .{{0,200}}?{_VERSIONS}")


@dataclass(frozen=True, slots=True, kw_only=True)
class RayCluster:
    uid: str
    namespace: str
    name: str
    resource_version: str
    generation: int
    annotations: dict[str, str]
    owner_uid: str | None
    suspended: bool
    deleting: bool
    template_images: dict[str, str]
    conditions: list[Json]  # ours alone
    manifest: Json  # what the rules read

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def our_annotations(resource: Json) -> dict[str, str]:
    annotations = resource["metadata"].get("annotations") or {}
    return {key: value for key, value in annotations.items() if key.startswith(names.PREFIX)}


def namespace_is_covered(label: str | None, *, opt_in: bool) -> bool:
    """Must agree with the namespaceSelector of the chart's webhook."""
    return label == "true" if opt_in else label != "false"


def ray_cluster(resource: Json) -> RayCluster:
    metadata = resource["metadata"]
    owner = raypod.controlling_owner(resource, "RayJob", "RayService")
    conditions = resource.get("status", {}).get("conditions") or ()
    return RayCluster(
        uid=metadata["uid"],
        namespace=metadata["namespace"],
        name=metadata["name"],
        resource_version=metadata["resourceVersion"],
        generation=metadata["generation"],
        annotations=our_annotations(resource),
        owner_uid=owner["uid"] if owner else None,
        suspended=bool(resource.get("spec", {}).get("suspend")),
        deleting="deletionTimestamp" in metadata,
        template_images=_template_images(resource.get("spec", {})),
        conditions=[condition for condition in conditions if condition["type"].startswith(names.PREFIX)],
        manifest={
            "kind": "RayCluster",
            "metadata": {
                "name": metadata["name"],
                "labels": metadata.get("labels", {}),
                "annotations": {k: v for k, v in metadata.get("annotations", {}).items() if k != LAST_APPLIED},
            },
            "spec": resource.get("spec", {}),
        },
    )


def access_modes(claim: Json) -> tuple[str, ...]:
    """A bound claim has those of its volume, which may be more than it asked for."""
    return tuple(claim.get("status", {}).get("accessModes") or claim["spec"].get("accessModes", ()))


def _template_images(spec: Json) -> dict[str, str]:
    groups = {group.get("groupName", ""): group for group in spec.get("workerGroupSpecs") or ()}
    groups[names.HEAD_GROUP] = spec.get("headGroupSpec", {})
    containers = {name: group.get("template", {}).get("spec", {}).get("containers") for name, group in groups.items()}
    return {name: listed[0].get("image", "") for name, listed in containers.items() if listed}


def head_service(service: Json) -> HeadService:
    metadata = service["metadata"]
    return HeadService(
        name=metadata["name"],
        namespace=metadata["namespace"],
        created_at=_seconds(metadata["creationTimestamp"]),
        addresses=tuple(address for address in service["spec"].get("clusterIPs", ()) if address != "None"),
        ports=tuple(port["port"] for port in service["spec"].get("ports", ())),
    )


def has_ready_endpoint(endpoint_slice: Json) -> bool:
    endpoints = endpoint_slice.get("endpoints") or ()
    return any(endpoint.get("conditions", {}).get("ready", True) for endpoint in endpoints)


def member(pod: Json) -> Member:
    metadata, status = pod["metadata"], pod.get("status", {})
    container = raypod.ray_container(pod)
    ray_status = raypod.named(status.get("containerStatuses"), container["name"]) or {}
    sidecar_status = raypod.named(status.get("initContainerStatuses"), names.SIDECAR) or {}
    sidecar = _sidecar(pod)
    return Member(
        id=metadata["uid"],
        name=metadata["name"],
        group=metadata["labels"].get(names.GROUP, ""),
        is_head=metadata["labels"][names.NODE_TYPE] == "head",
        node=pod["spec"].get("nodeName", ""),
        addresses=tuple(entry["ip"] for entry in status.get("podIPs", ())),
        labels=frozenset(metadata["labels"].items()),
        created_at=_seconds(metadata["creationTimestamp"]),
        started_at=_started_at(sidecar_status, status) if sidecar else _running_since(status),
        ready=bool(ray_status.get("ready")),
        ray_running="running" in ray_status.get("state", {}),
        terminating="deletionTimestamp" in metadata,
        dead=_is_dead(pod, ray_status),
        image=container.get("image", ""),
        image_id=ray_status.get("imageID") or sidecar_status.get("imageID", ""),
        ray=raypod.ray_settings(pod),
        sidecar=sidecar,
        skipped_because=our_annotations(pod).get(names.SKIPPED),
        refusal=_refusal(ray_status),
        storage_limits=storage.limits(pod),
        evicted_because=storage.eviction(pod),
        health=health.read(pod),
    )


def _is_dead(pod: Json, ray_status: Json) -> bool:
    """KubeRay deletes a pod whose Ray container has ended for good, often before its phase says so."""
    has_ended = pod["spec"].get("restartPolicy") == "Never" and "terminated" in ray_status.get("state", {})
    return has_ended or pod.get("status", {}).get("phase") in ("Failed", "Succeeded")


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def _running_since(pod_status: Json) -> float | None:
    return _seconds(pod_status["startTime"]) if "startTime" in pod_status else None


def _started_at(sidecar_status: Json, pod_status: Json) -> float | None:
    if sidecar_status.get("restartCount") or "terminated" in sidecar_status.get("state", {}):
        return _running_since(pod_status)  # a restart earns no new grace period
    started = sidecar_status.get("state", {}).get("running", {}).get("startedAt")
    return _seconds(started) if started else None


def _sidecar(pod: Json) -> Sidecar | None:
    container = raypod.named(pod["spec"].get("initContainers"), names.SIDECAR)
    if container is None:
        return None
    annotations = our_annotations(pod)
    mounted = {mount["mountPath"] for mount in container.get("volumeMounts", ())}
    wanted = [mount["mountPath"] for mount in raypod.ray_container(pod).get("volumeMounts", ())]
    return Sidecar(
        digest=annotations.get(names.PROBE_DIGEST, ""),
        ca=annotations.get(names.PINNED_CA, ""),
        live=bool(pod["spec"].get("shareProcessNamespace")) and annotations.get(names.PINNED_VIEW) != "image",
        hidden_mounts=tuple(path for path in wanted if path not in mounted),
    )


def _refusal(ray_status: Json) -> Refusal | None:
    """The message is a tail of the user's log: four versions are taken from it, and nothing else."""
    if ray_status.get("ready"):
        return None
    ended = ray_status.get("state", {}).get("terminated") or ray_status.get("lastState", {}).get("terminated", {})
    match = _VERSION_MISMATCH.search(ended.get("message", ""))
    return Refusal(Versions(match[1], match[2]), Versions(match[3], match[4])) if match else None
