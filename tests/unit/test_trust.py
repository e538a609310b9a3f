"""Each TLS client, against servers on loopback whose certificates come from other issuers."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import aiohttp
import pytest
from prometheus_client import generate_latest

from rayvitals.admission.injector import ephemeral
from rayvitals.controller import watching
from rayvitals.errors import CannotCheck
from rayvitals.kube import client, resources
from rayvitals.oneshot.jobs.dashboard import Dashboard
from rayvitals.serving import pki, telemetry
from rayvitals.serving.tls import Identity
from rayvitals_probe.channel import Channel, NotDelivered
from rayvitals_probe.settings import Settings
from support.authorities import NAME, authority, server

ROOT, STRANGER = authority("root"), authority("stranger", days=10)
MIDDLE = authority("intermediate", ROOT, days=100)
LEAF = server(MIDDLE)
# What the client trusts, and what the server shows.
SOUND = {
    "old authority": ([ROOT], [server(ROOT)]),
    "root": ([ROOT], [LEAF, MIDDLE]),
    "intermediate": ([MIDDLE], [LEAF, MIDDLE]),
    "intermediate that is not shown": ([MIDDLE], [LEAF]),
    "both": ([ROOT, MIDDLE], [LEAF]),
    "several": ([STRANGER, MIDDLE], [LEAF]),
}
UNSOUND = {
    "another authority": ([STRANGER], [LEAF, MIDDLE, ROOT]),
    "a sibling": ([authority("sibling", ROOT)], [LEAF, MIDDLE, ROOT]),
    "another name": ([MIDDLE], [server(MIDDLE, "other.test", "127.0.0.2")]),
    "expired": ([MIDDLE], [server(MIDDLE, days=-1)]),
    "signed by a server": ([MIDDLE], [server(LEAF), LEAF]),
}


def joined(certificates):
    return b"".join(each.pem for each in certificates)


def files(trusted, shown):
    return {pki.CA_CERT: joined(trusted), pki.CERT: joined(shown), pki.KEY: shown[0].key_pem}


@pytest.fixture(autouse=True)
def _as_on_python_3_13(monkeypatch):
    """tests/matrix/test_old_authority.py has the real one."""
    create = ssl.create_default_context

    def strict(*args, **kwargs):
        context = create(*args, **kwargs)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    monkeypatch.setenv("no_proxy", "*")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(b'{"time": 0}')

    def do_POST(self):
        self.do_GET()


@contextlib.contextmanager
def serving(identity):
    with HTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.socket = identity.context.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, args=(0.01,)).start()
        try:
            yield listener.server_port
        finally:
            listener.shutdown()


@pytest.fixture
def reach(tmp_path, monkeypatch):
    async def run(who, secret):
        identity, path = Identity(), tmp_path / "config"
        identity.load(secret)
        trusted = identity.files[pki.CA_CERT]
        with serving(identity) as port:
            url = f"https://127.0.0.1:{port}"
            cluster = {"server": url, "certificate-authority-data": base64.b64encode(trusted).decode()}
            config = {
                "clusters": [{"name": "a", "cluster": cluster}],
                "users": [{"name": "a", "user": {"token": "a"}}],
                "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
                "current-context": "a",
            }
            path.write_text(json.dumps(config))
            monkeypatch.setenv("KUBECONFIG", str(path))
            if who == "probe":
                Channel(
                    Settings(["127.0.0.1"], port, NAME, trusted.decode(), str(path), "", False, None, [], 0)
                ).exchange({})
            elif who == "loader":
                source, loader = ephemeral._LOADER, {}
                exec(
                    "import http.client, os, socket, ssl\n"
                    + source[source.index("def fetch") : source.index("def wait")],
                    loader,
                )
                monkeypatch.setenv("PROBE_CREDENTIAL", "a")
                to = {"controller_port": port, "controller_name": NAME, "reserved_ports": [], "ca": trusted.decode()}
                loader["fetch"]("127.0.0.1", to)
            elif who == "dashboard":
                path.write_bytes(trusted)
                monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(path))
                Dashboard(url).call("GET", "/", 30)
            elif who == "api":
                async with client.connect() as kube:
                    await kube.get(resources.NAMESPACES, None, "default")
            else:
                login = await watching._Login().new_session(settings=watching._settings())
                async with login.aiohttp_session as session, session.get(url):
                    pass

    return run


CLIENTS = pytest.mark.parametrize("who", ["probe", "loader", "dashboard", "api", "kopf"])


@CLIENTS
@pytest.mark.parametrize("case", SOUND)
async def test_what_kubernetes_would_trust_is_trusted(reach, who, case):
    await reach(who, files(*SOUND[case]))


@CLIENTS
@pytest.mark.parametrize("case", UNSOUND)
async def test_the_chain_and_the_name_are_still_verified(reach, who, case):
    errors = (NotDelivered, client.Unreachable, aiohttp.ClientError, ssl.SSLError, CannotCheck)
    with pytest.raises(errors, match=r"CERTIFICATE_VERIFY_FAILED|is not trusted"):
        await reach(who, files(*UNSOUND[case]))


async def test_comments_in_a_bundle_and_a_missing_line_break_do_no_harm(reach):
    secret = files([ROOT], [LEAF, MIDDLE])
    secret[pki.CA_CERT] = "# Főtanúsítvány\n".encode() + secret[pki.CA_CERT]
    await reach("probe", secret | {pki.CERT: secret[pki.CERT].rstrip()})


def test_of_a_bundle_too_large_for_a_pod_s_environment_only_the_issuer_is_passed_on():
    identity = Identity()
    identity.load(files([*[STRANGER] * 300, ROOT], [LEAF, MIDDLE]))
    assert identity.files[pki.CA_CERT] == ROOT.pem
    identity.load(files([STRANGER, ROOT], [LEAF, MIDDLE]))
    assert identity.files[pki.CA_CERT] == STRANGER.pem + ROOT.pem


def test_the_expiry_that_is_exported_is_that_of_the_authority_in_use():
    Identity().load(files([STRANGER, ROOT], [LEAF, MIDDLE]))
    exported = generate_latest(telemetry.CERTIFICATE_EXPIRY).decode()
    seconds = float(exported.partition('{certificate="authority"} ')[2].split()[0])
    assert seconds == MIDDLE.certificate.not_valid_after_utc.timestamp()
