"""A real API server on loopback, with no nodes and no controllers. It needs no root."""

import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sandbox.apiserver import start_apiserver
from sandbox.cluster import Cluster
from sandbox.processes import Daemons


class ControlPlane(Cluster):
    def __init__(self, crds=True):
        super().__init__(workdir=None)
        self._crds = crds

    def __enter__(self):
        with ExitStack() as stack:
            self.workdir = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rayvitals-")))
            self._daemons = daemons = Daemons(self.workdir)
            stack.callback(daemons.stop)
            # The `kubernetes` Service may not have a loopback endpoint.
            self._start_again = start_apiserver(self, daemons, "127.0.0.1", "--endpoint-reconciler-type=none")
            self.create_namespace("default")
            if self._crds:
                self.install_crds()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    @contextmanager
    def apiserver_stopped(self):
        """It comes back on the same port, and etcd runs throughout."""
        self._daemons.kill("kube-apiserver")
        try:
            yield
        finally:
            self._start_again()

    def ensure_service_account(self, namespace):
        """There is no controller manager to make it."""
        metadata = {"name": "default", "namespace": namespace}
        self.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
