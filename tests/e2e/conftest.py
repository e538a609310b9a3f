import contextlib
import fcntl
import os

import pytest

import sandbox as sandboxes
from harness.sandbox_ray import SandboxRay
from sandbox.cache import locked, open_lock


@pytest.fixture(scope="package")
def operator_lock():
    """Each test process shares it for as long as it needs the operator."""
    with open_lock("sandbox-operator") as lock:
        yield lock


@pytest.fixture(scope="package")
def sandbox(operator_lock):
    """The first process to come starts it, and ends it once the others have left."""
    if why := sandboxes.why_no_kubelets():
        verdict = pytest.fail if os.environ.get("RAYVITALS_REQUIRE_E2E") else pytest.skip
        verdict(f"kubelets cannot run here: {why}")
    with open_lock("sandbox-users") as users, contextlib.ExitStack() as stack:
        with locked("sandbox-start"):
            try:
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_first = True
            except BlockingIOError:
                is_first = False
            fcntl.flock(users, fcntl.LOCK_SH)
            running = stack.enter_context(sandboxes.Sandbox(attach=not is_first))
            if is_first:
                running.install_chart()
        fcntl.flock(operator_lock, fcntl.LOCK_SH)
        yield running
        fcntl.flock(operator_lock, fcntl.LOCK_UN)
        fcntl.flock(users, fcntl.LOCK_EX if is_first else fcntl.LOCK_UN)
    if is_first and not os.environ.get("RAYVITALS_REUSE_SANDBOX"):
        assert sandboxes.leftovers() == []


@pytest.fixture
def alone(sandbox, operator_lock):
    """For a test that takes the operator away."""
    fcntl.flock(operator_lock, fcntl.LOCK_EX)
    yield
    fcntl.flock(operator_lock, fcntl.LOCK_SH)


@pytest.fixture(scope="package")
def shared_ray(sandbox, worker_id):
    cluster = SandboxRay(sandbox, f"e2e-{worker_id}")
    cluster.create()
    yield cluster
    cluster.kubectl("delete", "rayclusters,events", "--all", "--wait=false")


@pytest.fixture
def ray(shared_ray):
    """A head and two workers, healthy before each test."""
    shared_ray.wait_for_pods()
    shared_ray.wait_until_healthy(timeout=180)
    return shared_ray
