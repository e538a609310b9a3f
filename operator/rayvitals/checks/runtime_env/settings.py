"""Well-known credentials, proxies and endpoints that the head has and workers lack. Only names are compared."""

from collections.abc import Iterator
from typing import NamedTuple

from rayvitals.checks.common.state import ClusterState
from rayvitals.checks.runtime_env import reasons
from rayvitals.model.base import Frozen
from rayvitals.model.finding import Finding
from rayvitals.model.text import few
from rayvitals.objects.pods import Member
from rayvitals.protocol.fields import View, Words
from rayvitals.protocol.report import Section

LISTED = 8


class Settings(Frozen):
    view: View
    names: Words = ()  # of the variables that are not empty, and the files that exist


SETTINGS = Section[Settings]("settings", Settings, is_shared=True)


class Setting(NamedTuple):
    variables: tuple[str, ...]  # any one of them is enough
    substitutes: tuple[str, ...] = ()  # these serve a worker too, but say too little to be missed there


_AWS_FILES = ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "~/.aws/credentials", "~/.aws/config")
_AWS_ROLES = (
    *("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
)
_AZURE_IDENTITIES = ("AZURE_CLIENT_SECRET", "AZURE_FEDERATED_TOKEN_FILE")
_PIP_FILES = ("PIP_CONFIG_FILE", "~/.config/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf")
_UV_FILES = ("UV_CONFIG_FILE", "~/.config/uv/uv.toml", "/etc/uv/uv.toml")

WELL_KNOWN = (
    Setting(("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH"), ("~/.cache/huggingface/token",)),
    Setting(("HF_ENDPOINT",)),
    Setting(("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE"), ("~/.netrc",)),
    Setting(("WANDB_BASE_URL",)),
    Setting(("COMET_API_KEY",), ("~/.comet.config",)),
    Setting(("NEPTUNE_API_TOKEN",)),
    Setting(("OPENAI_API_KEY",)),
    Setting(("ANTHROPIC_API_KEY",)),
    Setting(("MLFLOW_TRACKING_URI",)),
    Setting(("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD"), ("~/.mlflow/credentials",)),
    Setting(("MLFLOW_S3_ENDPOINT_URL",), ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")),
    Setting(("DATABRICKS_HOST",), ("~/.databrickscfg",)),
    Setting(("DATABRICKS_TOKEN", "DATABRICKS_CLIENT_SECRET"), ("~/.databrickscfg",)),
    Setting(("AWS_ACCESS_KEY_ID", *_AWS_ROLES), _AWS_FILES),
    Setting(("AWS_SECRET_ACCESS_KEY",), (*_AWS_ROLES, *_AWS_FILES)),
    Setting(("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"), _AWS_FILES),
    Setting(("AWS_REGION", "AWS_DEFAULT_REGION"), _AWS_FILES),
    Setting(("GOOGLE_APPLICATION_CREDENTIALS",), ("~/.config/gcloud/application_default_credentials.json",)),
    Setting(_AZURE_IDENTITIES),
    Setting(
        ("AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS_TOKEN"), _AZURE_IDENTITIES
    ),
    Setting(("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")),
    Setting(("HTTP_PROXY", "http_proxy"), ("ALL_PROXY", "all_proxy")),
    Setting(("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"), _PIP_FILES),
    Setting(("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"), _UV_FILES),
)


def findings(state: ClusterState) -> Iterator[Finding]:
    """A pod whose environment is not seen is left out: nobody asked for this comparison, so it adds no Unknown."""
    if (heads := state.facts_of(state.head, SETTINGS)) is None:
        return
    on_head = [(name, each) for each in WELL_KNOWN for name in each.variables if name in heads.names]
    lacking: dict[tuple[str, ...], list[Member]] = {}
    for member, own in state.observed(SETTINGS) if on_head else ():
        has = set(own.names)
        if missing := tuple(name for name, each in on_head if has.isdisjoint(each.variables + each.substitutes)):
            lacking.setdefault(missing, []).append(member)
    for missing, members in lacking.items():
        detail = f"The head has {few(missing, most=LISTED)}, which group {few(each.group for each in members)} lacks"
        yield Finding.of(reasons.SETTING_MISSING, detail, [each.name for each in members])
