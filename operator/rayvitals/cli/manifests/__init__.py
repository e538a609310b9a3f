"""Reads Kubernetes manifests from users' files as kubectl would, and remembers the line of every field."""

from rayvitals.cli.manifests.errors import Unreadable
from rayvitals.cli.manifests.manifest import Manifest
from rayvitals.cli.manifests.sources import read

__all__ = ["Manifest", "Unreadable", "read"]
