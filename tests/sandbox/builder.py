"""Building images with buildah and no registry, on a Python base image made from Debian's packages."""

import platform
import re
import sys
import tarfile
import tempfile
from pathlib import Path

from sandbox.cache import cached
from sandbox.layout import PRIVATE, with_mounts
from sandbox.processes import run

DOCKERFILES = Path(__file__).parent / "dockerfiles"
_BASE_IMAGE = "localhost/python-base:1"
_BASE_PACKAGES = "python3,python3-venv,passwd,procps,wget"


class Builder:
    """A cached buildah storage that holds the base image. It works inside the sandbox only."""

    def __init__(self, progress):
        release = platform.freedesktop_os_release()["VERSION_CODENAME"]

        def fill(folder):
            progress("Building the Python base image")
            self.folder = folder
            self._build_base(release)

        self.folder = cached("builder", [release, _BASE_PACKAGES, DOCKERFILES / "base.Dockerfile"], fill)

    @property
    def identity(self):
        """The base image's id. One that was built again has other layers, even from the same inputs."""
        return (self.folder / "base-id").read_text()

    def wheels(self, name, requirements):
        """A cached folder of wheels for the base image's Python, which need not be the host's."""
        python = (self.folder / "python-version").read_text()
        pip = (sys.executable, "-m", "pip", "download", "--quiet", "--no-cache-dir", "--only-binary=:all:")
        return cached(
            f"{name}-wheels",
            [python, requirements],
            lambda folder: run(*pip, f"--python-version={python}", f"--dest={folder}", *requirements),
        )

    def build(self, image, dockerfile, context, *flags):
        self._buildah(
            "build", self._policy, "--isolation=chroot", "--dns=none", "--http-proxy=false",
            f"--file={dockerfile}", f"--tag={image}", *flags, context,
        )  # fmt: skip

    def on_base(self, wheels):
        """The build flags for a Dockerfile that starts from the base image and installs these wheels."""
        return (
            f"--build-arg=BASE_IMAGE={_BASE_IMAGE}",
            "--build-arg=PIP_FIND_LINKS=/wheels",
            "--build-arg=PIP_NO_INDEX=1",
            f"--volume={wheels}:/wheels:ro",
        )

    def export(self, image, archive):
        """Move an image out of the storage, into an archive that containerd imports."""
        self._buildah("push", self._policy, image, f"docker-archive:{archive}:{image}")
        self._buildah("rmi", image)

    def forget_interrupted_builds(self):
        self._buildah("rm", "--all")

    @property
    def _policy(self):
        return f"--signature-policy={self.folder}/policy.json"

    def _build_base(self, release):
        (self.folder / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
        with tempfile.TemporaryDirectory() as context:
            rootfs = Path(context, "rootfs.tar")
            run(
                "mmdebstrap", "--quiet", "--variant=essential", f"--include={_BASE_PACKAGES}",
                "--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/locale/*", release, rootfs,
            )  # fmt: skip
            with tarfile.open(rootfs) as files:
                python = files.getmember("./usr/bin/python3").linkname
            (self.folder / "python-version").write_text(re.search(r"3\.\d+", python)[0])
            self.build(_BASE_IMAGE, DOCKERFILES / "base.Dockerfile", context, f"--iidfile={self.folder}/base-id")

    def _buildah(self, *args):
        # It keeps locks and a blob index at fixed paths, which should not be the host's.
        private = with_mounts(f"mount -t tmpfs tmpfs {folder}" for folder in ("/run", "/var/lib"))
        run(
            "unshare", "--net", *private, "buildah", "--storage-driver=overlay",
            f"--root={self.folder}/storage", f"--runroot={PRIVATE}/buildah", *args,
        )  # fmt: skip
