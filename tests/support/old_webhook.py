"""A webhook that drops init containers' restartPolicy, as one built against an old Kubernetes API does.

It is a process of its own, so that it can listen on the API server's loopback in the sandbox too.
"""

import base64
import contextlib
import json
import sys
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rayvitals.serving import pki
from rayvitals.serving.tls import Identity
from sandbox.processes import REPOSITORY, Daemons

NAME = "zz-old-webhook"  # they are called in the order of their names


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = [
            {"op": "remove", "path": f"/spec/initContainers/{index}/restartPolicy"}
            for index, container in enumerate(request["object"]["spec"].get("initContainers", []))
            if "restartPolicy" in container
        ]
        encoded = base64.b64encode(json.dumps(patch).encode()).decode()
        review["response"] = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": encoded}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _serve():
    identity = Identity()
    identity.load(pki.renewed({}, ["127.0.0.1"], datetime.now(UTC)))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = identity.context.wrap_socket(server.socket, server_side=True)
        authority = base64.b64encode(identity.files[pki.CA_CERT]).decode()
        print(json.dumps({"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": authority}), flush=True)
        server.serve_forever()


@contextlib.contextmanager
def installed(kube, namespace):
    daemons, log = Daemons(kube.workdir, kube.enter_network), kube.workdir / f"{NAME}.log"
    with contextlib.ExitStack() as stack:
        stack.callback(daemons.stop)
        daemons.start(
            NAME, "env", f"PYTHONPATH={REPOSITORY / 'tests'}:{REPOSITORY / 'tools'}", sys.executable, "-m", __name__
        )
        daemons.wait_for("the old webhook", lambda: log.read_text().endswith("}\n"))
        webhook = {
            "name": "old.webhook.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": json.loads(log.read_text()),
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        kube.apply({**kind, "metadata": {"name": NAME}, "webhooks": [webhook]})
        stack.callback(kube.kubectl, "delete", "mutatingwebhookconfiguration", NAME)
        yield


if __name__ == "__main__":
    _serve()
