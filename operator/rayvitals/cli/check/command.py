"""Runs the check under a deadline, and prints."""

import argparse
import contextlib
import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import TextIO

from rayvitals.checks.registry import CHECKS
from rayvitals.cli import report, terminal
from rayvitals.cli.exit_codes import ExitCode
from rayvitals.errors import CannotCheck
from rayvitals.model import policy
from rayvitals.model.base import Json
from rayvitals.oneshot import actors, session
from rayvitals.oneshot.session import Outcome

WHICH_PORT = "HOST:PORT must lead to the GCS, and ray://HOST:PORT to the Ray Client server"
ERASE = "\r\x1b[K"


def run(options: argparse.Namespace) -> ExitCode:
    given = {name: values for name in policy.WITHOUT_KUBERNETES if (values := getattr(options, name.replace("-", "_")))}
    try:
        wanted = session.policy_of(given)
    except ValueError as error:
        print(f"rayvitals: --{error}", file=sys.stderr)
        return ExitCode.BAD_USAGE
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    width = terminal.width(sys.stdout)  # before stdout is redirected
    with _silenced() as (out, err):
        doing = ""

        def on_progress(what: str) -> None:
            nonlocal doing
            doing = what
            _show_progress(err, what)

        def give_up(why: str) -> ExitCode:
            on_progress("")
            if options.output == "json":
                empty: Json = {"findings": [], "conditions": {}, "nodes": [], "seconds": None, "remark": why}
                print(json.dumps(empty, indent=2), file=out, flush=True)
            print(f"rayvitals: {why}", file=err, flush=True)
            return ExitCode.COULD_NOT_TELL

        # Nothing can interrupt Ray while it waits for a GCS.
        def watch(finished: threading.Event) -> None:
            if not finished.wait(options.timeout) and doing == "connecting":
                os._exit(give_up(f"could not join Ray within {options.timeout:g} s: {WHICH_PORT}"))
            if not finished.wait(2 * actors.STOP_TIMEOUT):
                os._exit(give_up("the cluster stopped answering"))

        finished = threading.Event()
        threading.Thread(target=watch, args=(finished,), daemon=True).start()
        try:
            outcome = session.run(options.address, wanted, options.timeout, on_progress)
        except CannotCheck as error:
            return give_up(str(error))
        finally:
            finished.set()
            on_progress("")
        print(_as_json(outcome) if options.output == "json" else _as_text(outcome, out, width), file=out)
    return ExitCode.of((verdict.worst.severity for verdict in report.counted(outcome.verdicts)), strict=options.strict)


def _as_text(outcome: Outcome, out: TextIO, width: int) -> str:
    paint, count, head = terminal.painter(out), len(outcome.state.members), outcome.state.head
    title = f"Ray cluster at {head and head.node}: {count} node{'s' * (count > 1)}, checked in {outcome.seconds:.1f} s"
    parts: list[str | None] = [report.as_text(title, outcome.verdicts, paint, width)]
    for check in CHECKS:
        try:
            parts.append(check.diagram(outcome.state, paint) if check.diagram else None)
        except Exception as error:  # the findings are worth more than their picture
            parts.append(f"The diagram of {check.condition} could not be drawn, because of a bug: {error!r}")
    return "\n\n".join(filter(None, parts))


def _as_json(outcome: Outcome) -> str:
    state = outcome.state
    nodes = [
        {
            "id": each.id,
            "name": each.name,
            "group": each.group,
            "head": each.is_head,
            "answered": bool(state.report_of(each)),
        }
        for each in state.members.values()
    ]
    fields = {
        "findings": report.findings_as_json(outcome.verdicts),
        "conditions": report.conditions_as_json(outcome.verdicts),
    }
    return json.dumps({**fields, "nodes": nodes, "seconds": round(outcome.seconds, 1), "remark": None}, indent=2)


@contextlib.contextmanager
def _silenced() -> Iterator[tuple[TextIO, TextIO]]:
    """Hides Ray's own output, much of it from C++, until the process ends. Yields the real stdout and stderr."""
    if os.environ.get("RAYVITALS_DEBUG"):
        yield sys.stdout, sys.stderr
        return
    with (
        open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace") as out,
        open(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace") as err,
        open(os.devnull, "w") as nowhere,
    ):
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
        try:
            yield out, err
        except BaseException:  # restore stderr, so that the traceback shows
            os.dup2(err.fileno(), 2)
            raise


def _show_progress(stream: TextIO, doing: str) -> None:
    """Rewrites the progress line, if the stream is a terminal. An empty text erases it."""
    if stream.isatty():
        columns = os.get_terminal_size(stream.fileno()).columns or 80  # shutil would ask the redirected stdout
        print(ERASE + doing[: columns - 1], end="", file=stream, flush=True)
