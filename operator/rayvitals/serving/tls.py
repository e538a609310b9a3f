"""The certificate that a process serves. A new one is loaded into the SSL context without a restart."""

import asyncio
import base64
import logging
import ssl
import tempfile

from rayvitals.kube import resources
from rayvitals.kube.client import Kube
from rayvitals.model.base import Json
from rayvitals.serving import pki, telemetry

log = logging.getLogger(__name__)

CHECK_INTERVAL = 10.0


def files_of(secret: Json | None) -> dict[str, bytes]:
    return {name: base64.b64decode(value) for name, value in (secret or {}).get("data", {}).items()}


class Identity:
    def __init__(self) -> None:
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.context.num_tickets = 0  # no client resumes a session, and they take a sixth of a handshake's time
        self.files: dict[str, bytes] = {}
        self.authority_id = ""
        self.loaded = asyncio.Event()

    def load(self, files: dict[str, bytes]) -> None:
        files = pki.tidied(files)
        if files == self.files:
            return
        authority_id = pki.authority_id(files[pki.CA_CERT])
        with tempfile.NamedTemporaryFile(buffering=0) as chain:  # the ssl module reads only from files
            chain.write(files[pki.CERT] + files[pki.KEY])
            # A failed load leaves its context half changed, so try it on a throwaway context first.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain.name)
            self.context.load_cert_chain(chain.name)
        self.files, self.authority_id = files, authority_id
        for certificate, expiry in zip(("server", "authority"), pki.expiries(files), strict=True):
            telemetry.CERTIFICATE_EXPIRY.labels(certificate).set(expiry.timestamp())
        self.loaded.set()
        log.info("Serving a new certificate", extra={"ca": authority_id})

    async def follow(self, kube: Kube, namespace: str, secret_name: str) -> None:
        """For a process that only reads the Secret. The webhook or cert-manager creates and repairs it."""
        files = files_of(await kube.get(resources.SECRETS, namespace, secret_name))
        try:
            self.load(files)
        except (KeyError, ValueError, ssl.SSLError):
            log.warning(
                "The certificate Secret lacks a sound ca.crt, tls.crt or tls.key", extra={"secret": secret_name}
            )
