"""Reads what the GPU driver, the CUDA builds and the RDMA devices say of themselves. It opens no device."""

from __future__ import annotations

import contextlib
import re

from rayvitals_probe.container import interpreter, processes
from rayvitals_probe.container.processes import Process
from rayvitals_probe.container.rootfs import Root
from rayvitals_probe.container.views import View, flags_of
from rayvitals_probe.observers import Observation, Observer, Pod
from rayvitals_probe.settings import Json

DRIVER = "/proc/driver/nvidia"
COMPAT = ("/usr/local/cuda/compat", "/usr/local/cuda/compat/lib.real")
VERSION = r"\d{1,4}(?:\.\d{1,4}){1,2}"
IPC_LOCK = 1 << 14
MAX_DEVICES = 64


def _first(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text, re.MULTILINE)
    return found[1] if found else None


def _models(root: Root, minors: list[str]) -> list[str]:
    """The driver may list the node's other GPUs too."""
    about = (root.read(f"{DRIVER}/gpus/{bus}/information") for bus in root.list(f"{DRIVER}/gpus")[:MAX_DEVICES])
    ours = (each for each in about if _first(r"^Device Minor:\s+(\d+)", each) in minors)
    return sorted({model.strip() for each in ours if (model := _first(r"^Model:\s+([\w .-]{1,80})", each))})


def _builds(view: View) -> Json:
    """For each library that is installed, the CUDA that it was built for, or "" if none. And NCCL's version."""
    python = interpreter.inspect(view)
    builds: dict[str, str] = {}
    nccl = None
    for folder in reversed(python.import_path if python else ()):  # so that the copy that Python would import wins
        names = "\n".join(view.root.list(folder))
        if torch := view.root.read(f"{folder}/torch/version.py"):
            builds["torch"] = _first(rf"^cuda\b[^=]*= *['\"]({VERSION})", torch) or ""
        if re.search(r"(?m)^jaxlib-.*-info$", names) and "\ntensorflow" not in names:  # which may depend on it
            builds.setdefault("jax", "")
        if jax := _first(r"^(?:jax_cuda|jaxlib-[\d.]+\+cuda)(\d\d).*-info$", names):
            builds["jax"] = jax
        nccl = _first(rf"^nvidia_nccl\w*-({VERSION}).*-info$", names) or nccl
    return {"builds": builds, "nccl": nccl}


def _gpus(view: View, raylet: Process) -> Json | None:
    root = view.root
    minors = [minor for name in root.list("/dev") if (minor := _first(r"^nvidia(\d+)$", name))]
    if not minors:
        return None
    environ = view.whole_environ()
    chosen = [folder for folder in environ.get("LD_LIBRARY_PATH", "").split(":") if "/compat" in folder]
    compat = "\n".join(name for folder in (*chosen, *COMPAT) for name in root.list(folder))
    resources = flags_of(raylet, "static_resource_list").get("static_resource_list", "")
    return {
        "count": len(minors),
        "offered": int(_first(r"(?:^|,)GPU,(\d{1,6})", resources) or 0) if resources else None,
        "driver": _first(rf"^NVRM version:.*?\s({VERSION})\s", root.read(f"{DRIVER}/version")),
        "compat_driver": _first(rf"^libcuda\.so\.({VERSION})$", compat),
        "models": _models(root, minors),
        "image_cuda": _first(rf"^({VERSION})", environ.get("CUDA_VERSION", "")),
        **_builds(view),
    }


def _rdma_devices(root: Root) -> list[Json]:
    """Sysfs may list the node's other devices too, so these are found from /dev."""
    devices = []
    for verbs in [name for name in root.list("/dev/infiniband") if name.startswith("uverbs")][:MAX_DEVICES]:
        name = _first(r"^([\w.-]{1,63})$", root.read(f"/sys/class/infiniband_verbs/{verbs}/ibdev"))
        ports = f"/sys/class/infiniband/{name}/ports"
        states = [root.read(f"{ports}/{port}/state") for port in root.list(ports)]
        devices.append(
            {"name": name, "is_active": any(each.startswith("4:") for each in states) if any(states) else None}
        )
    return devices


def _selects_any(setting: str, devices: list[Json]) -> bool | None:
    """NCCL_IB_HCA lists prefixes. After ^ they are left out, and after = they are whole names."""
    names = [each["name"] for each in devices]
    if not (setting and names and all(names)):
        return None
    is_exact, listed = (
        setting.lstrip("^").startswith("="),
        [e.partition(":")[0] for e in setting.lstrip("^=").split(",")],
    )
    if setting.startswith("^") and ":" in setting:  # another port of the same device may be left
        return None
    matched = (any(name == each if is_exact else name.startswith(each) for each in listed if each) for name in names)
    return any(is_matched != setting.startswith("^") for is_matched in matched)


def _lockable(raylet: Process) -> int | None:
    capabilities = int(_first(r"^CapEff:\s+(\w+)", raylet.read("status")) or "0", 16)
    return None if capabilities & IPC_LOCK else processes.soft_limit(raylet, "locked memory")


def observe(view: View, _plan: object) -> Observation:
    if view.kind == "live" and view.process:
        with contextlib.suppress(OSError):  # the raylet has just ended
            gpus, devices = _gpus(view, view.process), _rdma_devices(view.root)
            facts: Json = {"view": view.kind, "gpus": gpus, "rdma": devices}
            if devices:
                environ = view.whole_environ()
                facts["lockable"] = _lockable(view.process)
                hca = "" if environ.get("NCCL_IB_DISABLE") == "1" else environ.get("NCCL_IB_HCA", "")
                facts["hca_selects_any"] = _selects_any(hca, devices)
            return Observation(facts, f"NVIDIA GPUs: {gpus or 'none'}; RDMA devices: {devices or 'none'}")
    return Observation({"view": "image" if view.kind == "live" else view.kind}, f"not seen ({view.kind} view)")


def observers(pod: Pod) -> list[Observer]:
    return [Observer("accelerators", pod.in_ray(observe))]
