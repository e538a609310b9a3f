"""Real object stores for the tests: MinIO, and gcp-storage-emulator. Each is installed in the cache on first use."""

import contextlib
import functools
import socket
import sys
import urllib.parse
import urllib.request

from sandbox import conda
from sandbox.cache import cached
from sandbox.processes import Daemons, run

KEYS = {"AWS_ACCESS_KEY_ID": "test-user", "AWS_SECRET_ACCESS_KEY": "not-a-real-secret"}
# Outside the venv: the probe must not find fsspec unless a test gives it, and botocore's pins clash with ours.
EMULATOR = ("gcp-storage-emulator==2026.7.19",)
FSSPEC = ("s3fs==2026.9.0", "gcsfs==2026.12.0")

# It runs in the store's network.
PUT = """
import sys, pyarrow.fs
endpoint, user, secret, path = sys.argv[1:]
store = pyarrow.fs.S3FileSystem(
    access_key=user, secret_key=secret, endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True
)
store.create_dir(path.partition("/")[0])
with store.open_output_stream(path) as stream:
    stream.write(b"data")
"""


@functools.cache
def library_folder(name, requirements):
    pip = (sys.executable, "-m", "pip", "install", "--quiet", "--no-cache-dir", "--only-binary=:all:")
    return cached(name, [sys.version, *requirements], lambda folder: run(*pip, f"--target={folder}", *requirements))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def no_metadata():
    """The variables that keep every client from asking a cloud's metadata server."""
    nowhere = f"127.0.0.1:{free_port()}"
    return {
        "AWS_EC2_METADATA_DISABLED": "true",
        **dict.fromkeys(("GCE_METADATA_ROOT", "GCE_METADATA_HOST", "GCE_METADATA_IP"), nowhere),
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # it would ask Google itself what kind of bucket this is
    }


class S3:
    def __init__(self, folder, host, network):
        self.address = f"{host}:{free_port()}"
        self.variables = {"AWS_ENDPOINT_URL": f"http://{self.address}", **no_metadata()}
        self.folder = folder / "objects"
        self._network = network

    def put(self, path, check=True):
        command = (sys.executable, "-c", PUT, self.variables["AWS_ENDPOINT_URL"], *KEYS.values(), path)
        return not run(*self._network, *command, check=check, env=no_metadata()).returncode

    def keys(self, bucket):
        """From MinIO's disk, where a folder's placeholder shows too."""
        root = self.folder / bucket
        return sorted(str(meta.parent.relative_to(root)).replace("__XLDIR__", "/") for meta in root.rglob("xl.meta"))


@contextlib.contextmanager
def s3(folder, first_object, host="127.0.0.1", network=()):
    store, daemons = S3(folder, host, network), Daemons(folder, network)
    user, password = KEYS.values()
    settings = (f"MINIO_ROOT_USER={user}", f"MINIO_ROOT_PASSWORD={password}", "MINIO_UPDATE=off", "MINIO_BROWSER=off")
    server = (conda.minio(), "server", "--quiet", f"--address={store.address}", store.folder)
    try:
        daemons.start("minio", "env", f"HOME={folder}", *settings, *server)
        daemons.wait_for("MinIO", lambda: store.put(first_object, check=False))
        yield store
    finally:
        daemons.stop()


class Gcs:
    def __init__(self):
        self.port = free_port()
        self.options = f"?endpoint_override=127.0.0.1:{self.port}&scheme=http"

    def request(self, path, body=None):
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", body, {"Content-Type": "text/plain"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as response:
            return response.read().decode()

    def put(self, key):
        """Unlike MinIO, it keeps a key exactly as it is given."""
        self.request(f"/upload/storage/v1/b/bucket/o?uploadType=media&name={urllib.parse.quote(key)}", b"data")

    def listing(self):
        return self.request("/storage/v1/b/bucket/o")

    def is_up(self):
        with contextlib.suppress(OSError):
            return self.request("/")


@contextlib.contextmanager
def gcs(folder):
    """It has one bucket, named `bucket`."""
    store, daemons = Gcs(), Daemons(folder)
    python = ("env", f"--chdir={folder}", f"PYTHONPATH={library_folder('gcs-emulator', EMULATOR)}", sys.executable)
    options = ("--host=127.0.0.1", f"--port={store.port}", "--in-memory", "--default-bucket=bucket")
    try:
        daemons.start("gcs", *python, "-m", "gcp_storage_emulator", "start", *options)
        daemons.wait_for("the GCS emulator", store.is_up)
        yield store
    finally:
        daemons.stop()
