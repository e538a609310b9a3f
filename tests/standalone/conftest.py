import os

import pytest

from standalone import cluster as clusters
from standalone import machines, traces


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    if why := machines.why_no_machines():
        verdict = pytest.fail if os.environ.get("RAYVITALS_REQUIRE_E2E") else pytest.skip
        verdict(f"a Ray cluster without Kubernetes cannot run here: {why}")
    with clusters.running(tmp_path_factory.mktemp("standalone")) as running:
        yield running


@pytest.fixture
def nothing_is_left_behind(cluster):
    before = traces.of(cluster)
    yield
    traces.wait_until_gone(cluster, before)
