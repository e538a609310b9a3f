"""A summary of a Ray pod. The controller keeps one for every pod, so it holds no raw messages or logs."""

import dataclasses
import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar, cast

from cachetools.func import ttl_cache

from rayvitals.model import names, quantity
from rayvitals.model.base import Json
from rayvitals.model.paths import is_within
from rayvitals.model.timing import SHARING_WINDOW
from rayvitals.objects import attachments, exits, obstacles, raypod, readiness, storage, visibility
from rayvitals.objects.attachments import Attachment
from rayvitals.objects.clusters import our_annotations
from rayvitals.objects.exits import Exit
from rayvitals.objects.obstacles import Obstacle
from rayvitals.objects.pod_status import Container, PodStatus, seconds
from rayvitals.objects.raypod import RaySettings
from rayvitals.objects.readiness import Holdup
from rayvitals.objects.storage import Limit
from rayvitals.objects.visibility import Doubt

GPU_RESOURCES = {"nvidia": r"nvidia\.com/(gpu(\.shared)?|mig-.+)", "amd": r"amd\.com/gpu"}
RDMA_RESOURCES = r"rdma/.+|.+/(.*(rdma|infiniband).*|roce.*|efa)"
_VERSIONS = r"was started with:\s+Ray: (\d[\w.+-]{0,40})\s+Python: (\d[\w.+-]{0,40})"

_VERSION_MISMATCH = re.compile(rf"Version mismatch: The cluster {_VERSIONS}\s+This process on .{{0,200}}?{_VERSIONS}")


@dataclass(frozen=True, slots=True, kw_only=True)
class Health:
    obstacle: Obstacle | None = None
    last_exit: Exit | None = None
    initialising: str | None = None  # the init container that Ray waits for
    running_since: float | None = None  # of the Ray container
    readiness_since: float | None = None  # when the pod last became ready, or unready
    gpu_vendors: tuple[str, ...] = ()
    nvidia_gpus: int = 0  # requested
    wants_rdma: bool = False
    disruption: str | None = None  # the reason of a true DisruptionTarget condition, or "Evicted"
    holdups: tuple[Holdup, ...] = ()
    awaits_serve: bool = False  # it is unready by design while it has no Serve replica
    cpu_limit: str | None = None  # the Ray container's


def _health(status: PodStatus, labels: Json) -> Health:
    awaits_serve = labels[names.NODE_TYPE] != "head" and readiness.asks_serve(status, labels)
    return Health(
        obstacle=obstacles.read(status),
        last_exit=exits.read(status),
        initialising=next((each.name for each in status.unfinished_inits if not each.is_sidecar), None),
        running_since=status.ray.running_since,
        readiness_since=seconds(status.condition("Ready").get("lastTransitionTime")),
        gpu_vendors=tuple(vendor for vendor, pattern in GPU_RESOURCES.items() if _requested(status.ray.spec, pattern)),
        nvidia_gpus=_requested(status.ray.spec, GPU_RESOURCES["nvidia"]),
        wants_rdma=bool(_requested(status.ray.spec, RDMA_RESOURCES)),
        disruption=status.disruption,
        holdups=readiness.holdups(status, awaits_serve=awaits_serve),
        awaits_serve=awaits_serve,
        cpu_limit=status.ray.spec.get("resources", {}).get("limits", {}).get("cpu"),
    )


def _requested(container: Json, pattern: str) -> int:
    limits = container.get("resources", {}).get("limits", {})
    return int(sum(quantity.parse(amount) for name, amount in limits.items() if re.fullmatch(pattern, name)))


class Versions(NamedTuple):
    ray: str | None
    python: str | None


class VersionMismatch(NamedTuple):
    """The versions in Ray's own error message, when a worker could not join."""

    cluster: Versions
    worker: Versions


@dataclass(frozen=True, slots=True, kw_only=True)
class Sidecar:
    """The pod's probe: its sidecar or, while one runs, an attached probe."""

    container: str = names.SIDECAR
    digest: str = ""  # of the code that the sidecar needs in the ConfigMap
    ca: str = ""
    live: bool = True
    hidden_mounts: tuple[str, ...] = ()  # the Ray container's mounts that the sidecar lacks
    shared_mounts: tuple[str, ...] = ("/",)  # and those that it has too
    doubts: tuple[Doubt, ...] = ()

    @property
    def is_attached(self) -> bool:
        return self.container != names.SIDECAR


