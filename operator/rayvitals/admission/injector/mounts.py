"""Which of the Ray container's volumes the sidecar mounts too. It starts first, so some would do harm."""

from rayvitals.model.base import Json
from rayvitals.model.paths import is_within

# Enough for the moments before Ray runs. After that, the live view shows every volume.
ALWAYS = ("emptyDir",)
WITHOUT_LIVE_VIEW = ("hostPath", "nfs")
CLAIMS = ("persistentVolumeClaim", "ephemeral")
CREDENTIALS = ("secret", "projected")


def mirrored(pod: Json, *, live: bool, credentials: bool) -> list[Json]:
    kinds = {*ALWAYS, *(CREDENTIALS if credentials else ())}
    if not live:
        kinds.update(WITHOUT_LIVE_VIEW, () if _may_serve_own_volumes(pod) else CLAIMS)
    volumes = {volume["name"] for volume in pod["spec"].get("volumes", ()) if kinds & volume.keys()}
    mounts = [
        {key: mount[key] for key in ("name", "mountPath", "readOnly") if key in mount}
        for mount in pod["spec"]["containers"][0].get("volumeMounts", ())
        # The kubelet would make a subPath as a folder, before the init container that makes it as a file.
        if mount["name"] in volumes and not (mount.get("subPath") or mount.get("subPathExpr"))
    ]
    # A nested mount point would appear in the outer volume, which `git clone` then refuses as not empty.
    return [mount for mount in mounts if not any(_is_nested(mount, outer) for outer in mounts)]


def _is_nested(mount: Json, outer: Json) -> bool:
    return mount is not outer and is_within(mount["mountPath"], outer["mountPath"])


def _may_serve_own_volumes(pod: Json) -> bool:
    """A FUSE volume hangs until the sidecar that serves it runs, and ours would be in its way."""
    has_sidecar = any("restartPolicy" in container for container in pod["spec"].get("initContainers", ()))
    return has_sidecar or "gke-gcsfuse/volumes" in pod["metadata"].get("annotations", {})
