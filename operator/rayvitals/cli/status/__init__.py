"""`rayvitals status`: what the operator found."""

import argparse

from rayvitals.cli import arguments
from rayvitals.cli.exit_codes import ExitCode


def add(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Shows what the operator found: a table of RayClusters, or each check of one. "
        "Exit codes: 0 nothing wrong, 1 an error, 2 bad usage, 3 could not tell."
    )
    parser.add_argument("cluster", nargs="?", type=_name, metavar="CLUSTER", help="a RayCluster's name")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("-n", "--namespace", type=arguments.object_name, help="default: the context's")
    where.add_argument("-A", "--all-namespaces", action="store_true")
    parser.add_argument("--context", help="a context of the kubeconfig")
    parser.add_argument("--kubeconfig", metavar="FILE")
    parser.add_argument(
        "--wait", action="store_true", help="until it is healthy under the current spec and annotations"
    )
    parser.add_argument(
        "--timeout", type=arguments.duration, default=300.0, metavar="DURATION", help="when to give up (default: 5m)"
    )
    arguments.add_output(parser, strict="fail on warnings too, and if the operator cannot be seen")
    parser.set_defaults(run=_run)


def _name(text: str) -> str:
    """Accepts NAME, or raycluster.ray.io/NAME as `kubectl get -o name` prints it."""
    kind, _, name = text.rpartition("/")
    return arguments.object_name(name if kind.lower().startswith("raycluster") else text)


def _run(options: argparse.Namespace) -> ExitCode:
    from rayvitals.cli.status.command import run

    return run(options)
