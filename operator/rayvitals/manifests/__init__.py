"""Reads Kubernetes manifests from users' files as kubectl would, and remembers the line of every field."""

from rayvitals.manifests.errors import Unreadable
from rayvitals.manifests.manifest import Manifest
from rayvitals.manifests.sources import read

__all__ = ["Manifest", "Unreadable", "read"]
