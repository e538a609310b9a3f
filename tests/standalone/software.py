"""What the machines run. All but rayvitals itself is installed in the cache on first use."""

import functools
import shutil
import sys
from pathlib import Path

from sandbox import RAY_VERSION, debian
from sandbox.cache import cached
from sandbox.processes import REPOSITORY, run
from support.stores import library_folder

NETWORK_PACKAGES = ("iproute2", "nftables")
SITE_PACKAGES = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"


def ray_library():
    return library_folder("standalone-ray", (f"ray[default,client]=={RAY_VERSION}",))


def dependencies():
    """Those of rayvitals."""
    return library_folder(
        "standalone-dependencies", (*(REPOSITORY / "requirements/runtime.txt").read_text().splitlines(),)
    )


@functools.cache
def network_tools():
    """The words that put `ip` and `nft` on a command's path. They are kept apart from the sandbox's, which may run."""

    def fill(folder):
        debian._unpack(debian._download(folder / "apt", NETWORK_PACKAGES), folder)
        shutil.rmtree(folder / "apt")

    usr = cached("standalone-debian", [NETWORK_PACKAGES, Path("/var/lib/dpkg/status")], fill) / "usr"
    libraries = ":".join(map(str, usr.glob("lib/*-linux-*")))
    return "env", f"PATH={usr}/sbin:{usr}/bin:/usr/bin:/bin", f"LD_LIBRARY_PATH={libraries}"


def build_wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", f"--outdir={folder}", REPOSITORY)
    return next(folder.glob("*.whl"))


def make_venv(machine, path, libraries, wheel=None):
    """Its site-packages is the machine's own, and leads on to the libraries, which all machines share."""
    machine.run(Path(sys.base_prefix, "bin/python3"), "-m", "venv", "--without-pip", path)
    machine.write(f"{path}/{SITE_PACKAGES}/libraries.pth", "".join(f"{library}\n" for library in libraries))
    if wheel:
        machine.run("/opt/uv", "pip", "install", "--offline", "--no-cache", "--no-deps", f"--python={path}", wheel)
