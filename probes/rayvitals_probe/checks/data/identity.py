"""The Ray container's cloud identity, for the child that talks to object stores. None of it is ever reported."""

from __future__ import annotations

import os
from collections.abc import Mapping

from rayvitals_probe.container.rootfs import Root

PREFIXES = (
    *("AWS_", "GOOGLE_", "GCS_", "CLOUDSDK_", "GCE_METADATA_", "GCSFS_", "FSSPEC_"),
    *("CLOUD_STORAGE_", "STORAGE_EMULATOR_HOST", "SSL_CERT_", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
)
OTHERS = ("home", "http_proxy", "https_proxy", "all_proxy", "no_proxy")

# For each scheme, the variables that name a file of credentials, and where under $HOME it is by default.
CREDENTIAL_FILES = {
    "s3": {
        "AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials",
        "AWS_CONFIG_FILE": ".aws/config",
        "AWS_WEB_IDENTITY_TOKEN_FILE": "",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "",
    },
    "gs": {"GOOGLE_APPLICATION_CREDENTIALS": ".config/gcloud/application_default_credentials.json"},
}
CREDENTIAL_VARIABLES = {
    "s3": ("AWS_ACCESS_KEY_ID", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
    "gs": (),
}
OTHER_PATHS = (
    *("HOME", "CLOUDSDK_CONFIG", "AWS_CA_BUNDLE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
)


def of(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name.startswith(PREFIXES) or name.lower() in OTHERS}


class Identity:
    def __init__(self, variables: dict[str, str], root: Root) -> None:
        self._variables = {"HOME": os.path.expanduser("~"), **variables}
        self._root = root

    def files(self, scheme: str) -> dict[str, str]:
        """The paths of the credential files in the Ray container, whether or not they exist."""
        home = self._variables["HOME"]
        paths = {
            name: self._variables.get(name) or (default and f"{home}/{default}")
            for name, default in CREDENTIAL_FILES[scheme].items()
        }
        return {name: path for name, path in paths.items() if path}

    def has_credentials(self, scheme: str) -> bool:
        """Whether the container has its own credentials. Any from the node's metadata server cannot be seen here."""
        in_variables = any(map(self._variables.get, CREDENTIAL_VARIABLES[scheme]))
        return in_variables or any(map(self._root.is_file, self.files(scheme).values()))

    def environment(self) -> dict[str, str]:
        """The variables, with each path rewritten to reach the Ray container's file from this process."""
        paths = {name: self._variables[name] for name in OTHER_PATHS if self._variables.get(name)}
        for scheme in CREDENTIAL_FILES:
            files = self.files(scheme).items()
            paths.update((name, path) for name, path in files if name in self._variables or self._root.is_file(path))
        return {**self._variables, **{name: self._root.locate(path) for name, path in paths.items()}}
