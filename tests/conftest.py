import pytest

import sandbox


def pytest_report_header(config):
    wants_e2e = any("e2e" in argument for argument in config.args)
    if wants_e2e and (why := sandbox.why_no_kubelets()):
        return f"Kubelets cannot run here ({why}), so the loopback tier stands in for the end-to-end tests."
    return []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each group keeps to one process, since its tests share one cluster."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("sandbox" if item.path.parent.name == "e2e" else "loopback"))
