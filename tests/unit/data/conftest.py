import pytest

from rayvitals_probe.checks.data import tracker


@pytest.fixture(autouse=True)
def _no_pause_before_a_retry(monkeypatch):
    monkeypatch.setattr(tracker, "FIRST_RETRY", 0.0)
    monkeypatch.setattr(tracker, "CACHE_LIFETIME", 0.0)
