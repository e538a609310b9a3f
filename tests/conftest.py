import pytest

import sandbox

# In the sandbox, beside the rest of the end-to-end tier.
SECOND_LANE = ("test_network.py", "test_pod_setup.py", "test_processes.py")
# They take the operator away, so they wait until the other process has left the sandbox.
LAST = ("test_harmlessness.py", "test_lifecycle.py")


def pytest_report_header(config):
    wants_e2e = any("e2e" in argument for argument in config.args)
    if wants_e2e and (why := sandbox.why_no_kubelets()):
        return f"Kubelets cannot run here ({why}), so the loopback tier stands in for the end-to-end tests."
    return []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each group keeps to one process, since its tests share one cluster."""
    items.sort(key=lambda item: (item.path.name in LAST, item.path.name == "test_any_pod.py"))
    for item in items:
        lane = "loopback" if item.path.parent.name != "e2e" else "second" if item.path.name in SECOND_LANE else "first"
        item.add_marker(pytest.mark.xdist_group(lane))
