"""Lists which well-known settings Ray's workers inherit. It keeps their names, and never a value."""

from __future__ import annotations

from rayvitals_probe.container.views import PROXY_VARIABLES, View, until_files_change
from rayvitals_probe.observers import Observation, Observer, Pod

VARIABLES = (
    *("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_ENDPOINT", "WANDB_API_KEY", "WANDB_BASE_URL"),
    *("WANDB_IDENTITY_TOKEN_FILE", "COMET_API_KEY", "NEPTUNE_API_TOKEN", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"),
    *("MLFLOW_TRACKING_URI", "MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_S3_ENDPOINT_URL"),
    *("DATABRICKS_HOST", "DATABRICKS_TOKEN", "DATABRICKS_CLIENT_SECRET"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_SHARED_CREDENTIALS_FILE"),
    *("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONFIG_FILE"),
    *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("AZURE_CLIENT_SECRET", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_STORAGE_CONNECTION_STRING"),
    *("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS_TOKEN"),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_CONFIG_FILE"),
    *("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE"),
    *PROXY_VARIABLES,
)
# A file can take a variable's place. None is opened.
FILES = (
    *("~/.cache/huggingface/token", "~/.netrc", "~/.databrickscfg", "~/.aws/credentials", "~/.aws/config"),
    *("~/.config/gcloud/application_default_credentials.json", "~/.mlflow/credentials", "~/.comet.config"),
    *("~/.config/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf", "~/.config/uv/uv.toml", "/etc/uv/uv.toml"),
)


def observe(view: View) -> Observation:
    if view.kind != "live":  # a start-up script may yet export more
        return Observation(None, "waiting for a raylet")
    environ = view.whole_environ()
    names = [name for name in VARIABLES if environ.get(name, "").strip()]
    names += [path for path in FILES if view.root.is_file(path.replace("~", environ.get("HOME", "")))]
    return Observation({"view": view.kind, "names": names}, ", ".join(names) or "none that is well known")


def observer(pod: Pod) -> Observer:
    latest = until_files_change(observe)
    return Observer("settings", pod.in_ray(lambda view, _: latest(view)))
