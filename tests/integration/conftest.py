import itertools

import pytest

from harness.loopback_operator import LoopbackOperator
from harness.loopback_ray import LoopbackRay
from sandbox import ControlPlane
from support import old_webhook

_numbers = itertools.count()


@pytest.fixture(scope="package")
def kube():
    with ControlPlane() as control_plane:
        yield control_plane


@pytest.fixture(scope="package")
def operator(kube):
    with LoopbackOperator(kube) as running:
        yield running
    # Every line must parse as JSON, and none may tell of a bug.
    for component in (running.controller, running.webhook):
        assert [record for record in component.log_records() if record["level"] == "ERROR"] == []


@pytest.fixture
def namespace(kube):
    name = f"test-{next(_numbers)}"
    kube.create_namespace(name)
    return name


@pytest.fixture
def ray(kube, operator, namespace):
    with LoopbackRay(kube, namespace) as cluster:
        cluster.start().wait_until_healthy()
        yield cluster


@pytest.fixture
def stripping_webhook(kube, namespace):
    with old_webhook.installed(kube, namespace):
        yield
