"""Draws what a command prints on a terminal, as SVG."""

import contextlib
import html
import os
import pty
import re
import subprocess

COLUMNS, CHARACTER, LINE, MARGIN = 108, 8.4, 19, 16
COLOURS = {"1;31": "#ff7b72", "1;33": "#e3b341", "1;36": "#76e3ea", "32": "#56d364"}


def on_a_terminal(argv, env):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in env.items() if name != "NO_COLOR"} | {
        "COLUMNS": str(COLUMNS),
        "TERM": "xterm",
    }
    with subprocess.Popen(argv, stdout=theirs, stderr=theirs, env=env), open(ours, "rb", buffering=0) as screen:
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while chunk := screen.read(4096):
                output += chunk
    return output.decode().replace("\r\n", "\n")


def svg(screen):
    def coloured(line):
        span = lambda match: f'<tspan fill="{COLOURS[match[1]]}">{match[2]}</tspan>'  # noqa: E731
        return re.sub(r"\x1b\[([\d;]+)m(.*?)\x1b\[0m", span, html.escape(line, quote=False))

    lines = screen.rstrip().splitlines()
    width, height = round(COLUMNS * CHARACTER) + 2 * MARGIN, len(lines) * LINE + 2 * MARGIN
    rows = (f'<text x="{MARGIN}" y="{MARGIN + 14 + n * LINE}">{coloured(line)}</text>' for n, line in enumerate(lines))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"',
            '     xml:space="preserve" font-family="Menlo, Consolas, monospace" font-size="13.5" fill="#e6edf3">',
            f'<rect width="{width}" height="{height}" rx="8" fill="#0d1117"/>',
            *rows,
            "</svg>\n",
        ]
    )
