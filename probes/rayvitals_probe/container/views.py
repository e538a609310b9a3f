"""Finds the Ray container in the pod's process namespace, and gives the checks one way to look at it."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from typing import Callable, NamedTuple, TypeVar

from rayvitals_probe.container import processes
from rayvitals_probe.container.processes import Process
from rayvitals_probe.container.rootfs import Root, Stamps

# Nothing else is kept: the environment and the raylet's command line can hold passwords.
VARIABLES = (
    *("PATH", "HOME", "PYTHONPATH", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "RAY_local_fs_capacity_threshold"),
    *("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "RAY_grpc_enable_http_proxy", "no_proxy", "NO_PROXY"),
    *("RAY_BACKEND_LOG_LEVEL", "PYTHONHOME"),
)
# Of these, only whether they are set is kept.
PROXY_VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy", "all_proxy", "HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY")
RAYLET_FLAGS = (
    *("temp_dir", "log_dir", "python_worker_command", "node_ip_address"),
    *("plasma_directory", "fallback_directory"),
)
MAX_REUSE = 60.0  # not every filesystem dates a folder's changes

Result = TypeVar("Result")


class View(NamedTuple):
    # "live": the raylet runs. "starting": its container runs, and may still be installing.
    # "image": the probe's own container, which has the same image.
    kind: str
    root: Root
    environ: dict[str, str]
    temp_dir: str | None = None
    interpreter: str | None = None
    process: Process | None = None
    address: str | None = None
    store_dir: str | None = None
    spill_dir: str | None = None
    log_dir: str | None = None
    is_shared: bool = False  # the probe runs in Ray's own environment, as a task does

    def whole_environ(self) -> dict[str, str]:
        return self.process.environ() if self.process and not self.is_shared else dict(os.environ)

    def is_intact(self) -> bool:
        """Whether the container is still alive. If it is not, what was read from it may be partial."""
        return self.process is None or self.process.is_alive()


def until_files_change(read: Callable[[View], Result]) -> Callable[[View], Result]:
    """Wraps a function that reads only through the view's root, so that it runs again only if it would find news."""
    last: tuple[object, float, Stamps, Result] | None = None

    def reusing(view: View) -> Result:
        nonlocal last
        key, now = (view.kind, view.root.prefix, view.process, view.environ), time.monotonic()
        if not (last and last[0] == key and now < last[1] and last[2].are_unchanged()):
            stamps = Stamps()
            last = key, now + MAX_REUSE, stamps, read(view._replace(root=view.root.stamping(stamps)))
        return last[3]

    return reusing


def _allowed(environ: dict[str, str]) -> dict[str, str]:
    proxies = {name: "set" for name in PROXY_VARIABLES if environ.get(name)}
    return {**proxies, **{name: environ[name] for name in VARIABLES if name in environ}}


def own_view() -> View:
    return View("image", Root(), _allowed(dict(os.environ)))


def view_of(process: Process) -> View:
    root, environ = Root(f"/proc/{process.pid}/root"), _allowed(process.environ())
    if process.name != "raylet":
        return View("starting", root, environ, process=process)
    flags = flags_of(process, *RAYLET_FLAGS)
    interpreter = flags.get("python_worker_command", "").partition(" ")[0]
    return View(
        "live",
        root,
        environ,
        temp_dir=flags.get("temp_dir"),
        log_dir=flags.get("log_dir"),
        interpreter=interpreter or None,
        process=process,
        address=flags.get("node_ip_address"),
        store_dir=flags.get("plasma_directory"),
        spill_dir=flags.get("fallback_directory"),
    )


def shared_view(raylet: Process | None) -> View:
    """The view for `rayvitals check`, whose probe runs in Ray's environment. With no raylet, it is the driver's."""
    seen = view_of(raylet) if raylet else View("live", Root(), {})
    return seen._replace(root=Root(), environ=_allowed(dict(os.environ)), interpreter=sys.executable, is_shared=True)


def flags_of(raylet: Process, *names: str) -> dict[str, str]:
    pairs = (argument.lstrip("-").partition("=") for argument in raylet.argv())
    return {name: value for name, _, value in pairs if name in names}


def _runs_in(process: Process, container: str, pod_uid: str) -> bool:
    with contextlib.suppress(OSError):
        # The kubelet bind-mounts a termination log from a folder that bears the container's name.
        mount_roots = [line.split()[3] for line in process.read("mountinfo").splitlines()]
        if any("/containers/" in root for root in mount_roots):
            return any(f"{pod_uid}/containers/{container}/" in root for root in mount_roots)
        return "KUBERAY_GEN_RAY_START_CMD" in process.environ()
    return False


class RayFinder:
    def __init__(self, container: str, *, live: bool, pod_uid: str = "") -> None:
        """With hostPID, only the uid tells this pod's Ray from another's."""
        self._container, self._pod_uid = container, pod_uid
        self._live = live
        self._raylet: Process | None = None
        self._known: View | None = None

    def view(self) -> View:
        process = self._find() if self._live else None
        if process:
            with contextlib.suppress(OSError):  # it has just ended, or runs as another user
                known = self._known
                if known and known.process == process:
                    return known
                view = view_of(process)
                # A raylet's flags and environment do not change, and a dozen observers ask in each round.
                self._known = view if view.kind == "live" and view.temp_dir and view.environ else None
                return view
        return own_view()

    def _find(self) -> Process | None:
        known = self._raylet
        if known and known.is_alive():
            return known
        everyone = processes.oldest_first()
        self._raylet = self._oldest_in_container([p for p in everyone if p.name == "raylet"])
        # A container's first process has no parent here. Nor has a `kubectl exec`, but that is younger.
        return self._raylet or self._oldest_in_container([p for p in everyone if p.parent == 0])

    def _oldest_in_container(self, candidates: list[Process]) -> Process | None:
        return next((each for each in candidates if _runs_in(each, self._container, self._pod_uid)), None)
