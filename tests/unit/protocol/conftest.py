from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def recordings():
    return Path(__file__).parent / "recordings"


@pytest.fixture(scope="session")
def declared():
    """The annotations under which protocol 1 was recorded."""
    return {
        "code-paths": "/home/ray/app",
        "scratch-paths": "/home/ray/cache",
        "scratch-min-free": "1Mi",
        "data-paths": "/home/ray/train.csv",
        "shared-paths": "/home/ray/ckpt",
        "endpoints": "redis.infra:6379",
        "require-packages": "numpy>=2",
    }
