"""Real manifests, from a folder outside the repository."""

import os
from pathlib import Path


def kuberay_samples():
    """The YAML files in $KUBERAY_SAMPLES, if it is set."""
    return yaml_files("KUBERAY_SAMPLES")


def yaml_files(variable):
    folder = os.environ.get(variable)
    if not folder:
        return []
    return sorted(path for path in Path(folder).iterdir() if path.suffix in (".yaml", ".yml"))
