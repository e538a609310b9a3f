"""Polls once, or until all is well, and prints."""

import argparse
import asyncio
import contextlib
import json
import logging
import sys
import time
from typing import NamedTuple

from rayvitals.cli import report, terminal
from rayvitals.cli.exit_codes import ExitCode
from rayvitals.cli.status import queries, table
from rayvitals.cli.status.queries import QueryFailed, Retryable
from rayvitals.cli.status.reading import Diagnosis
from rayvitals.kube import client
from rayvitals.kube.client import ApiError, Kube, Unreachable
from rayvitals.kube.credentials import NoCredentials
from rayvitals.model import text

POLL_INTERVAL = 1.0
LAST_POLL = 3.0  # how far past the time-out a poll that has begun may run


class Result(NamedTuple):
    code: ExitCode
    diagnoses: list[Diagnosis]
    remark: str = ""
    may_change: bool = True


def run(options: argparse.Namespace) -> ExitCode:
    logging.disable()  # the client library logs its errors as well as raising them
    try:
        result = asyncio.run(_watch(options))
    except NoCredentials as error:
        result = Result(ExitCode.COULD_NOT_TELL, [], str(error))
    if options.output == "json":
        print(_as_json(result))
    elif result.diagnoses:
        print(_as_text(result.diagnoses, options))
    if result.remark:
        sys.stdout.flush()
        print(f"rayvitals: {text.one_line(result.remark, 1000)}", file=sys.stderr)
    return result.code


async def _watch(options: argparse.Namespace) -> Result:
    deadline, shown = time.monotonic() + options.timeout, ""
    result = Result(ExitCode.COULD_NOT_TELL, [], "the API server or the credential plugin does not answer")
    with contextlib.suppress(TimeoutError):
        async with (
            asyncio.timeout(options.timeout + LAST_POLL),
            client.connect(options.kubeconfig, options.context) as kube,
        ):
            while True:
                result = await _poll(kube, options)
                if not options.wait or result.code is ExitCode.OK or not result.may_change:
                    return result
                if time.monotonic() >= deadline:
                    break
                if _awaited(result) != shown and sys.stderr.isatty():
                    shown = _awaited(result)
                    print(f"Waiting: {text.one_line(shown, 200)}", file=sys.stderr)
                await asyncio.sleep(min(POLL_INTERVAL, max(0.0, deadline - time.monotonic())))
    return result._replace(remark=f"timed out after {options.timeout:g} s: {_awaited(result)}")


def _awaited(result: Result) -> str:
    judged = (each for each in result.diagnoses if each.verdicts and each.is_current)
    return result.remark or text.few(f"{each.name} says {each.verdicts[0].worst.reason.name}" for each in judged)


async def _poll(kube: Kube, options: argparse.Namespace) -> Result:
    namespace = None if options.all_namespaces else options.namespace or kube.namespace
    try:
        found = await queries.diagnoses(kube, namespace, options.cluster)
        controller = await queries.controller(kube)
        found = await queries.with_coverage(kube, found, controller)
    except QueryFailed as error:
        return Result(ExitCode.COULD_NOT_TELL, [], str(error), may_change=isinstance(error, Retryable))
    except ApiError as error:
        what = "cannot be reached" if isinstance(error, Unreachable) else "gave an error"
        return Result(ExitCode.COULD_NOT_TELL, [], f"the API server {what}: {error}")
    if not found:
        code = ExitCode.COULD_NOT_TELL if options.wait else ExitCode.OK
        where = f"the namespace {namespace}" if namespace else "any namespace"
        return Result(code, [], f"there is no RayCluster in {where}")
    return _judged(found, options, is_operator_seen=controller is not None)


def _judged(found: list[Diagnosis], options: argparse.Namespace, *, is_operator_seen: bool) -> Result:
    if all(each.has_opted_out for each in found):
        why = f"{text.few(each.name for each in found)} is left out, by rayvitals.io/inject on it or on its namespace"
        return Result(ExitCode.COULD_NOT_TELL, found, why, may_change=False)
    covered = [each for each in found if not each.has_opted_out]
    # A suspended or terminating cluster is no failure, unless there are no others.
    counted = [each for each in covered if not (each.is_suspended or each.is_deleting)] or covered
    code = ExitCode.of((each.severity for each in counted), strict=options.strict)
    absent = "" if is_operator_seen else ": the operator may not be installed, or the namespace not covered"
    doubts = (
        ([each for each in counted if each.is_deleting], "{} is being deleted"),
        ([each for each in counted if not each.verdicts], "{} has not been judged" + absent),
        ([each for each in counted if not each.is_current], "the latest edit of {} has not been judged yet"),
        ([each for each in counted if each.is_scaling_up and options.wait], "some workers of {} are still starting"),
    )
    for clusters, why in doubts:
        if clusters:
            return Result(code or ExitCode.COULD_NOT_TELL, found, why.format(text.few(each.name for each in clusters)))
    if is_operator_seen or code is not ExitCode.OK:
        return Result(code, found)
    unverified = "no permission to read the controller's Deployment, so it is not known whether this is fresh"
    return Result(ExitCode.COULD_NOT_TELL if options.strict else code, found, unverified, may_change=False)


def _as_text(diagnoses: list[Diagnosis], options: argparse.Namespace) -> str:
    paint, width = terminal.painter(sys.stdout), terminal.width(sys.stdout)
    if not options.cluster or not any(each.verdicts for each in diagnoses):
        return table.as_text(diagnoses, time.time(), paint, with_namespace=options.all_namespaces)
    judged = (each for each in diagnoses if each.verdicts)
    return "\n\n".join(report.as_text(f"RayCluster {d.namespace}/{d.name}", d.verdicts, paint, width) for d in judged)


def _as_json(result: Result) -> str:
    findings = [
        finding
        for each in result.diagnoses
        for finding in report.findings_as_json(each.verdicts, namespace=each.namespace, cluster=each.name)
    ]
    clusters = [
        {
            "namespace": each.namespace,
            "name": each.name,
            "severity": each.severity,
            "current": bool(each.verdicts) and each.is_current,
            "conditions": report.conditions_as_json(each.verdicts),
        }
        for each in result.diagnoses
    ]
    return json.dumps({"findings": findings, "clusters": clusters, "remark": result.remark or None}, indent=2)
