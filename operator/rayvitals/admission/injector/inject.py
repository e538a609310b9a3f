"""The whole decision for one pod. When in doubt, skip and say why."""

from typing import NamedTuple

from rayvitals.admission.injector import sharing, sidecar
from rayvitals.admission.injector.context import Obstacle, Pins, Surroundings, Unsafe
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.objects import raypod

OUR_ANNOTATIONS = (names.PROBE_DIGEST, names.PINNED_CA, names.PINNED_VIEW, names.SHARED_BY_US)


class Injection(NamedTuple):
    patch: list[Json]
    skipped_because: Unsafe | None = None


def rescue(pod: Json) -> Injection | None:
    """Takes out a sidecar that would block the pod for ever. It needs only the pod, so no API error can stop it."""
    existing = raypod.named(pod["spec"].get("initContainers"), names.SIDECAR)
    if existing is None or existing.get("restartPolicy") == "Always":
        return None
    why = "another webhook removed its restartPolicy, and as a plain init container it would never end"
    return _skipped(pod, _without_probe(pod), Unsafe(Obstacle.STRIPPED, why))


def inject(pod: Json, surroundings: Surroundings, pins: Pins) -> Injection:
    """The API server calls again if a later webhook changes the pod, so the pod may have the sidecar already."""
    if not surroundings.policy.inject or names.SKIPPED in _annotations(pod):
        return Injection([])
    existing = raypod.named(pod["spec"].get("initContainers"), names.SIDECAR)
    bare = _without_probe(pod) if existing else pod
    try:
        _check_room(bare)
        live = sharing.is_allowed(bare["spec"], surroundings.policy.view)
        if existing:
            return Injection(_diff(pod, _reviewed(pod, existing, bare, pins, live=live)))
        return Injection(_diff(pod, _with_probe(pod, surroundings, pins, live=live)))
    except Unsafe as why:
        return _skipped(pod, bare, why)


def _skipped(pod: Json, bare: Json, why: Unsafe) -> Injection:
    return Injection(_diff(pod, _changed(bare, annotations={names.SKIPPED: str(why)})), why)


def _annotations(pod: Json) -> dict[str, str]:
    return pod["metadata"].get("annotations") or {}


def _changed(pod: Json, annotations: dict[str, str | None], **spec: object) -> Json:
    """A copy with these annotations and spec fields. None removes one."""

    def merged(old: Json, new: Json) -> Json:
        return {key: value for key, value in {**old, **new}.items() if value is not None}

    metadata = merged(pod["metadata"], {"annotations": merged(_annotations(pod), annotations) or None})
    return {**pod, "metadata": metadata, "spec": merged(pod["spec"], spec)}


def _check_room(pod: Json) -> None:
    spec = pod["spec"]
    mount_paths = [mount["mountPath"].rstrip("/") for mount in raypod.ray_container(pod).get("volumeMounts", ())]
    if raypod.named(spec["containers"], names.SIDECAR) or raypod.named(spec.get("volumes"), sidecar.VOLUME):
        raise Unsafe(
            Obstacle.NAME_TAKEN, f"the pod has a container named {names.SIDECAR} or a volume named {sidecar.VOLUME}"
        )
    if any(f"{path}/".startswith(f"{sidecar.MOUNT_PATH}/") for path in mount_paths):
        raise Unsafe(Obstacle.NAME_TAKEN, f"the Ray container mounts a volume at {sidecar.MOUNT_PATH}")
    if not spec.get("serviceAccountName"):
        raise Unsafe(Obstacle.NO_ACCOUNT, "the pod has no service account, so it could not get a token")


def _with_view(pod: Json, bare: Json, *, live: bool) -> Json:
    users_choice = bare["spec"].get("shareProcessNamespace")
    we_share = live and not users_choice
    annotations = {names.PINNED_VIEW: "live" if live else "image", names.SHARED_BY_US: "true" if we_share else None}
    return _changed(pod, annotations, shareProcessNamespace=we_share or users_choice)


def _with_probe(pod: Json, surroundings: Surroundings, pins: Pins, *, live: bool) -> Json:
    spec = pod["spec"]
    ray, *others = spec["containers"]
    return _changed(
        _with_view(pod, pod, live=live),
        {names.PROBE_DIGEST: pins.probe_digest, names.PINNED_CA: pins.ca_id},
        # First, so that it runs while wait-gcs-ready is stuck.
        initContainers=[sidecar.container(pod, surroundings, pins, live=live), *spec.get("initContainers", ())],
        volumes=[*spec.get("volumes", ()), sidecar.volume(pins)],
        # A worker with the wrong Ray lives for a second. This keeps its last words in the pod's status.
        containers=[{**ray, "terminationMessagePolicy": "FallbackToLogsOnError"}, *others],
    )


def _without_probe(pod: Json) -> Json:
    spec = pod["spec"]
    return _changed(
        pod,
        dict.fromkeys(OUR_ANNOTATIONS),
        initContainers=[each for each in spec["initContainers"] if each["name"] != names.SIDECAR] or None,
        volumes=[each for each in spec.get("volumes", ()) if each["name"] != sidecar.VOLUME] or None,
        shareProcessNamespace=None if names.SHARED_BY_US in _annotations(pod) else spec.get("shareProcessNamespace"),
    )


def _reviewed(pod: Json, existing: Json, bare: Json, pins: Pins, *, live: bool) -> Json:
    """Changes no more than it must: what other webhooks did to the sidecar may be what gets the pod admitted."""
    updated = {**existing, "image": raypod.ray_container(pod)["image"]}
    if live != (_annotations(pod).get(names.PINNED_VIEW) == "live"):
        settings = sidecar.settings_variable(bare, pins, live=live)
        updated["env"] = [settings if each["name"] == settings["name"] else each for each in existing.get("env", ())]
    containers = [updated if each is existing else each for each in pod["spec"]["initContainers"]]
    return _changed(_with_view(pod, bare, live=live), {}, initContainers=containers)


def _diff(old: Json, new: Json) -> list[Json]:
    """Whole fields are replaced. They are raw JSON, so what this version does not know of survives."""
    operations = []
    for part in ("metadata", "spec"):
        for key in sorted(old[part].keys() | new[part].keys()):
            if key not in new[part]:
                operations.append({"op": "remove", "path": f"/{part}/{key}"})
            elif old[part].get(key) != new[part][key]:
                operations.append({"op": "add", "path": f"/{part}/{key}", "value": new[part][key]})
    return operations
