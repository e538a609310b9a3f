"""Parses the command line. Each command imports what it needs when it runs, so that the others start quickly."""

import argparse
import importlib.metadata
import io
import os
import signal
import sys
from collections.abc import Sequence

from rayvitals.cli import check, hooks, lint, servers, status

BROKEN_PIPE = 141  # what a shell shows for SIGPIPE, which Windows lacks


def kubectl_plugin() -> int:
    return main(prog="kubectl rayvitals")


def main(argv: Sequence[str] | None = None, prog: str = "rayvitals") -> int:
    parser = argparse.ArgumentParser(
        prog=prog, description="Finds what is wrong with a Ray cluster's environment, and names it."
    )
    parser.add_argument("--version", action="version", version=f"rayvitals {importlib.metadata.version('rayvitals')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    status.add(commands.add_parser("status", help="show what the operator found"))
    check.add(commands.add_parser("check", help="check any Ray cluster once, with nothing installed on it"))
    lint.add(commands.add_parser("lint", help="check Ray manifests, with no cluster"))
    servers.add_controller(commands.add_parser("controller", help="run the controller (the Helm chart does this)"))
    servers.add_webhook(commands.add_parser("webhook", help="run the admission webhook (the Helm chart does this)"))
    hooks.add_cleanup(commands.add_parser("cleanup", help="remove what an uninstall leaves (the Helm chart does this)"))
    hooks.add_self_test(commands.add_parser("self-test", help="try the installed operator (`helm test` does this)"))
    arguments = parser.parse_args(argv)
    # A terminal in a legacy code page must not turn a finding into a traceback.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = int(arguments.run(arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as under `head`; without the dup2, Python complains again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    return code
