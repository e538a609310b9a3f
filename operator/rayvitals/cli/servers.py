"""The commands that run the operator's two processes."""

import argparse
import asyncio
import dataclasses
import math
import sys
from collections.abc import Callable, Coroutine
from typing import TypeVar

from rayvitals.cli.exit_codes import ExitCode
from rayvitals.model.names import PREFIX
from rayvitals.serving.options import ControllerOptions, Options, WebhookOptions

SomeOptions = TypeVar("SomeOptions", bound=Options)


def add_controller(parser: argparse.ArgumentParser) -> None:
    _add_shared(parser, tls_purpose="the probes' reports")
    parser.add_argument("--opt-in", action="store_true", help=f"cover only namespaces labelled {PREFIX}inject=true")
    _add(parser, "--resync-interval", 120.0, "how often to check the watches against a full list", _seconds, "SECONDS")
    parser.add_argument(
        "--no-pod-metrics", dest="pod_metrics", action="store_false", help="export no series for each pod"
    )
    parser.set_defaults(run=_run_controller)


def add_webhook(parser: argparse.ArgumentParser) -> None:
    _add_shared(parser, tls_purpose="admission reviews")
    _add(parser, "--webhook-configuration", "rayvitals", "the two webhook configurations whose caBundle to keep")
    parser.add_argument(
        "--admission-mode",
        choices=("warn", "enforce"),
        default="warn",
        help="whether a spec that cannot work is denied (default: warn)",
    )
    _add(parser, "--webhook-service", "rayvitals-webhook", "the webhook's Service")
    _add(parser, "--controller-service", "rayvitals-controller", "the Service that probes report to")
    _add(parser, "--drain-seconds", 5.0, "how long to keep answering after SIGTERM", _seconds, "SECONDS")
    parser.add_argument(
        "--controller-address", type=_address, metavar="HOST:PORT", help="where probes report, instead of the Service"
    )
    parser.add_argument(
        "--tls-name",
        dest="tls_names",
        action="append",
        default=[],
        metavar="HOST",
        help="one more name or address for the certificate; may be repeated",
    )
    parser.add_argument("--external-certificate", action="store_true", help="only read the Secret, which another keeps")
    parser.set_defaults(run=_run_webhook)


def _add_shared(parser: argparse.ArgumentParser, tls_purpose: str) -> None:
    _add(parser, "--namespace", "rayvitals", "the operator's own namespace")
    _add(parser, "--certificate-secret", "rayvitals-tls", "the Secret that holds the certificates")
    _add(parser, "--tls-port", 8443, f"the port for {tls_purpose}", _port, "PORT")
    _add(parser, "--http-port", 8080, "the port for /healthz, /readyz and /metrics", _port, "PORT")
    parser.add_argument("--bind", metavar="ADDRESS", help="the address to listen on (default: all)")
    parser.add_argument("--paused", action="store_true", help="idle the running probes, and inject no new ones")
    parser.add_argument(
        "--default",
        dest="defaults",
        type=_default_annotation,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"the value of {PREFIX}NAME for clusters that do not set it; may be repeated",
    )
    parser.add_argument("--log-level", choices=("debug", "info", "warning", "error"), default="info")


def _add(
    parser: argparse.ArgumentParser,
    flag: str,
    default: object,
    purpose: str,
    parse: Callable[[str], object] = str,
    metavar: str = "NAME",
) -> None:
    parser.add_argument(flag, default=default, type=parse, metavar=metavar, help=f"{purpose} (default: {default})")


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return seconds


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not host:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT")
    return host.strip("[]"), _port(port)


def _default_annotation(text: str) -> tuple[str, str]:
    from rayvitals.model import policy

    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    key = PREFIX + name.removeprefix(PREFIX)
    try:
        policy.parse(key.removeprefix(PREFIX), value)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{key}: {error}") from None
    return key, value


def _run_controller(arguments: argparse.Namespace) -> ExitCode:
    from rayvitals.controller.main import run

    return _serve(run, ControllerOptions, arguments)


def _run_webhook(arguments: argparse.Namespace) -> ExitCode:
    from rayvitals.admission.main import run

    return _serve(run, WebhookOptions, arguments)


def _serve(
    run: Callable[[SomeOptions], Coroutine[object, object, None]],
    kind: type[SomeOptions],
    arguments: argparse.Namespace,
) -> ExitCode:
    from rayvitals.kube.credentials import NoCredentials
    from rayvitals.serving import process
    from rayvitals.serving.process import CannotListen

    process.configure_logging(arguments.log_level)
    values = {**vars(arguments), "default_annotations": dict(arguments.defaults)}
    try:
        asyncio.run(run(kind(**{field.name: values[field.name] for field in dataclasses.fields(kind)})))
    except (NoCredentials, CannotListen) as error:
        print(f"rayvitals: {error}", file=sys.stderr)
        return ExitCode.BAD_USAGE
    return ExitCode.OK
