import os

import pytest

import sandbox as sandboxes
from rig.sandbox_ray import SandboxRay


@pytest.fixture(scope="package")
def sandbox():
    if why := sandboxes.why_no_kubelets():
        verdict = pytest.fail if os.environ.get("RAYVITALS_REQUIRE_E2E") else pytest.skip
        verdict(f"kubelets cannot run here: {why}")
    with sandboxes.Sandbox() as running:
        running.install_chart()
        yield running
    if not os.environ.get("RAYVITALS_REUSE_SANDBOX"):
        assert sandboxes.leftovers() == []


@pytest.fixture(scope="package")
def shared_ray(sandbox):
    cluster = SandboxRay(sandbox, "e2e")
    cluster.create()
    yield cluster
    cluster.kubectl("delete", "raycluster", cluster.name, "--wait=false")


@pytest.fixture
def ray(shared_ray):
    """A head and two workers, healthy before each test."""
    shared_ray.wait_for_pods()
    shared_ray.wait_until_healthy(timeout=180)
    return shared_ray
