"""Declared objects, on a real S3 server and a GCS emulator, from the real check to the finding."""

import contextlib
import os
import socket

import pytest

from rayvitals.admission.injector.sidecar import STORE_MEMORY
from rayvitals_probe.checks.data import clients, launcher, markers, objects
from rayvitals_probe.checks.data.identity import Identity
from rayvitals_probe.checks.data.jobs import Job, ViewSpec
from rayvitals_probe.container.rootfs import Root
from support import s3_listing, stores
from support.data_probes import DataProbes, view_with

TRAIN = "s3://bucket/data/train.csv"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with stores.s3(tmp_path_factory.mktemp("s3"), "bucket/data/train.csv") as store:
        yield store


@pytest.fixture(scope="module")
def gcs(tmp_path_factory):
    with stores.gcs(tmp_path_factory.mktemp("gcs")) as store:
        for key in ("data/train.csv", "/rooted/train.csv", "data//inner.csv"):
            store.put(key)
        yield store


@pytest.fixture
def variables(s3, tmp_path):
    return {"HOME": str(tmp_path), **s3.variables}


@pytest.fixture
def probes(variables, monkeypatch):
    """Makes a cluster, given each pod's further variables."""
    monkeypatch.setenv(launcher.ALLOWANCE, str(STORE_MEMORY))
    with contextlib.ExitStack() as stack:

        def make(annotations, *pods):
            return DataProbes(annotations, *(stack.enter_context(view_with(variables | pod)) for pod in pods))

        yield make


@pytest.fixture
def image(tmp_path, monkeypatch):
    """Replaces the image's pyarrow with this code."""

    def replace(code, *more_folders):
        (tmp_path / "pyarrow.py").write_text(code)
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (tmp_path, *more_folders))))

    return replace


@pytest.fixture(params=["pyarrow", "fsspec"])
def client(request, image):
    if request.param == "fsspec":
        image("raise ImportError", stores.library_folder("fsspec", stores.FSSPEC))
    return request.param


def test_what_is_there_and_what_is_not(probes, gcs, client):
    paths = [TRAIN, "s3://bucket/data/", "s3://bucket/data/test.csv", "s3://absent/key", "s3://bucket/Data/train.csv"]
    paths += [f"gs://anonymous@{path}{gcs.options}" for path in ("bucket/data/train.csv", "bucket/data", "bucket/no")]
    assert probes({"data-paths": ",".join(paths)}, stores.KEYS).settled_faults() == {
        ("DataMissing", "On head: s3://bucket/data/test.csv does not exist"),
        ("DataMissing", "On head: the bucket of s3://absent/key does not exist"),
        ("DataMissing", f"On head: s3://bucket/Data/train.csv does not exist, but {TRAIN} exists"),
        ("DataMissing", "On head: gs://bucket/no does not exist"),
    }


def test_a_doubled_slash_in_the_declared_key(probes):
    message = probes({"data-paths": "s3://bucket//data/train.csv"}, stores.KEYS).expect("InvalidObjectKey", "head")
    assert f'//data/train.csv (a doubled slash makes its key start with "/"), but {TRAIN} exists' in message


def test_a_doubled_slash_in_the_stored_key(probes, gcs, client):
    paths = [f"gs://anonymous@bucket/{key}{gcs.options}" for key in ("rooted/train.csv", "data/inner.csv")]
    assert {detail for _, detail in probes({"data-paths": ",".join(paths)}, {}).settled_faults()} == {
        "On head: gs://bucket/rooted/train.csv does not exist, but gs://bucket//rooted/train.csv exists"
        ' (a doubled slash makes its key start with "/")',
        "On head: gs://bucket/data/inner.csv does not exist, but gs://bucket/data//inner.csv exists"
        " (its key has a doubled slash)",
    }


def test_each_pod_s_own_identity_is_used_and_never_told(probes, tmp_path, client):
    (tmp_path / "other/.aws").mkdir(parents=True)
    profile = "".join(f"{name.lower()} = {value}\n" for name, value in stores.KEYS.items())
    (tmp_path / "other/.aws/credentials").write_text(f"[default]\n{profile}")
    wrong = stores.KEYS | {"AWS_SECRET_ACCESS_KEY": "mistyped-secret"}
    cluster = probes({"data-paths": f"{TRAIN}?region=us-east-1"}, {"HOME": f"{tmp_path}/other"}, wrong, {})
    assert cluster.settled_faults() == {
        ("DataAccessDenied", f"On w1: reading {TRAIN} is denied"),
        ("NoCredentials", f"On w2: reading {TRAIN} needs credentials, and the Ray container has none of its own"),
    }
    assert not [word for word in (*wrong.values(), "region", "127.0.0.1") if word in "".join(cluster.said)]


def test_gcs_with_no_credentials(probes, gcs):
    absent = {"GOOGLE_APPLICATION_CREDENTIALS": "/absent.json"}
    probes({"data-paths": f"gs://bucket/data{gcs.options}"}, absent).expect("NoCredentials", "head")


def test_credential_files_are_found_inside_the_ray_container(tmp_path):
    (tmp_path / "keys").mkdir()
    (tmp_path / "keys/aws").touch()
    (tmp_path / "home/.aws").mkdir(parents=True)
    (tmp_path / "home/.aws/credentials").symlink_to("/keys/aws")
    identity = Identity({"HOME": "/home", "GOOGLE_APPLICATION_CREDENTIALS": "/keys/gcp"}, Root(str(tmp_path)))
    assert identity.environment() == {
        "HOME": f"{tmp_path}/home",
        "AWS_SHARED_CREDENTIALS_FILE": f"{tmp_path}/keys/aws",
        "GOOGLE_APPLICATION_CREDENTIALS": f"{tmp_path}/keys/gcp",
    }
    assert (identity.has_credentials("s3"), identity.has_credentials("gs")) == (True, False)


