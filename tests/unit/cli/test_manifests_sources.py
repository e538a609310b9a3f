"""Which files the reader opens, and what it says when it cannot."""

import errno
import io
import os
import sys
from pathlib import Path

import pytest

from rayvitals.manifests import Unreadable, read
from rayvitals.manifests.parsing import MAX_BYTES

JOB = b'{"kind": "RayJob"}\n'

pytestmark = pytest.mark.timeout(30)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*files, content=JOB):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


def files_read(*sources):
    return [manifest.file for manifest in read(sources, ["RayJob"])]


def complaint(*sources):
    with pytest.raises(Unreadable) as raised:
        files_read(*sources)
    return str(raised.value)


def test_a_folder_is_read_in_sorted_order_without_hidden_files_or_chart_templates():
    wanted = ["d/a.yml", "d/b/templates/c.json", "d/chart/extra.yaml", "d/z.YAML"]
    write(*wanted, "d/.x.yaml", "d/.git/x.yaml", "d/x.txt", "d/chart/templates/x.yaml")
    write("d/chart/Chart.yaml", content=b"name: x")
    assert files_read("d") == wanted


def test_a_broken_file_in_a_folder_matters_only_if_it_is_named_or_mentions_a_kind():
    write("d/a.yaml", content=b"a: b: \xff")
    write("d/b.yaml", content=JOB.decode().encode("utf-16"))
    assert files_read("d") == ["d/b.yaml"]
    assert complaint("d", "d/a.yaml").startswith("d/a.yaml:1: ")
    write("d/c.yaml", content=b"kind: RayJob\na: b: c")
    assert complaint("d").startswith("d/c.yaml:2: ")


def test_links_are_followed_but_loops_dead_links_and_pipes_are_passed_over():
    write("d/a.yaml", "elsewhere/b.yaml")
    for link, target in {"up": ".", "out": "../elsewhere", "dead.yaml": "gone", "self.yaml": "self.yaml"}.items():
        os.symlink(target, f"d/{link}")
    os.mkfifo("d/pipe.yaml")
    assert files_read("d") == ["d/a.yaml", "d/out/b.yaml"]


def test_a_file_is_read_once_under_its_first_name(monkeypatch):
    write("d/a.yaml", "d/b.yaml", ".hidden.txt")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(JOB)))
    found = files_read("./d/b.yaml", "-", "d", "d/a.yaml", "-", ".hidden.txt")
    assert found == ["./d/b.yaml", "<stdin>", "d/a.yaml", ".hidden.txt"]


def test_a_named_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, JOB)
    os.close(writing)
    with open(reading):
        assert files_read(f"/dev/fd/{reading}") == [f"/dev/fd/{reading}"]


def test_a_terminal_is_not_waited_for(monkeypatch):
    controller, terminal = os.openpty()
    with open(controller), open(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert complaint("-").startswith("<stdin>: is a terminal")


def test_closed_standard_input_is_named(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    assert complaint("-").startswith("<stdin>: is closed")


def test_a_missing_file_is_named_on_one_line():
    assert complaint("two\nlines.yaml") == "two\\nlines.yaml: no such file or directory"


def test_a_denied_file_in_a_folder_is_named(monkeypatch):
    def deny(file, mode):  # chmod does not stop root
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), file)

    write("d/a.yaml")
    monkeypatch.setattr("rayvitals.manifests.sources.open", deny, raising=False)
    assert complaint("d") == "d/a.yaml: permission denied"


def test_a_huge_file_is_refused_when_named_and_passed_over_when_unrelated():
    write("d/data.json", content=b"")
    os.truncate("d/data.json", MAX_BYTES + 1)
    assert complaint("d/data.json").startswith("d/data.json: too large: more than 64 MiB")
    assert files_read("d") == []
