"""One entry that cannot be read: real files, through the probe and the judge."""

import contextlib
import json
import os
import tempfile
from pathlib import Path

import pytest

from harness.builders import SECTION, Cluster, disk
from rayvitals.checks.packages.sections import Inventory
from rayvitals.checks.scratch.sections import Usage
from rayvitals.objects.storage import Limit
from rayvitals_probe.checks import packages
from rayvitals_probe.checks.code import CodeObserver, CodePlan, fingerprints
from rayvitals_probe.checks.scratch import ScratchObserver, usage
from rayvitals_probe.checks.scratch.disks import ScratchPlan
from rayvitals_probe.container import views
from rayvitals_probe.container.rootfs import Root
from sandbox import wait_for
from support.code_pods import CODE, EDITABLE, SAME, SITE, Pods, observed
from support.files import FIFO, make

PACKAGES, SCRATCH = "PackagesConsistent", "ScratchAvailable"
AGREE = ("True", "SamePackages")
LOOP = "Too many levels of symbolic links"
NUMPY = f"{SITE}/numpy-1.26.dist-info"


@pytest.fixture
def folder():
    """Unlike tmp_path, another user can enter it."""
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o755)
        yield Path(path)


@contextlib.contextmanager
def as_a_user():
    """File modes do not bind root."""
    own = os.geteuid()
    os.seteuid(own or 65534)
    try:
        yield
    finally:
        os.seteuid(own)


def view_of(pods, name):
    return views.View("live", Root(str(pods.folder / name)), {}, interpreter="/venv/bin/python")


def listed(pods):
    for name in pods.pods:
        facts = packages.observe(view_of(pods, name)).facts
        pods.report(name, inventory=Inventory.model_validate_json(json.dumps(facts)))
    return pods


@pytest.fixture
def pods(folder):
    return Pods(folder, EDITABLE | {f"{SITE}/ray-2.61.0.dist-info/": "", f"{SITE}/lz4-4.3.dist-info/": ""})


@pytest.mark.parametrize("odd", ["head", "w1"])
@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({NUMPY: "->gone"}, "numpy-1.26.dist-info (a symlink to nothing)"),
        ({NUMPY: "->gone", f"{SITE}/numpy-2.1.dist-info/": ""}, "numpy-1.26.dist-info (a symlink to nothing)"),
        ({NUMPY: "->numpy-1.26.dist-info"}, f"numpy-1.26.dist-info ({LOOP})"),
        ({NUMPY: FIFO}, "numpy-1.26.dist-info (a named pipe, not a directory)"),
        ({NUMPY: ""}, "numpy-1.26.dist-info (a file, not a directory)"),
        ({f"{SITE}/numpy.egg-info/PKG-INFO": FIFO}, "PKG-INFO (a named pipe, not a file)"),
    ],
)
def test_bad_metadata_is_named_and_is_no_mismatch(pods, odd, files, words):
    pods.write({f"{SITE}/numpy-2.1.dist-info/": ""}, *pods.pods.keys() - {odd}).write(files, odd)
    assert listed(pods).outcome(PACKAGES) == AGREE
    assert f"On {odd}, the probe skipped /{SITE}/" in pods.message(PACKAGES)
    assert words in pods.message(PACKAGES)
    assert words in packages.observe(view_of(pods, odd)).summary
    assert listed(pods.write({f"{SITE}/lz4-5.0.dist-info/": ""}, "w2")).outcome(PACKAGES)[:2] == (
        "False",
        "PackageMismatch",
    )


def test_the_pods_that_can_read_a_package_are_still_compared(pods):
    pods.write({NUMPY: "->gone"}, "w1").write({f"{NUMPY}/": ""}, "w2").write(
        {f"{SITE}/numpy-2.1.dist-info/": ""}, "head"
    )
    assert listed(pods).outcome(PACKAGES) == ("True", "PackagesDifferAcrossGroups")


