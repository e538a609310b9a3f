"""Reads Kubernetes manifests from users' files as kubectl would, and remembers the line of every field."""

from rayvitals.manifests.parsing import Manifest, Unreadable
from rayvitals.manifests.sources import read

__all__ = ["Manifest", "Unreadable", "read"]
