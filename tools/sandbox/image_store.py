"""One containerd store with the pause and Ray images unpacked, which every node clones."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from sandbox.builder import DOCKERFILES, on_base
from sandbox.cache import cached
from sandbox.containerd import PAUSE_IMAGE, containerd_command, ctr, is_serving
from sandbox.layout import PRIVATE, with_mounts
from sandbox.manifests import RAY_IMAGE, RAY_VERSION
from sandbox.processes import Daemons, run
from sandbox.wheels import RAY_REQUIREMENTS, ray_wheels

_SOCKET = PRIVATE / "store.sock"


def image_store(builder, progress):
    """A cached folder: containerd's root/, and the Ray image's manifest.json and config.json."""

    def fill(folder):
        progress(f"Building the Ray {RAY_VERSION} image")
        with tempfile.TemporaryDirectory() as scratch:
            _unpack(_build(builder, Path(scratch)), folder, Path(scratch))

    recipes = sorted(DOCKERFILES.glob("*.Dockerfile"))
    return cached("images", [RAY_REQUIREMENTS, builder.base_id, run("containerd", "--version").stdout, *recipes], fill)


def clone_store(store, root):
    """Share the unpacked layers and the blobs, which never change, and copy the databases."""
    source = store / "root"
    layers = list(source.glob("*.overlayfs/snapshots/*/fs"))
    shutil.copytree(
        source,
        root,
        ignore=lambda folder, names: names if Path(folder) in layers else [],
        copy_function=lambda old, new: (shutil.copy if old.endswith(".db") else os.link)(old, new),
    )
    for layer in layers:
        run("mount", "--bind", "--read-only", layer, root / layer.relative_to(source))


def _build(builder, context):
    pause, ray = context / "pause.tar", context / "ray.tar"
    shutil.copy("/usr/bin/catatonit", context)
    builder.build_archive(pause, PAUSE_IMAGE, DOCKERFILES / "pause.Dockerfile", context)
    flags = (*on_base(ray_wheels()), f"--build-arg=REQUIREMENTS={RAY_REQUIREMENTS}")
    builder.build_archive(ray, RAY_IMAGE, DOCKERFILES / "ray.Dockerfile", context, *flags)
    return pause, ray


def _unpack(archives, folder, scratch):
    daemons = Daemons(scratch, prefix=with_mounts(["mount -t tmpfs tmpfs /run"]))
    daemons.start("containerd", *containerd_command(scratch / "containerd.toml", folder / "root", _SOCKET))
    try:
        daemons.wait_for("containerd", lambda: is_serving(_SOCKET))
        for archive in archives:
            run(*ctr(_SOCKET, "images", "import", archive))
        _, listed = run(*ctr(_SOCKET, "images", "list", f"name=={RAY_IMAGE}")).stdout.splitlines()
        manifest = _save_blob(listed.split()[2], folder / "manifest.json")
        _save_blob(manifest["config"]["digest"], folder / "config.json")
    finally:
        daemons.stop()


def _save_blob(digest, path):
    path.write_text(run(*ctr(_SOCKET, "content", "get", digest)).stdout)
    return json.loads(path.read_text())
