"""`rayvitals check`: one run of the checks, on any Ray cluster."""

import argparse
import functools

from rayvitals.cli import arguments
from rayvitals.cli.exit_codes import ExitCode
from rayvitals.model import policy

EXAMPLES = {"ignore": "ScratchLow"}  # replaces an annotation's example that applies only to Kubernetes


def add(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Runs the checks once on every node of a Ray cluster, which needs nothing installed. "
        "Exit codes: 0 nothing wrong, 1 an error, 2 bad usage, 3 could not tell."
    )
    parser.add_argument(
        "--address", help="auto, HOST:PORT, ray://HOST:PORT, or local to start Ray here (default: RAY_ADDRESS, or auto)"
    )
    parser.add_argument(
        "--timeout", type=arguments.duration, default=60.0, metavar="DURATION", help="for the whole run (default: 60s)"
    )
    arguments.add_output(parser, strict="fail on warnings too")
    group = parser.add_argument_group("policy", "Lists split on commas, and a flag may be repeated.")
    for name in policy.WITHOUT_KUBERNETES:
        annotation = policy.ANNOTATIONS[name]
        group.add_argument(
            f"--{name}",
            action="append",
            default=[],
            type=functools.partial(_checked, name),
            metavar="SIZE" if name == "scratch-min-free" else "LIST",
            help=f"{annotation.meaning} (example: {EXAMPLES.get(name, annotation.example)})",
        )
    parser.set_defaults(run=_run)


def _checked(name: str, value: str) -> str:
    try:
        policy.parse(name, value)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return value


def _run(options: argparse.Namespace) -> ExitCode:
    from rayvitals.cli.check.command import run

    return run(options)
