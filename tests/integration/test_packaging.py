"""The package installs, and runs with no checkout in sight."""

import shutil
import sys
import sysconfig
import venv

import pytest

from rayvitals.serving import probe_code
from sandbox.processes import REPOSITORY, run

SHIPPED = ["LICENSE", "README.md", "pyproject.toml", "operator", "probes"]


@pytest.fixture
def source(tmp_path):
    """The working tree, so that uncommitted changes are tested too."""
    folder = tmp_path / "source"
    folder.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (REPOSITORY / name).is_dir() else shutil.copy)(REPOSITORY / name, folder / name)
    return folder


def as_wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", source.parent / "dist", source)
    return next((source.parent / "dist").glob("*.whl"))


def as_git_url(source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message=source"]):
        run(*git, *command)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("form", [as_wheel, as_git_url])
def test_it_installs_and_runs_outside_the_checkout(form, source, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    site = next(home.glob("lib/python*/site-packages"))
    # Only the dependencies are borrowed: a folder named in a .pth file has its own .pth files passed over.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", form(source)]
    run(home / "bin/python", "-m", "pip", *install)
    shutil.rmtree(source)

    assert run(home / "bin/rayvitals", "--version").stdout.startswith("rayvitals 0.")
    script = "from rayvitals.serving import probe_code as p; print(p.__file__, p.pack().digest)"
    location, digest = run(home / "bin/python", "-I", "-c", script).stdout.split()
    assert location.startswith(str(site))
    assert digest == probe_code.pack().digest
    for command in ("controller", "webhook"):
        stopped = run(home / "bin/rayvitals", command, env={"KUBECONFIG": str(tmp_path / "none")}, check=False)
        assert stopped.returncode == 2
        assert stopped.stderr.startswith("rayvitals: no usable Kubernetes credentials")
