"""Kubernetes, Helm, etcd, CoreDNS and MinIO from conda-forge, installed into the cache without root."""

import functools

from sandbox.cache import cached
from sandbox.processes import SandboxError, python_module, run

PACKAGES = (
    "kubernetes-server ==1.34.3",
    "kubernetes-client ==1.34.3",
    "kubernetes-helm ==4.2.0",
    "etcd ==3.4.16",
    "coredns ==1.8.4",
)


@functools.cache
def tools_folder():
    # In a child, so that rattler's native threads neither delay Ctrl-C nor stay in the test process.
    return cached("tools", PACKAGES, lambda prefix: run(*python_module("conda_install", prefix, *PACKAGES))) / "bin"


@functools.cache
def minio():
    """Apart from the others, since the unit tests need it and none of them."""
    package = "minio-server ==2025.01.20.14.49.07"
    return (
        cached("minio", [package], lambda prefix: run(*python_module("conda_install", prefix, package))) / "bin/minio"
    )


@functools.cache
def helm3():
    package = "kubernetes-helm ==3.19.0"
    return cached("helm3", [package], lambda prefix: run(*python_module("conda_install", prefix, package))) / "bin/helm"


def tool(name):
    """The path of kubectl, helm, etcd or another of the tools, which are installed if need be."""
    path = tools_folder() / name
    if not path.exists():
        raise SandboxError(f"{name} is in none of these packages: {', '.join(PACKAGES)}")
    return path
