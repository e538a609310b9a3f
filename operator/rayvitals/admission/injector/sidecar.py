"""Builds the sidecar container and its volume."""

import json
import re

from rayvitals.admission.injector import mounts, sizing, supervisor
from rayvitals.admission.injector.context import Pins, Surroundings
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.objects import raypod

VOLUME = "rayvitals"
MOUNT_PATH = "/rayvitals"
MEMORY_CAP = 44 * 2**20  # with the interpreter's own pages and the shell, this stays under the container's limit
# For the child that loads pyarrow. It is what the larger limit adds, less a margin.
STORE_MEMORY = int(sizing.MEMORY_LIMIT_FOR_OBJECT_STORES - sizing.MEMORY_LIMIT) - 32 * 2**20

# They decide which Python runs, and what it imports.
PYTHON_VARIABLES = ("PATH", "HOME", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONUSERBASE", "PYTHONNOUSERSITE")
# For the image view, and for a worker that they keep in wait-gcs-ready, which has no Ray container to read yet.
NETWORK_VARIABLES = re.compile(r"(NCCL|GLOO)_SOCKET_IFNAME|RAY_grpc_enable_http_proxy|(?i:(https?|grpc|all|no)_proxy)")
CREDENTIAL_PREFIXES = (
    *("AWS_", "GOOGLE_", "GCS_", "CLOUDSDK_", "GCE_METADATA_", "GCSFS_", "FSSPEC_"),
    *("CLOUD_STORAGE_", "STORAGE_EMULATOR_HOST", "SSL_CERT_", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
)
# Ray's fixed ports that lie in Linux's ephemeral range.
RAY_PORTS = (44217, 44227, 52365)


def container(pod: Json, surroundings: Surroundings, pins: Pins, *, live: bool) -> Json:
    """No readiness, liveness or startup probe: an unready sidecar would make the pod unready."""
    ray = raypod.ray_container(pod)
    credentials = surroundings.policy.declares_object_uris
    # Its image is on the node already, and its user id, often set only there, is the one that may read Ray's files.
    copied = ("image", "imagePullPolicy", "securityContext", *(("envFrom",) if credentials else ()))
    return {
        "name": names.SIDECAR,
        **{key: ray[key] for key in copied if key in ray},
        "restartPolicy": "Always",
        "command": supervisor.command(ray),
        "workingDir": "/",  # the runtime would make the image's, perhaps in a volume that must stay empty
        "env": [
            *_inherited_env(ray, credentials=credentials),
            *_own_env(pod, pins, live=live),
            # Without it the probe leaves object stores alone, whatever is declared later.
            *([_variable("PROBE_STORE_MEMORY", str(STORE_MEMORY))] if credentials else []),
        ],
        "resources": sizing.resources(pod, surroundings),
        "volumeMounts": [
            *mounts.mirrored(pod, live=live, credentials=credentials),
            {"name": VOLUME, "mountPath": MOUNT_PATH, "readOnly": True},
        ],
    }


def volume(pins: Pins) -> Json:
    archive = {"key": names.probe_key(pins.probe_digest), "path": "probe.pyz"}
    sources = [
        {"configMap": {"name": names.PROBE_CONFIG_MAP, "optional": True, "items": [archive]}},
        {"serviceAccountToken": {"audience": names.TOKEN_AUDIENCE, "expirationSeconds": 3600, "path": "token"}},
    ]
    return {"name": VOLUME, "projected": {"sources": sources}}


def settings_variable(pod: Json, pins: Pins, *, live: bool) -> Json:
    settings = {
        "controller_hosts": pins.controller_hosts,
        "controller_port": pins.controller_port,
        "controller_name": pins.controller_name,
        "ca": pins.ca,
        "token_path": f"{MOUNT_PATH}/token",
        "ray_container": raypod.ray_container(pod)["name"],
        "live": live,
        "head_name": raypod.ray_settings(pod).head_name,
        "reserved_ports": _reserved_ports(pod),
        "memory_cap": MEMORY_CAP,
    }
    return _variable("PROBE_SETTINGS", json.dumps(settings))


def _variable(name: str, value: str) -> Json:
    return {"name": name, "value": value.replace("$", "$$")}  # the kubelet expands $(NAME), and halves $$


def _own_env(pod: Json, pins: Pins, *, live: bool) -> list[Json]:
    variables = {
        "NVIDIA_VISIBLE_DEVICES": "void",  # CUDA images say "all", which would hand it every GPU of the node
        **supervisor.environment(f"{MOUNT_PATH}/probe.pyz", pins.probe_digest),
    }
    return [*(_variable(name, value) for name, value in variables.items()), settings_variable(pod, pins, live=live)]


def _inherited_env(ray: Json, *, credentials: bool) -> list[Json]:
    def is_needed(name: str) -> bool:
        is_network = NETWORK_VARIABLES.fullmatch(name) is not None
        return name in PYTHON_VARIABLES or is_network or (credentials and name.startswith(CREDENTIAL_PREFIXES))

    return [variable for variable in ray.get("env", ()) if is_needed(variable["name"])]


def _reserved_ports(pod: Json) -> list[int]:
    """Every port that the pod's spec says something will bind."""
    ports = set(RAY_PORTS)
    for each in pod["spec"]["containers"]:
        ports.update(port["containerPort"] for port in each.get("ports", ()))
        env = raypod.literal_env(each)
        command = f"{raypod.command_line(each)} {env.get('KUBERAY_GEN_RAY_START_CMD', '')}"
        values = re.findall(r"-port[\w-]*[= ]['\"]?([0-9,]+)", command)
        values += [value for name, value in env.items() if name.endswith("PORT")]
        ports.update(int(number) for value in values for number in re.findall(r"\b[0-9]{4,5}\b", value))
    return sorted(ports)
