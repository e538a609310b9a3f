"""The command line's options, as the two processes take them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Options:
    namespace: str
    certificate_secret: str
    bind: str | None
    tls_port: int
    http_port: int
    paused: bool
    default_annotations: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class ControllerOptions(Options):
    opt_in: bool
    pod_metrics: bool
    resync_interval: float


@dataclass(frozen=True, kw_only=True)
class WebhookOptions(Options):
    admission_mode: str
    external_certificate: bool
    webhook_configuration: str
    webhook_service: str
    controller_service: str
    controller_address: tuple[str, int] | None
    tls_names: list[str]
    drain_seconds: float
