"""On real files and filesystems."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from rayvitals.checks.scratch.sections import SCRATCH
from rayvitals_probe.background import BackgroundTask
from rayvitals_probe.checks.scratch import History, ScratchObserver, disks, usage
from rayvitals_probe.checks.scratch.disks import ScratchPlan
from rayvitals_probe.container import views
from rayvitals_probe.container.rootfs import Root
from rayvitals_probe.isolation import NoResult
from sandbox import wait_for
from support.files import make


def count(root, path="/", mount_points=(), since=0.0):
    return usage.Count(Root(str(root)), mount_points, lambda: None, since).of(path)


def test_scratch_is_measured_where_it_is_or_will_be(tmp_path):
    (tmp_path / "file").touch()
    plan = ScratchPlan(temp_dir=f"{tmp_path}/not/yet", scratch_paths=("/dev/shm", f"{tmp_path}/file/under"))
    temp, shm, declared, broken, _ = SCRATCH.validate(ScratchObserver()(views.own_view(), plan).facts).disks
    assert (temp.capacity, temp.access) == (shutil.disk_usage(tmp_path).total, "writable")
    assert shm.capacity == declared.capacity == shutil.disk_usage("/dev/shm").total
    assert shm.in_memory
    assert shm.filesystem == declared.filesystem != temp.filesystem
    assert broken.error == "Not a directory"


def test_the_raylet_s_directories_come_before_the_spec_s():
    view = views.own_view()._replace(temp_dir="/t", spill_dir="/t/session_1", store_dir="/t")
    found = disks.places(view, ScratchPlan(temp_dir="/spec", spill_dirs=("/one",), store_dir="/spec"))
    assert found == [("temp", "/t"), ("spill", "/one"), ("store", "/t"), ("shm", "/dev/shm"), ("layer", "/")]


def test_the_sum_is_du_s_and_the_blame_goes_as_deep_as_one_directory_holds_most(tmp_path):
    hub = "home/ray/.cache/hub"
    make(tmp_path, {f"{hub}/a/blob": "x" * 400_000, f"{hub}/b/blob": "x" * 500_000, "tmp/ray/log": "x" * 50_000})
    make(tmp_path, {"link": "->/usr", **{f"tmp/shards/{number}": "" for number in range(50)}})
    os.link(tmp_path / hub / "a/blob", tmp_path / hub / "a/again")
    with (tmp_path / "tmp/sparse").open("wb") as sparse:
        sparse.truncate(2**30)
    du = int(subprocess.check_output(["du", "--summarize", "--block-size=1", tmp_path]).split()[0])
    found = count(tmp_path)
    assert found["size"] == du - tmp_path.stat().st_blocks * 512
    assert (found["largest"], found["most_files"]) == (f"/{hub}", "/tmp/shards")
    assert count(tmp_path, mount_points={"/home/ray"})["largest"] == "/tmp/ray"


def test_hard_links_past_those_that_can_be_remembered_share_their_file(tmp_path, monkeypatch):
    monkeypatch.setattr(usage, "MAX_HARD_LINKS", 0)
    make(tmp_path, {"one": "x" * 8192})
    os.link(tmp_path / "one", tmp_path / "two")
    assert (count(tmp_path)["size"], count(tmp_path)["is_complete"]) == (8192, True)


def test_a_filesystem_that_counts_no_free_inodes_is_not_out_of_them(monkeypatch):
    as_cephfs = os.statvfs_result((4096, 4096, 100, 50, 50, 12345, -1, -1, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda _: as_cephfs)
    temp = SCRATCH.validate(ScratchObserver()(views.own_view(), ScratchPlan()).facts).disks[0]
    assert (temp.inodes, temp.available) == (0, 50 * 4096)


def test_only_what_was_written_since_the_start_is_the_layer_s(tmp_path):
    make(tmp_path, {"usr/big": "x" * 1_000_000})
    started = time.time()

    def is_later():
        make(tmp_path, {"new": "x" * 8192})
        return (tmp_path / "new").stat().st_ctime > started

    wait_for("the filesystem's clock to move on", is_later)
    assert count(tmp_path, since=started)["size"] == 8192


def test_a_walk_stops_at_its_limit_and_says_so(tmp_path, monkeypatch):
    make(tmp_path, {f"caf\udce9/{number}": "x" for number in range(20)})
    monkeypatch.setattr(usage, "MAX_ENTRIES", 10)
    found = count(tmp_path)
    assert (found["files"], found["is_complete"], found["largest"]) == (10, False, "/caf\ufffd")


def test_growth_is_told_for_each_half_of_a_span_once_the_span_has_passed():
    history = History()
    for second in range(0, 40, 5):
        history.add(second, 1000 * max(0, second - 20))
    assert history.trends() == []
    history.add(40, 20_000)
    assert history.trends() == [{"span": 40, "earlier": 0, "later": 1000}]


def test_a_background_task_lives_as_long_as_it_makes_progress_and_no_longer():
    def slow(tick):
        give_up = time.monotonic() + 4
        while time.monotonic() < give_up:
            tick()
        return b"x" * 1_000_000, time.process_time()

    task = BackgroundTask(stall=2.5)
    task.start(slow)
    assert task.result() is None
    result, cpu = wait_for("the result", task.result)
    assert len(result) == 1_000_000
    assert cpu < 2.5

    for work, why in ((lambda _: signal.pause(), "hung"), (lambda _: 1 / 0, "failed")):
        task.start(work)
        with pytest.raises(NoResult, match=why):
            wait_for("its end", task.result)
