"""From the environments of real processes to the finding."""

import json

import pytest

from harness.builders import Cluster
from rayvitals.checks.runtime_env.settings import WELL_KNOWN, Settings
from rayvitals_probe.checks.runtime_env import settings
from support.data_probes import view_with
from support.files import make
from support.import_probe import CONDITION

TOKEN = "Planted0Token"


def seen(names, home, kind="live"):
    """Each name is set to the token, unless it is written NAME=VALUE."""
    variables = {
        name: value if equals else TOKEN for name, equals, value in (each.partition("=") for each in names.split())
    }
    with view_with({**variables, "HOME": str(home)}) as view:
        observation = settings.observe(view._replace(kind=kind))
    assert TOKEN not in json.dumps(observation)
    return observation.facts and Settings(**observation.facts)


def cluster_with(head, worker):
    return Cluster(1).report("head", settings=head).report("w1", settings=worker)


@pytest.mark.parametrize(
    ("head", "worker", "missing"),
    [
        ("HF_TOKEN WANDB_API_KEY", "", "HF_TOKEN, WANDB_API_KEY"),
        ("HF_TOKEN", "HF_TOKEN=", "HF_TOKEN"),
        ("HF_TOKEN=", "", None),
        ("HF_TOKEN", "HF_TOKEN=another", None),
        ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", None),
        ("", "HF_TOKEN", None),
        ("AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
        ("AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE", None),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "", "AWS_WEB_IDENTITY_TOKEN_FILE"),
        ("HTTPS_PROXY", "http_proxy", "HTTPS_PROXY"),
        ("HTTPS_PROXY", "https_proxy", None),
        ("UV_INDEX_URL", "UV_DEFAULT_INDEX", None),
        ("RAY_USAGE_STATS_EXTRA_TAGS REDIS_PASSWORD MLFLOW_TRACKING_PORT AWS_PROXY_SERVICE_HOST", "", None),
    ],
)
def test_only_a_setting_for_which_a_worker_has_no_equivalent_is_a_warning(tmp_path, head, worker, missing):
    cluster = cluster_with(seen(head, tmp_path), seen(worker, tmp_path))
    if missing:
        assert cluster.outcome(CONDITION) == ("True", "SettingMissingOnWorkers", "w1")
        assert cluster.message(CONDITION).startswith(f"The head has {missing}, which group workers lacks.")
    else:
        assert cluster.outcome(CONDITION) == Cluster(1).outcome(CONDITION)


def test_a_file_of_credentials_serves_a_worker_and_is_not_missed_there(tmp_path):
    make(tmp_path, {"logged-in/.cache/huggingface/token": TOKEN})
    logged_in, healthy = seen("", tmp_path / "logged-in"), Cluster(1).outcome(CONDITION)
    assert cluster_with(seen("HF_TOKEN", tmp_path), logged_in).outcome(CONDITION) == healthy
    assert cluster_with(logged_in, seen("", tmp_path)).outcome(CONDITION) == healthy


@pytest.mark.parametrize("kind", ["image", "starting"])
def test_a_worker_whose_raylet_is_not_seen_is_not_compared(tmp_path, kind):
    cluster = cluster_with(seen("HF_TOKEN", tmp_path), seen("", tmp_path, kind))
    assert cluster.outcome(CONDITION) == Cluster(1).outcome(CONDITION)


def test_the_probe_looks_for_every_name_that_is_compared():
    compared = {name for each in WELL_KNOWN for name in each.variables + each.substitutes}
    assert compared <= {*settings.VARIABLES, *settings.FILES}
