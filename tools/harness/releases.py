"""The releases that an upgrade must keep working, taken from git's history."""

import contextlib
import sys
import tempfile
from pathlib import Path

import pytest

from sandbox.processes import REPOSITORY, run

# Version to commit. Each one adds a run of tests/e2e/test_upgrade.py.
RELEASES = {"0.1.0": "b807270f8f1bf91cced0b6bc1f2b2476737af833"}


def _git(*args, check=True):
    return run("git", "-C", REPOSITORY, *args, check=check)


def as_parameters():
    """A mark skips before any fixture runs, so RAYVITALS_REQUIRE_E2E does not make a failure of it."""

    def parameter(version, commit):
        found = _git("cat-file", "-e", f"{commit}^{{commit}}", check=False)
        why = f"git history lacks release {version}, as in a tarball or a shallow clone ({found.stderr.strip()})"
        return pytest.param(commit, id=version, marks=pytest.mark.skipif(found.returncode != 0, reason=why))

    return [parameter(*release) for release in RELEASES.items()]


def unpack(commit, folder):
    """Returns the source tree. It is named after the commit, since its image is cached under that name."""
    tree, archive = folder / commit[:12], folder / "release.tar"
    tree.mkdir()
    _git("archive", f"--output={archive}", commit)
    run("tar", "--extract", "--no-same-owner", f"--file={archive}", f"--directory={tree}")
    return tree


@contextlib.contextmanager
def first():
    """Yields the first release's short commit, and a command that runs Python on its source and tools."""
    commit = next(iter(RELEASES.values()))
    with tempfile.TemporaryDirectory() as folder:
        tree = unpack(commit, Path(folder))
        path = ":".join(str(tree / each) for each in ("operator", "probes", "tests"))
        yield commit[:7], ("env", f"PYTHONPATH={path}", sys.executable)
