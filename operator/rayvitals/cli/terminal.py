"""Colour and wrapping, on a terminal only."""

import os
import shutil
import sys
from typing import TextIO

from rayvitals.model.conditions import Paint, Severity

_COLOURS = {Severity.ERROR: "1;31", Severity.WARNING: "1;33", Severity.UNKNOWN: "1;36", Severity.OK: "32"}


def painter(stream: TextIO) -> Paint:
    if stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        return lambda text, severity: f"\x1b[{_COLOURS[severity]}m{text}\x1b[0m"
    return lambda text, _: text


def width(stream: TextIO) -> int:
    """Into a pipe, a message stays on one line, for grep."""
    return max(shutil.get_terminal_size().columns, 40) if stream.isatty() else sys.maxsize
