"""`rayvitals lint`: the admission rules, on files."""

import argparse
import sys

from rayvitals.cli.arguments import add_output
from rayvitals.cli.exit_codes import ExitCode


def add(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Checks RayClusters, RayJobs and RayServices for what cannot work. It needs no cluster. "
        "Exit codes: 0 no error, 1 an error, 2 unreadable input, 3 no Ray object with --strict."
    )
    parser.add_argument("sources", nargs="+", metavar="FILE", help="YAML or JSON, a folder, or - for standard input")
    add_output(parser, strict="fail on warnings too, and if no Ray object is found")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> ExitCode:
    from rayvitals import manifests
    from rayvitals.cli import linting, terminal

    try:
        read = manifests.read(arguments.sources, linting.WANTED)
    except manifests.Unreadable as error:
        print(f"rayvitals: {error}", file=sys.stderr)
        return ExitCode.BAD_USAGE
    results = linting.lint(read)
    if arguments.output == "json":
        print(linting.as_json(results))
    elif results:
        print(linting.as_text(results, terminal.painter(sys.stdout)))
    if not results:
        print("rayvitals: found no RayCluster, RayJob or RayService in the input", file=sys.stderr)
        return ExitCode.COULD_NOT_TELL if arguments.strict else ExitCode.OK
    return ExitCode.of((finding.severity for result in results for finding in result.findings), strict=arguments.strict)
