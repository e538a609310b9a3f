"""The objects that the running processes own: the certificate Secret, the caBundle and the probe's ConfigMap."""

import base64
import json
import ssl
from datetime import UTC, datetime, timedelta

from harness.loopback_operator import Component, LoopbackOperator
from harness.loopback_ray import LoopbackRay
from rayvitals.controller.config_maps import ConfigMapKeeper
from rayvitals.controller.store import Store
from rayvitals.kube import client, resources
from rayvitals.serving import pki, probe_code, tls
from sandbox import ControlPlane, wait_for


def stored_files(kube):
    output = kube.kubectl("get", "secret/rayvitals-tls", "--namespace=rayvitals", "--ignore-not-found", "--output=json")
    return tls.files_of(json.loads(output) if output else None)


def served(component):
    return ssl.get_server_certificate(("127.0.0.1", component.tls_port)).encode()


def test_an_ageing_certificate_is_rotated_under_running_probes(ray, kube, operator):
    files = stored_files(kube)
    authority = pki.Pair(*pki._load(files, pki.CA_CERT, pki.CA_KEY))
    names = [pki._general_name(host) for host in ("127.0.0.1", "rayvitals-controller.rayvitals.svc")]
    ageing = pki._dump(pki._new_server(authority, names, datetime.now(UTC) - timedelta(days=70)), pki.CERT, pki.KEY)
    patch = json.dumps({"data": {name: base64.b64encode(pem).decode() for name, pem in ageing.items()}})
    kube.kubectl("patch", "secret/rayvitals-tls", "--namespace=rayvitals", "--patch", patch)

    renewed = wait_for("a renewal", lambda: (now := stored_files(kube))[pki.CERT] != ageing[pki.CERT] and now)
    assert renewed[pki.CA_CERT] == files[pki.CA_CERT]
    wait_for("both to serve it", lambda: served(operator.webhook) == served(operator.controller) == renewed[pki.CERT])

    ray.workers[0].stop()
    with ray.package_installed(ray.workers[0]):
        ray.workers[0].start()  # a new connection, with the authority that the pod pinned before
        ray.wait_for("PackagesConsistent", "False")


def test_a_deleted_secret_and_ca_bundle_are_put_back_as_they_were(kube, operator):
    files = stored_files(kube)
    kube.kubectl("delete", "secret/rayvitals-tls", "--namespace=rayvitals")
    removal = json.dumps([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])
    kube.kubectl("patch", "mutatingwebhookconfiguration/rayvitals", "--type=json", "--patch", removal)

    def bundle():
        return kube.get("mutatingwebhookconfiguration", "rayvitals")["webhooks"][0]["clientConfig"].get("caBundle")

    assert wait_for("the Secret", lambda: stored_files(kube)) == files
    assert base64.b64decode(wait_for("the caBundle", bundle)) == files[pki.CA_CERT]


async def test_the_config_map_is_mended_and_keeps_the_versions_that_pods_use(kube, operator, namespace, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(operator.controller.kubeconfig()))
    current, in_use, unused = probe_code.pack(), *(probe_code.ProbeCode(b"old", digit * 64) for digit in "12")
    store = Store()
    with LoopbackRay(kube, namespace, workers=0) as ray:
        ray.head.resource["metadata"]["annotations"]["rayvitals.io/probe"] = in_use.digest
        store.put(resources.RAY_CLUSTERS, ray.resource(), now=0)
        store.put(resources.PODS, ray.head.resource, now=0)
    key = f"probe-{current.digest[:16]}.pyz"

    def stored():
        return kube.get("configmap", "rayvitals-probe", namespace=namespace)["binaryData"]

    async with client.connect() as api:
        for code in (in_use, unused):
            await probe_code.publish(api, namespace, code)
        ray.kubectl("patch", "configmap/rayvitals-probe", "--patch", json.dumps({"binaryData": {key: "AAAA"}}))
        await ConfigMapKeeper(api, store).keep()
        assert len(stored()) == 3
        assert base64.b64decode(stored()[key]) == current.archive

        await ConfigMapKeeper(api, store, unused_for=0).keep()
        assert set(stored()) == {key, f"probe-{'1' * 16}.pyz"}


def test_a_first_install_before_kuberay_with_replicas_that_race():
    with ControlPlane(crds=False) as kube, LoopbackOperator(kube) as operator:
        operator.webhook.stop()
        kube.kubectl("delete", "secret/rayvitals-tls", "--namespace=rayvitals")
        second = Component(kube, "webhook", operator.webhook.command)
        second.arguments = operator.webhook.arguments
        try:
            for replica in (operator.webhook, second):
                replica.start()
            for replica in (operator.webhook, second):
                replica.wait_until_ready()
            assert served(operator.webhook) == served(second) == stored_files(kube)[pki.CERT]
        finally:
            second.stop()

        kube.install_crds()
        with LoopbackRay(kube, "default", workers=1) as ray:
            ray.start().wait_until_healthy()