@dataclass(frozen=True, slots=True, kw_only=True)
class Member:
    """A Ray node, as the API shows it. Nothing here comes from a report."""

    id: str
    name: str
    group: str
    is_head: bool = False
    is_caller: bool = False  # the process that runs `rayvitals check`: a driver, not a node
    node: str = ""
    addresses: tuple[str, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()
    created_at: float = 0.0
    started_at: float | None = None  # when its probe started, or the pod if it has none; grace periods run from here
    ready: bool = False
    ray_running: bool = False
    terminating: bool = False
    dead: bool = False
    image: str = ""
    image_id: str = ""
    ray: RaySettings = RaySettings()
    sidecar: Sidecar | None = None
    skipped_because: str | None = None
    attachments: tuple[Attachment, ...] = ()
    attach_error: str = ""  # why the controller has not attached a probe that the pod needs
    old_python: str = ""  # the image's version, if its sidecar has said that it cannot run on that
    version_mismatch: VersionMismatch | None = None
    storage_limits: tuple[Limit, ...] = ()
    evicted_because: str | None = None  # set only if it was evicted for disk usage
    health: Health = Health()
    probe_error: str = ""  # for `rayvitals check`: why its probe does not answer

    @property
    def has_live_view(self) -> bool:
        return self.sidecar is not None and self.sidecar.live

    @property
    def is_active(self) -> bool:
        return not self.terminating and not self.dead

    def is_hidden(self, path: str, view: str) -> bool:
        """Whether the probe cannot see a path: it has only the image view, and lacks the volume that holds it."""
        hidden = self.sidecar.hidden_mounts if self.sidecar and view == "image" else ()
        return any(is_within(path, mount) for mount in hidden)

    def doubt_about(self, view: str, path: str, resolved: str | None = None) -> Doubt | None:
        """Why the Ray container may have something else at a path than the image view shows."""
        if self.sidecar is None or view != "image":
            return None
        paths = path, resolved or path
        for mount in self.sidecar.hidden_mounts:
            if any(is_within(each, mount) for each in paths):
                return Doubt("hidden", mount, f"the probe does not mount the volume at {mount}")
        doubt = next((d for d in self.sidecar.doubts if any(is_within(each, d.path) for each in paths)), None)
        is_shared = any(is_within(paths[1], mount) for mount in (*self.sidecar.shared_mounts, "/dev/shm"))
        return doubt or (None if is_shared else visibility.OFF_VOLUMES)


Part = TypeVar("Part", bound=Hashable)


@ttl_cache(maxsize=4096, ttl=SHARING_WINDOW)
def _first_of(part: Hashable) -> Hashable:
    return part


def _shared(part: Part) -> Part:
    """The pods of a group have most things in common, and hold one copy of each."""
    return cast("Part", _first_of(part))


def member(pod: Json) -> Member:
    metadata, status = pod["metadata"], pod.get("status", {})
    parsed = PodStatus(pod)
    container, ray_status = parsed.ray
    sidecar_status = raypod.named(status.get("initContainerStatuses"), names.SIDECAR) or {}
    sidecar, attached = _sidecar(pod, parsed), attachments.read(pod)
    return Member(
        id=metadata["uid"],
        name=metadata["name"],
        group=metadata["labels"].get(names.GROUP, ""),
        is_head=metadata["labels"][names.NODE_TYPE] == "head",
        node=pod["spec"].get("nodeName", ""),
        addresses=tuple(entry["ip"] for entry in status.get("podIPs", ())),
        labels=tuple(map(_shared, sorted(metadata["labels"].items()))),  # one by one, since a worker has its own index
        created_at=parsed.created_at,
        started_at=_started_at(sidecar_status, status) if sidecar else seconds(status.get("startTime")),
        ready=bool(ray_status.get("ready")),
        ray_running="running" in ray_status.get("state", {}),
        terminating="deletionTimestamp" in metadata,
        dead=_is_dead(pod, ray_status),
        image=container.get("image", ""),
        image_id=ray_status.get("imageID") or sidecar_status.get("imageID", ""),
        ray=_shared(raypod.ray_settings(pod)),
        sidecar=_shared(_attached(pod, attached, sidecar) or sidecar),
        attachments=attached,
        skipped_because=our_annotations(pod).get(names.SKIPPED),
        version_mismatch=_version_mismatch(parsed.ray),
        storage_limits=_shared(storage.limits(pod)),
        evicted_because=storage.eviction(pod),
        health=_health(parsed, metadata["labels"]),
    )


def _is_dead(pod: Json, ray_status: Json) -> bool:
    """Whether Ray has ended for good. KubeRay often deletes such a pod before its phase says so."""
    has_ended = pod["spec"].get("restartPolicy") == "Never" and "terminated" in ray_status.get("state", {})
    return has_ended or pod.get("status", {}).get("phase") in ("Failed", "Succeeded")


def _started_at(sidecar_status: Json, pod_status: Json) -> float | None:
    if sidecar_status.get("restartCount") or "terminated" in sidecar_status.get("state", {}):
        return seconds(pod_status.get("startTime"))  # a restart earns no new grace period
    return seconds(sidecar_status.get("state", {}).get("running", {}).get("startedAt"))


def _sidecar(pod: Json, status: PodStatus) -> Sidecar | None:
    container = raypod.named(pod["spec"].get("initContainers"), names.SIDECAR)
    if container is None:
        return None
    annotations = our_annotations(pod)
    mounted = {visibility.mount_path(mount) for mount in container.get("volumeMounts", ())}
    wanted = [visibility.mount_path(mount) for mount in raypod.ray_container(pod).get("volumeMounts", ())]
    return Sidecar(
        digest=annotations.get(names.PROBE_DIGEST, ""),
        ca=annotations.get(names.PINNED_CA, ""),
        live=bool(pod["spec"].get("shareProcessNamespace")) and annotations.get(names.PINNED_VIEW) != "image",
        hidden_mounts=tuple(path for path in wanted if path not in mounted),
        shared_mounts=tuple(path for path in wanted if path in mounted),
        doubts=visibility.doubts(status),
    )


def _attached(pod: Json, attached: tuple[Attachment, ...], sidecar: Sidecar | None) -> Sidecar | None:
    latest = next((each for each in reversed(attached) if each.state == "running"), None)
    if latest is None:
        return None
    # Where there is a sidecar, a report in the image view is that one's.
    mounts = tuple(mount["mountPath"] for mount in raypod.ray_container(pod).get("volumeMounts", ()))
    rest = sidecar or Sidecar(hidden_mounts=mounts)
    return dataclasses.replace(rest, container=latest.name, ca=latest.ca, live=latest.live)


def _version_mismatch(ray: Container) -> VersionMismatch | None:
    """Reads the four versions from the termination message. It is a tail of the user's log, so nothing else is kept."""
    match = None if ray.status.get("ready") else _VERSION_MISMATCH.search(ray.last_end.get("message", ""))
    return VersionMismatch(Versions(match[1], match[2]), Versions(match[3], match[4])) if match else None
