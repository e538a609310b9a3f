"""Maintains the certificate Secret and the caBundles. Every replica does, and the first write to the Secret wins."""

import base64
import logging
import uuid
from datetime import UTC, datetime

from rayvitals.kube import resources
from rayvitals.kube.client import Conflict, Kube
from rayvitals.kube.resources import Resource
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.serving import pki, tls
from rayvitals.serving.process import WebhookOptions

log = logging.getLogger(__name__)


class CertificateKeeper:
    def __init__(self, kube: Kube, options: WebhookOptions, identity: tls.Identity) -> None:
        self._kube = kube
        self._options = options
        self._identity = identity
        services = (options.webhook_service, options.controller_service)
        self._hosts = [*(f"{service}.{options.namespace}.svc" for service in services), *options.tls_names]
        self.is_trusted = False

    async def keep(self) -> None:
        try:
            await self._keep_once()
        except Conflict:  # the other replica came first
            await self._keep_once()

    async def _keep_once(self) -> None:
        if self._options.external_certificate:
            await self._identity.follow(self._kube, self._options.namespace, self._options.certificate_secret)
        else:
            await self._renew()
        if authority := self._identity.files.get(pki.CA_CERT):
            for kind in (resources.MUTATING_WEBHOOKS, resources.VALIDATING_WEBHOOKS):
                await self._set_ca_bundle(kind, base64.b64encode(authority).decode())
            self.is_trusted = True

    async def _renew(self) -> None:
        secret = await self._kube.find(resources.SECRETS, self._options.namespace, self._options.certificate_secret)
        stored = tls.files_of(secret)
        # Running probes trust only the current CA, so if the Secret lost it, restore it from memory.
        source = stored if pki.has_authority(stored) else self._identity.files
        files = pki.renewed(source, self._hosts, datetime.now(UTC))
        if not files.items() <= stored.items():
            await self._store(files, secret)
        self._identity.load(files)

    async def _store(self, files: dict[str, bytes], old: Json | None) -> None:
        metadata = {
            "namespace": self._options.namespace,
            "name": self._options.certificate_secret,
            "labels": names.MANAGED_BY_US,
        }
        fields: Json = {"metadata": metadata, "data": {n: base64.b64encode(pem).decode() for n, pem in files.items()}}
        if old:
            metadata["resourceVersion"] = old["metadata"]["resourceVersion"]
            await self._kube.apply(resources.SECRETS, {**fields, "type": old["type"]}, manager=names.FIELD_MANAGER)
        else:
            # An unforced apply by a new field manager acts as a create: it fails if another replica came first.
            manager = f"{names.FIELD_MANAGER}-{uuid.uuid4()}"
            fields["type"] = "kubernetes.io/tls"
            await self._kube.apply(resources.SECRETS, fields, manager=manager, force=False)
        log.info("Wrote the certificate Secret", extra={"secret": self._options.certificate_secret})

    async def _set_ca_bundle(self, kind: Resource, bundle: str) -> None:
        name = self._options.webhook_configuration
        configuration = await self._kube.get(kind, None, name)
        operations = [
            {"op": "add", "path": f"/webhooks/{index}/clientConfig/caBundle", "value": bundle}
            for index, webhook in enumerate(configuration.get("webhooks", ()))
            if webhook["clientConfig"].get("caBundle") != bundle
        ]
        if operations:
            await self._kube.patch(kind, None, name, operations)
            log.info("Set the webhook's caBundle", extra={"kind": kind.kind, "configuration": name})