def test_metadata_behind_a_good_symlink_counts(pods):
    pods.write({NUMPY: "->/store/numpy", "store/numpy/": ""}, *pods.pods).annotated({"require-packages": "numpy<2"})
    assert listed(pods).message(PACKAGES) == "Ray, Python and the installed packages agree."


@pytest.mark.parametrize("name", ["lz4", "ray"])
def test_a_package_that_matters_and_cannot_be_read_is_unknown(pods, name):
    entry = next((pods.folder / "w1" / SITE).glob(f"{name}-*"))
    entry.rmdir()
    entry.symlink_to("gone")
    listed(pods).annotated({"require-packages": "lz4"})
    assert pods.outcome(PACKAGES) == ("Unknown", "PackageMetadataUnreadable", "w1")
    assert f"{entry.name} (a symlink to nothing)" in pods.message(PACKAGES)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({f"{SITE}/a.pth": "/loop\n", "loop": "->loop"}, f"/loop ({LOOP})"),
        ({f"{SITE}/a.pth": "/caf\udce9".encode(errors="surrogateescape"), "caf\udce9": "->caf\udce9"}, "/caf\ufffd"),
        ({f"{SITE}/a.pth": "->a.pth"}, f"a.pth ({LOOP})"),
        ({f"{SITE}/a.pth": FIFO}, "a.pth (a named pipe, not a file)"),
        ({f"{SITE}/a.pth/": ""}, "a.pth (a directory, not a file)"),
        ({f"{SITE}/a.pth": "/app\r\n".encode("utf-16")}, "a.pth (UTF-16 or binary, not UTF-8 text)"),
        ({f"{SITE}/a.pth": "#\n" * 2**16}, "a.pth (only its first 64 KiB are read)"),
        ({f"{SITE}/a.pth": "x" * 300}, "(File name too long)"),
        ({f"{SITE}/a.pth": "".join(f"d{n}\n" for n in range(300))}, "(the import path is cut here, at 256 folders)"),
    ],
)
def test_a_bad_pth_file_blinds_neither_packages_nor_code(pods, files, words):
    listed(pods.write(files, "w1")).look(rounds=1)
    assert (pods.outcome(PACKAGES), pods.outcome(CODE)) == (AGREE, SAME)
    assert words in pods.message(PACKAGES)
    assert words in pods.message(CODE)


@pytest.mark.parametrize("content", ["->direct_url.json", FIFO, "[" * 50_000], ids=["loop", "fifo", "deep"])
def test_a_bad_direct_url_hides_no_other_editable_install(pods, content):
    pods.write({f"{SITE}/a-1.dist-info/direct_url.json": content}, *pods.pods)
    assert pods.look(rounds=1).outcome(CODE) == SAME
    assert "a-1.dist-info/direct_url.json (" in pods.message(CODE)


def test_a_site_directory_that_is_closed_is_named_beside_what_is_missing(pods):
    pods.write({f"{SITE}/a.pth": "/extra\n", "extra/torch-2.5.dist-info/": ""}, *pods.pods)
    (pods.folder / "w1/extra").chmod(0o000)
    with as_a_user():
        assert listed(pods).outcome(PACKAGES) == ("False", "PackageMismatch", "w1")
    assert "On w1, the probe skipped /extra (Permission denied)" in pods.message(PACKAGES)


def test_past_four_thousand_packages_the_message_says_so(folder):
    pods = Pods(folder, {f"{SITE}/ray-2.61.0.dist-info/": ""}, workers=0)
    pods.write({f"{SITE}/p{number}-1.dist-info/": "" for number in range(3998)}, "head")
    assert len(listed(pods).facts("head", "inventory").packages) == 4000
    assert listed(pods.write({f"{NUMPY}/": ""}, "head")).outcome(PACKAGES) == ("Unknown", "TooManyPackages", "head")
    assert "more than 4,000 packages" in pods.message(PACKAGES)


