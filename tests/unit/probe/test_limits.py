"""On real processes with real rlimits. Cgroups and devices are files in a folder that stands for a container's root."""

import os
import resource
import shutil
import subprocess

import pytest

from rayvitals.checks.processes.sections import LIMITS, Limits
from rayvitals_probe.checks.processes import LimitsObserver, gpu_devices, limits
from rayvitals_probe.container import processes, views
from rayvitals_probe.container.rootfs import Root


@pytest.fixture
def start(tmp_path):
    """Starts a process of that name, which has exactly that many files open."""
    children = []

    def start(name, files=3, limit=100):
        program = tmp_path / name
        if not program.exists():
            program.symlink_to(shutil.which("cat"))
        extra = [os.open(os.devnull, os.O_RDONLY) for _ in range(files - 3)]
        child = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=extra, bufsize=0)
        children.append(child)
        for descriptor in extra:
            os.close(descriptor)
        child.stdin.write(b"x")
        child.stdout.read(1)  # it has loaded its libraries
        set_limit(child, resource.RLIMIT_NOFILE, limit)
        return processes.inspect(child.pid)

    yield start
    for child in children:
        child.kill()
        child.communicate()


def set_limit(process, kind, soft):
    resource.prlimit(process.pid, kind, (soft, resource.prlimit(process.pid, kind)[1]))


def observe(check, process):
    facts, summary = check(views.view_of(process), None)
    return LIMITS.validate(facts), summary


def files(limits):
    return {gauge.of: (gauge.used, gauge.limit) for gauge in limits.gauges if gauge.of in ("raylet", "gcs_server")}


@pytest.fixture
def old_kernel(monkeypatch):
    monkeypatch.setattr(limits, "kernel_count", lambda _: 0)


def test_the_raylet_and_the_gcs_each_against_its_own_limit(start):
    start("gcs_server", files=50, limit=60)
    seen, _ = observe(LimitsObserver(), start("raylet", files=90))
    assert files(seen) == {"raylet": (90, 100), "gcs_server": (50, 60)}


def test_the_summary_changes_only_near_a_limit(start):
    summaries = [observe(LimitsObserver(), start("raylet", count))[1].split(";")[0] for count in (5, 60, 81, 84, 95)]
    assert [summaries.index(each) for each in summaries] == [0, 0, 2, 2, 4]


def test_an_old_kernel_s_files_are_listed_only_near_the_limit_and_not_in_every_round(start, old_kernel, monkeypatch):
    raylet, listings, scandir = start("raylet", files=300, limit=1024), [], os.scandir
    monkeypatch.setattr(limits, "CPU_SHARE", 1e-9)
    monkeypatch.setattr(os, "scandir", lambda path: listings.append(path) or scandir(path))
    counter = limits.Descriptors(raylet)
    assert (counter.gauge()["used"], len(listings)) == (512, 0)
    set_limit(raylet, resource.RLIMIT_NOFILE, 320)
    assert [counter.gauge()["used"] for _ in range(3)] == [300] * 3
    assert len(listings) == 1


def test_a_raylet_that_has_gone_is_told_from_one_that_is_yet_to_come(start):
    check, shell = LimitsObserver(), start("bash")
    assert observe(check, shell)[0].raylet_gone_for is None
    raylet = start("raylet")
    observe(check, raylet)
    assert observe(check, shell)[0].raylet_gone_for == 0
    assert observe(check, shell._replace(started=raylet.started + 1))[0].raylet_gone_for is None


def test_the_probe_s_own_container_is_not_passed_off_as_ray_s():
    assert LIMITS.validate(LimitsObserver()(views.own_view(), None).facts) == Limits(view="image")


@pytest.mark.parametrize(
    ("names", "kinds"),
    [
        (["null", "nvidiactl", "nvidia-uvm", "dri"], []),
        (["nvidiactl", "nvidia7", "nvidia-caps"], ["nvidia"]),
        (["kfd", "dri"], ["amd"]),
        (["dxg"], ["dxg"]),
    ],
)
def test_gpu_devices(tmp_path, names, kinds):
    assert gpu_devices(Root(str(tmp_path))) is None
    (tmp_path / "dev").mkdir()
    for name in names:
        (tmp_path / "dev" / name).touch()
    assert gpu_devices(Root(str(tmp_path))) == kinds


V1 = "1 0 0:1 /pod/ray /c/cpu ro - cgroup cgroup rw,cpu\n2 0 0:2 /pod/ray /c/pids ro master:3 - cgroup cgroup rw,pids\n"
V2 = "1 0 0:1 {} /c ro - cgroup2 cgroup rw,nsdelegate\n"


@pytest.mark.parametrize(
    ("cgroup", "mountinfo", "folders"),
    [
        ("3:cpu:/pod/ray\n2:pids:/pod/ray\n0::/\n", V2.format("/") + V1, ["/c/pids"]),
        ("0::/../ray.scope\n", V2.format("/../ray.scope"), ["/c"]),
        ("0::/../ray.scope/leaf\n", V2.format("/../ray.scope"), ["/c/leaf", "/c"]),
        ("0::/pod/ray\n", V2.format("/"), ["/c/pod/ray", "/c/pod", "/c"]),
        ("0::/../ray.scope\n", V2.format("/"), []),
        ("0::/pod/ray\n", "1 0 0:1 / / rw - overlay overlay rw\n", []),
    ],
    ids=["v1", "v2", "v2, nested", "v2, privileged", "another's mount", "not mounted"],
)
def test_which_cgroups_are_in_sight(cgroup, mountinfo, folders):
    assert limits.cgroup_folders(cgroup, mountinfo) == folders


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def write(folder, current, limit="max", refused=0):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, content in (("current", current), ("max", limit), ("events", f"max {refused}")):
            (tmp_path / folder / f"pids.{name}").write_text(f"{content}\n")

    monkeypatch.setattr(limits, "cgroup_folders", lambda *_: ["/pod/ray", "/pod", "/"])
    return write


@pytest.mark.parametrize("uid", [0, 1000])
def test_the_tightest_cgroup_and_the_user_s_limit(start, cgroups, tmp_path, monkeypatch, uid):
    monkeypatch.setattr(limits.processes, "status_field", lambda *_: uid)
    raylet = start("raylet")
    set_limit(raylet, resource.RLIMIT_NPROC, 500)
    cgroups("pod/ray", 80, limit=1000)
    cgroups("pod", 95, limit=100)
    nproc = [{"of": "nproc", "used": 80, "limit": 500}] if uid else []
    assert limits.Pids(raylet, Root(str(tmp_path))).gauges() == [{"of": "cgroup", "used": 95, "limit": 100}, *nproc]


def test_only_a_new_refusal_in_the_container_s_own_cgroup_counts(start, cgroups, tmp_path):
    cgroups("pod/ray", 80, refused=2)
    watched = limits.Pids(start("raylet"), Root(str(tmp_path)))
    cgroups("pod", 80, refused=9)
    assert watched.refused_ago() is None
    assert "cgroup" not in [gauge["of"] for gauge in watched.gauges()]
    cgroups("pod/ray", 80, refused=3)
    assert watched.refused_ago() == 0
