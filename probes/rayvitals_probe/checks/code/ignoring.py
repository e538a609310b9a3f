"""Decides which files of a source tree are not code, with rules in .gitignore syntax."""

from __future__ import annotations

import contextlib
import itertools
import re
from typing import NamedTuple

NEVER_CODE = """
    .git .hg/ .svn/ .bzr/ .jj/ CVS/
    __pycache__/ *.py[co] *.egg-info/ .eggs/ .cache/ .*_cache/ .hypothesis/ .ipynb_checkpoints/ .tox/ .nox/
    node_modules/ site-packages/ dist-packages/ lost+found/ .nfs* .DS_Store .*.sw[a-p] *~
"""
# Also ignored in an undeclared tree, which may be a home directory or a job's working directory.
PROBABLY_NOT_CODE = """
    .* /build/ *.so *.o *.log nohup.out core.[0-9]* *.tfevents.* *.ckpt
    ray_results/ wandb/ mlruns/ lightning_logs/ /outputs/ /multirun/ /checkpoints/ /logs/ /runs/ hparams.yaml
    /ray_bootstrap_*
"""
MAX_RULES = 1000
WILDCARDS = re.compile(r"(?<![^/])\*\*/|(?<=/)\*\*$|\*+|\?|\[!?[^]/]+\]|\\.|.")
MEANINGS = {"**/": "(?:.*/)?", "?": "[^/]"}


class Rules(NamedTuple):
    """Consecutive lines that all ignore or all keep, compiled together because trying each would be too slow."""

    base: str
    ignores: bool
    by_name: re.Pattern[str]
    by_path: re.Pattern[str]
    above: str = ""  # for an ignore file above the tree: the path from its folder to the tree


def _piece(match: re.Match[str]) -> str:
    token = match[0]
    if token == "**" and match.end() == len(match.string) and match.string.endswith("/**"):
        return ".+"
    if token in MEANINGS or token.startswith("*"):
        return MEANINGS.get(token, "[^/]*")
    if token.startswith("[") and len(token) > 1:
        members = "".join(each if each == "-" else re.escape(each) for each in token[1:-1].lstrip("!^"))
        return f"[{'^' * (token[1] in '!^')}{members}]"
    return re.escape(token[-1])


def _any_of(lines: list[str]) -> re.Pattern[str]:
    expressions = []
    for line in lines:
        expression = WILDCARDS.sub(_piece, line.strip("/")) + ("/" if line.endswith("/") else "/?")
        with contextlib.suppress(re.error):  # like git, skip an invalid range such as [z-a]
            expressions.append(re.compile(expression).pattern if "[" in line else expression)
    return re.compile("|".join(expressions) or "(?!)", re.DOTALL)


def parse(lines: list[str], base: str = "") -> list[Rules]:
    """Compiles an ignore file's lines. `base` is its folder, relative to the tree and with a trailing slash."""
    meaningful = [line.rstrip() for line in lines if line.strip() and not line.startswith("#")][:MAX_RULES]
    runs = []
    for keeps, run in itertools.groupby(meaningful, lambda line: line.startswith("!")):
        patterns = [line[keeps:] for line in run]
        by_path = [pattern for pattern in patterns if "/" in pattern.rstrip("/")]
        by_name = [pattern for pattern in patterns if pattern not in by_path]
        runs.append(Rules(base, not keeps, _any_of(by_name), _any_of(by_path)))
    return runs


def built_in(*, is_declared: bool) -> list[Rules]:
    return parse((NEVER_CODE if is_declared else NEVER_CODE + PROBABLY_NOT_CODE).split())


def is_ignored(rules: list[Rules], folder: str, name: str) -> bool:
    """A folder's name ends in a slash. The last rule that matches decides."""
    for run in reversed(rules):
        if run.by_name.fullmatch(name) or run.by_path.fullmatch(run.above + folder[len(run.base) :] + name):
            return run.ignores
    return False
