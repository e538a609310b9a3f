"""Read-only views of Kubernetes objects. No I/O."""
