"""Real Kubernetes clusters for the tests, on one machine. See docs/sandbox.md."""

from sandbox.conda import tool
from sandbox.control_plane import ControlPlane
from sandbox.kuberay.samples import kuberay_samples
from sandbox.manifests import RAY_IMAGE, RAY_VERSION
from sandbox.processes import SandboxError
from sandbox.waiting import wait_for

__all__ = ["RAY_IMAGE", "RAY_VERSION", "ControlPlane", "SandboxError", "kuberay_samples", "tool", "wait_for"]
