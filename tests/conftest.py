import pytest

import sandbox


def pytest_report_collectionfinish(items: list[pytest.Item]):
    if any(item.nodeid.startswith("tests/e2e/") for item in items) and (why := sandbox.why_no_kubelets()):
        return f"Kubelets cannot run here ({why}), so the loopback tier stands in for the end-to-end tests."
    return []