def test_a_store_that_never_answers_does_not_hide_the_next(probes, monkeypatch):
    monkeypatch.setattr(launcher, "JOB_DEADLINE", 2.0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        mute = f"s3://mute/key?endpoint_override=127.0.0.1:{silent.getsockname()[1]}&scheme=http"
        faults = probes({"data-paths": f"{mute}, {TRAIN}"}, stores.KEYS).settled_faults()
    assert faults == {("StoreUnreachable", "On head: the store of s3://mute/key cannot be reached")}


@pytest.mark.parametrize(
    ("code", "reason", "words"),
    [
        ("raise ImportError", "NoClientLibrary", "no client library"),
        ("import os; os.abort()", "NotObserved", "failed"),
        ("import signal; held = b'x' * (230 << 20); signal.pause()", "NotObserved", "more memory"),
        # Too fast for the watch, so the kernel must refuse it.
        ("bytes(400 << 20); raise ImportError", "NotObserved", "failed"),
    ],
)
def test_a_client_that_is_absent_or_misbehaves_is_unknown(probes, image, code, reason, words):
    image(code)
    assert words in probes({"data-paths": TRAIN}, stores.KEYS).expect(reason, "head")


def test_a_uri_declared_after_the_pod_was_made_starts_no_client(probes, image, tmp_path, monkeypatch):
    image(f"open('{tmp_path}/loaded', 'w')")
    monkeypatch.delenv(launcher.ALLOWANCE)
    probes({"data-paths": TRAIN}, stores.KEYS).expect("UriDeclaredAfterPod", "head")
    assert not (tmp_path / "loaded").exists()


def test_shared_prefixes_are_proved_and_left_without_markers(probes, s3, gcs, client):
    cluster = probes(
        {"shared-paths": f"s3://bucket/{client}, gs://anonymous@bucket/runs{gcs.options}"}, stores.KEYS, stores.KEYS
    )
    cluster.expect("Accessible")
    cluster.run_until("no markers", lambda: "marker" not in str(s3.keys("bucket")) + gcs.listing())
    assert not cluster.faults_so_far()
    assert "runs" not in gcs.listing()
    # pyarrow cannot delete from S3 without putting a placeholder for the folder.
    assert [key for key in s3.keys("bucket") if client in key] == {"pyarrow": ["pyarrow/"], "fsspec": []}[client]


def test_one_bucket_name_on_two_servers_is_not_shared(probes, tmp_path):
    with stores.s3(tmp_path, "bucket/other") as other:
        cluster = probes({"shared-paths": "s3://bucket"}, stores.KEYS, stores.KEYS | other.variables)
        assert "s3://bucket is not shared: written on head, unseen on w1" in cluster.expect("NotShared", "head", "w1")
        cluster.cluster.annotated({})
        cluster.run_until("no markers", lambda: other.keys("bucket") == ["other"])


@pytest.fixture
def examine(variables, monkeypatch):
    """In this process, where a test can change the child's constants."""
    for name, value in (variables | stores.KEYS).items():
        monkeypatch.setenv(name, value)
    return lambda job, view_spec=None: list(objects.examine(job, Identity(variables, Root()), view_spec or ViewSpec()))[
        -1
    ]


@pytest.mark.parametrize("location", [TRAIN, "gs://anonymous@bucket/key"])
def test_a_store_that_refuses_connections(examine, location, monkeypatch):
    monkeypatch.setattr(clients, "GCS_RETRY_SECONDS", "0.1")
    job = Job(f"{location}?endpoint_override=127.0.0.1:{stores.free_port()}&scheme=http")
    assert examine(job) == {"outcome": "unreachable"}


def test_a_key_that_starts_with_a_slash_on_s3(examine):
    with s3_listing.serving(["/data/train.csv", "data/test.csv"]) as endpoint:
        job = Job(f"{TRAIN}?endpoint_override={endpoint}", may_list=True)
        assert examine(job) == {"outcome": "missing", "near": "s3://bucket//data/train.csv"}
        assert examine(job._replace(may_list=False)) == {"outcome": "missing"}


def test_abandoned_markers_are_swept_from_a_bucket(examine, s3, monkeypatch):
    left, with_content = markers.new_name(), markers.new_name()
    s3.put(f"swept/{with_content}")
    examine(Job("s3://swept", "share", left, keep=True))
    sweep = Job("s3://swept", "share", markers.new_name(), may_list=True)
    examine(sweep)
    assert s3.keys("swept") == sorted([left, with_content])
    monkeypatch.setattr(markers, "ABANDONED_AFTER", -60)
    examine(sweep)
    assert s3.keys("swept") == [with_content]


def test_an_endpoint_that_resolves_to_a_forbidden_address_is_not_dialled(examine, s3, monkeypatch):
    job = Job(f"{TRAIN}?endpoint_override=http://{s3.address.replace('127.0.0.1', 'localhost')}")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert examine(job) == {"outcome": "ok"}
    monkeypatch.setattr(objects, "FORBIDDEN", ("127.",))  # the test's own server stands in for a metadata server
    assert examine(job) == {"outcome": "link-local"}


def test_a_refusal_is_unknown_if_the_credentials_may_be_on_a_hidden_volume(examine, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped-secret")
    view_spec = ViewSpec(image_view=True, hidden=[f"{tmp_path}/.aws"])
    assert examine(Job(TRAIN), view_spec) == {"outcome": "credentials-not-visible"}
