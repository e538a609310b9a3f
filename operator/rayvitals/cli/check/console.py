"""Keeps Ray's own output, much of it from C++, off the user's screen."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TextIO

ERASE = "\r\x1b[K"


@contextlib.contextmanager
def silenced() -> Iterator[tuple[TextIO, TextIO]]:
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


def show_progress(stream: TextIO, doing: str) -> None:
    """Rewrites the progress line, if the stream is a terminal. An empty text erases it."""
    if stream.isatty():
        columns = os.get_terminal_size(stream.fileno()).columns or 80  # shutil would ask the redirected stdout
        print(ERASE + doing[: columns - 1], end="", file=stream, flush=True)