BAD_RULES = [("->.gitignore", LOOP), (FIFO, "a named pipe, not a file"), ("results\n".encode("utf-16"), "UTF-16")]


@pytest.mark.parametrize(("content", "words"), BAD_RULES)
def test_an_ignore_file_that_no_pod_can_read_is_named_and_has_no_rules(pods, content, words):
    assert pods.write({"app/src/.gitignore": content}, *pods.pods).look(rounds=1).outcome(CODE) == SAME
    assert f"On head, w1, w2, the probe skipped /app/src/.gitignore ({words}" in pods.message(CODE)
    assert f"skipped /app/src/.gitignore ({words}" in logged_about_code(pods, "w1")
    assert pods.write({"app/src/extra.py": ""}, "w1", "w2").look().outcome(CODE) == ("False", "CodeMismatch", "head")


def logged_about_code(pods, name):
    check = CodeObserver()
    observed(check, view_of(pods, name), CodePlan())
    return check(view_of(pods, name), CodePlan()).summary


def test_what_only_a_lost_ignore_file_lets_in_is_no_mismatch(pods):
    (pods.folder / "w1/app/.gitignore").unlink()
    pods.write({"app/results/generated.py": ""}, *pods.pods).write({"app/.gitignore": "->.gitignore"}, "w1")
    assert pods.look().outcome(CODE) == ("True", "CodeEntrySkipped", "w1")
    assert f"/app/.gitignore ({LOOP})" in pods.message(CODE)
    assert pods.write({"app/src/train.py": "v0"}, "w2").look().outcome(CODE)[:2] == ("False", "CodeMismatch")


@pytest.mark.parametrize("entry", ["app/src/train.py", "app/src"])
def test_code_that_one_pod_cannot_read_is_named_and_the_rest_is_compared(pods, entry):
    pods.annotated({"code-paths": "/app"})
    (pods.folder / "w1" / entry).chmod(0o000)
    with as_a_user():
        findings = pods.look().verdicts()[CODE].findings
    (skipped,) = [each for each in findings if each.detail.startswith("/app differs")]
    assert (skipped.reason.name, skipped.culprits) == ("CodeEntrySkipped", ("w1",))
    assert f"On w1, the probe skipped /{entry} (Permission denied)" in skipped.detail
    assert "CodeMismatch" not in [each.reason.name for each in findings]

    pods.write({"app/configs/base.yaml": "lr: 0"}, "w1")
    with as_a_user():
        findings = pods.look().verdicts()[CODE].findings
    assert any("on w1, configs/base.yaml differs. On w1, the probe skipped" in each.detail for each in findings)


def test_many_entries_that_no_pod_can_read_hide_no_difference(pods):
    pods.write({f"app/{number}/.gitignore": FIFO for number in range(20)}, *pods.pods)
    pods.write({"app/src/new.py": ""}, "w1", "w2")
    assert pods.look().outcome(CODE) == ("False", "CodeMismatch", "head")


def test_more_skipped_entries_than_are_named_leave_a_difference_unknown(pods):
    for number in range(20):
        pods.write({f"app/{number}.py": ""}, *pods.pods)
        (pods.folder / f"w1/app/{number}.py").chmod(0o000)
    with as_a_user():
        assert pods.look().outcome(CODE) == ("Unknown", "Confirming")
    for name in pods.pods:
        code = pods.facts(name, "code")
        trees = [tree.model_copy(update={"lasted": 600}) for tree in code.trees]
        pods.report(name, code=code.model_copy(update={"trees": trees}))
    assert pods.outcome(CODE) == ("Unknown", "NotObserved", "w1")


def test_an_entry_of_the_image_does_not_change_the_message_with_each_new_worker(folder):
    pods = Pods(folder, {f"{SITE}/ray-2.61.0.dist-info/": "", NUMPY: "->gone"}, workers=4)
    assert "In group headgroup, workers, the probe skipped" in listed(pods).message(PACKAGES)


