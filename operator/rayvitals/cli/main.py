"""Parses the command line. Each command imports what it needs when it runs, so that the others start quickly."""

import argparse
import importlib.metadata
from collections.abc import Sequence

from rayvitals.cli import servers


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="rayvitals", description="Finds what is wrong with a Ray cluster's environment, and names it."
    )
    parser.add_argument("--version", action="version", version=f"rayvitals {importlib.metadata.version('rayvitals')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    servers.add_controller(commands.add_parser("controller", help="run the controller (the Helm chart does this)"))
    servers.add_webhook(commands.add_parser("webhook", help="run the admission webhook (the Helm chart does this)"))
    arguments = parser.parse_args(argv)
    return int(arguments.run(arguments))
