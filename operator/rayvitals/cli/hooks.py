"""The commands that the chart's hooks run."""

import argparse
import sys
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING

from rayvitals.cli.exit_codes import ExitCode

if TYPE_CHECKING:
    from rayvitals.kube.client import Kube


def add_cleanup(parser: argparse.ArgumentParser) -> None:
    _add_namespace(parser)
    parser.set_defaults(run=_cleanup)


def add_self_test(parser: argparse.ArgumentParser) -> None:
    _add_namespace(parser)
    parser.add_argument("--opt-in", action="store_true", help="as the controller's")
    parser.set_defaults(run=_self_test)


def _add_namespace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="rayvitals", help="the operator's own (default: rayvitals)")
    parser.add_argument("--context", help="a context of the kubeconfig")


def _cleanup(options: argparse.Namespace) -> ExitCode:
    from rayvitals.hooks import cleanup

    return _run(options, lambda kube: cleanup.run(kube, options.namespace))


def _self_test(options: argparse.Namespace) -> ExitCode:
    from rayvitals.hooks import self_test

    return _run(options, lambda kube: self_test.run(kube, options.namespace, opt_in=options.opt_in))


def _run(options: argparse.Namespace, steps: Callable[["Kube"], AsyncIterator[tuple[bool, str]]]) -> ExitCode:
    import asyncio

    from rayvitals.kube import client
    from rayvitals.kube.credentials import NoCredentials

    async def follow() -> ExitCode:
        code = ExitCode.OK
        async with client.connect(context=options.context) as kube:
            async for is_ok, what in steps(kube):
                print(f"{'ok' if is_ok else 'FAILED'}: {what}", flush=True)
                code = code if is_ok else ExitCode.ERROR_FOUND
        return code

    try:
        return asyncio.run(follow())
    except (NoCredentials, client.ApiError) as error:
        print(f"rayvitals: {error}", file=sys.stderr)
        return ExitCode.COULD_NOT_TELL