def test_a_declared_path_that_is_a_loop_says_so(pods):
    pods.write({"job": "->job"}, *pods.pods).annotated({"code-paths": "/job"}).look(rounds=1)
    assert f"/job was not compared, because reading it failed ({LOOP})" in pods.message(CODE)


@pytest.mark.parametrize(
    "rules",
    [b"\xef\xbb\xbfcaf\xe9/\r\n", b"# r\xe9sultats\rcaf\xe9 \r", b"caf\xe9\n" + b"#" * (2**16 - 7) + b"\n*.log\n"],
    ids=["bom-crlf", "latin-1-cr", "cut-after-the-star"],
)
def test_ignore_files_as_people_save_them(pods, rules):
    pods.write({"app/.rayignore": rules}, *pods.pods).write({"app/caf\udce9/a.py": ""}, "w1")
    assert pods.look(rounds=1).outcome(CODE) == SAME


@pytest.mark.parametrize(("file", "rules"), [("app/.rayignore", "data\n"), ("app/data/.rayignore", "*\n")])
def test_a_new_rayignore_starts_a_walk_that_is_not_due(pods, monkeypatch, file, rules):
    monkeypatch.setattr(fingerprints, "MAX_ENTRIES", 20)
    pods.write({f"app/data/{number // 10}/{number}.jpg": "" for number in range(30)}, "head")
    check, view = CodeObserver(), view_of(pods, "head")
    assert observed(check, view, CodePlan()).trees[0].outcome == "too-large"
    walks, start = [], check._task.start
    monkeypatch.setattr(check._task, "start", lambda work: walks.append(work) or start(work))
    monkeypatch.setattr(check._task, "is_due", lambda interval, _: not interval)  # as after a costly walk
    check(view, CodePlan())
    assert not walks
    pods.write({file: rules}, "head")
    check(view, CodePlan())
    assert len(walks) == 1
    wait_for("the walk", lambda: check(view, CodePlan()).facts["trees"][0]["outcome"] == "ok")


def test_a_folder_that_cannot_be_added_up_is_named(folder):
    make(folder, {"tmp/closed/big": "x", "tmp/open": "x" * 8192, "tmp/pipe": FIFO, "tmp/loop": "->loop"})
    (folder / "tmp/closed").chmod(0o000)
    with as_a_user():
        counted = usage.Count(Root(str(folder)), (), lambda: None).of("/tmp")
    assert counted["size"] >= 8192
    cluster = Cluster(workers=0).pod("head", storage_limits=(Limit("its limit", 2**30, ("/tmp",)),))
    cluster.disks("head", disk(), usages=(Usage(path="/tmp", filesystem="", **counted),))
    assert cluster.outcome(SCRATCH) == ("True", "EnoughHeadroom")
    assert "On head, the probe skipped /tmp/closed (Permission denied)" in cluster.message(SCRATCH)


@pytest.mark.parametrize(
    ("content", "reason", "words"),
    [(FIFO, "ScratchNotWritable", "is not a directory"), ("->bad", "NotObserved", f"cannot be measured ({LOOP})")],
)
def test_a_scratch_path_that_is_no_directory_is_named(tmp_path, content, reason, words):
    make(tmp_path, {"bad": content})
    view = views.own_view()._replace(kind="live")
    scratch = SECTION["scratch"].validate(
        ScratchObserver()(view, ScratchPlan(scratch_paths=(f"{tmp_path}/bad",))).facts
    )
    declared = [each for each in scratch.disks if each.role == "declared"]
    cluster = Cluster(workers=0).annotated({"scratch-paths": f"{tmp_path}/bad"}).disks("head", disk(), *declared)
    assert (reason, f"On head: {tmp_path}/bad {words}") in [
        (each.reason.name, each.detail) for each in cluster.verdicts()[SCRATCH].findings
    ]
