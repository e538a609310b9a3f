"""What was read from a container is used again only while a new reading would give the same."""

import errno
import os
import shutil

import pytest

from rayvitals_probe.checks import packages
from rayvitals_probe.container import rootfs, views
from rayvitals_probe.container.rootfs import Root
from sandbox import wait_for
from support.files import make

SITE = "opt/blue/lib/python3.11/site-packages"
FILES = {
    "usr/bin/python3.11": "",
    "usr/lib/python3.11/site.py": "# upstream",
    "opt/current": "->blue",
    "opt/blue/bin/python": "->/usr/bin/python3.11",
    "opt/blue/pyvenv.cfg": "version = 3.11.9\ninclude-system-site-packages = true",
    f"{SITE}/numpy-1.0.dist-info/": "",
    f"{SITE}/more.pth": "/src/one",
    "src/one/own.egg-info/PKG-INFO": "Version: 1",
    "src/two/other-2.dist-info/": "",
    "home/ray/": "",
}
CLOCK_TICK = 20 * 10**6


def switch_the_symlink(root):
    shutil.copytree(root / "opt/blue", root / "opt/green", symlinks=True, ignore=shutil.ignore_patterns("numpy*"))
    (root / "opt/current").unlink()
    (root / "opt/current").symlink_to("green")


def install_and_backdate(root):
    """As rsync and tar do."""
    before = (root / SITE).stat()
    make(root, {f"{SITE}/lz4-4.dist-info/": ""})
    os.utime(root / SITE, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "an upgrade": lambda root: (root / SITE / "numpy-1.0.dist-info").rename(root / SITE / "numpy-2.0.dist-info"),
    "a first pip install --user": lambda root: make(
        root, {"home/ray/.local/lib/python3.11/site-packages/a-1.dist-info/": ""}
    ),
    "a new symlink to a volume": lambda root: make(
        root, {"volume/lib/python3.11/site-packages/a-1.dist-info/": "", "home/ray/.local": "->/volume"}
    ),
    "an edited .pth file": lambda root: make(root, {f"{SITE}/more.pth": "/src/two"}),
    "metadata that is rewritten in place": lambda root: make(root, {"src/one/own.egg-info/PKG-INFO": "Version: 2"}),
    "a switched symlink": switch_the_symlink,
    "an install that keeps the folder's date": install_and_backdate,
}


@pytest.fixture
def view(tmp_path):
    make(tmp_path, FILES)
    return views.View("live", Root(str(tmp_path)), {"HOME": "/home/ray"}, interpreter="/opt/current/bin/python")


@pytest.fixture
def settled(view, monkeypatch):
    """An inventory that is being reused."""
    monkeypatch.setattr(rootfs, "COARSEST_TIME", CLOCK_TICK)
    latest = views.until_files_change(packages.observe)
    wait_for("a reading to be reused", lambda: latest(view) is latest(view), interval=0.01)
    return latest


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_shows_in_the_next_round(tmp_path, view, settled, change):
    before = settled(view)
    change(tmp_path)
    assert settled(view) == packages.observe(view)
    assert settled(view).facts["packages"] != before.facts["packages"]


def test_another_environment_is_read_anew(view, settled):
    assert "other" in settled(view._replace(environ={"PYTHONPATH": "/src/two"})).facts["packages"]


def test_files_that_have_just_changed_are_read_again(view, monkeypatch):
    monkeypatch.setattr(rootfs, "COARSEST_TIME", 3600 * 10**9)
    latest = views.until_files_change(packages.observe)
    assert latest(view) is not latest(view)


def test_a_reading_expires(view, settled, monkeypatch):
    monkeypatch.setattr(views, "MAX_REUSE", 0)
    latest = views.until_files_change(packages.observe)
    assert latest(view) is not latest(view)


def test_an_error_that_passes_is_not_kept(view, settled, monkeypatch):
    def scandir(_):
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))

    latest = views.until_files_change(packages.observe)
    with monkeypatch.context() as failing:
        failing.setattr(os, "scandir", scandir)
        assert latest(view).facts["skipped"]
    assert latest(view) == settled(view)
