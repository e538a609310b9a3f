"""Reads from the API server without kubectl, which costs a tenth of a second of CPU for each poll."""

import base64
import ctypes
import http.client
import json
import os
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

from sandbox.processes import SandboxError

_CLONE_NEWNET = 0x40000000


def connect(kubeconfig):
    """Returns a connection that is not open yet, and the headers that it needs."""
    settings = json.loads(kubeconfig.read_text())
    cluster, user = settings["clusters"][0]["cluster"], settings["users"][0]["user"]
    trust = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    connection = http.client.HTTPSConnection(urlsplit(cluster["server"]).netloc, context=trust, timeout=60)
    return connection, {"Authorization": f"Bearer {user['token']}", "Content-Type": "application/json"}


def read(kubeconfig, network, path):
    connection, headers = connect(kubeconfig)
    with closing(connection):
        with ThreadPoolExecutor(1) as passing:  # only that thread enters the network, and its socket stays there
            passing.submit(_open_in, network, connection).result()
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        answer = response.read().decode()
    if response.status != 200:
        raise SandboxError(f"GET {path} got {response.status}: {answer}")
    return answer


def _open_in(network, connection):
    if network:
        with open(network) as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                raise SandboxError(f"cannot enter {network}: {os.strerror(ctypes.get_errno())}")
    connection.connect()
