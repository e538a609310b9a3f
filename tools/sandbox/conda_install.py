"""Install conda-forge packages: python -m sandbox.conda_install PREFIX PACKAGE..."""

import asyncio
import sys

import rattler

from sandbox.cache import CACHE


async def install(prefix, *packages):
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=CACHE / "conda" / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=CACHE / "conda" / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
