"""The chart's life under both Helms, from before KubeRay's CRDs. There are no kubelets, so no hook runs."""

import base64
import sys
from datetime import UTC, datetime

import pytest

from harness.loopback_operator import CHART, LoopbackOperator
from rayvitals.serving import pki
from sandbox import ControlPlane, conda

OPTIONS = [
    f"--set=image.repository=localhost/rayvitals,image.digest=sha256:{'a' * 64},imagePullSecrets[0].name=pull",
    "--set=networkPolicy.enabled=true,namespaces.optIn=true,grafana.dashboard.enabled=true,grafana.alerts.enabled=true",
    "--set=webhook.podLabels.team=ml,controller.nodeSelector.pool=system,controller.tolerations[0].operator=Exists",
]


@pytest.fixture(scope="module")
def bare():
    with ControlPlane(crds=False) as kube:
        yield kube


def why_no_status(kube):
    done = kube.run(sys.executable, "-m", "rayvitals", "status", check=False)
    assert done.returncode == 3
    return done.stderr


@pytest.mark.parametrize("version", [3, 4])
def test_install_upgrade_and_uninstall(bare, version):
    def helm(*arguments):
        return bare.run(conda.helm3() if version == 3 else "helm", *arguments, "--namespace=default").stdout

    def webhook():
        return bare.get("validatingwebhookconfiguration", "ops-rayvitals")["webhooks"][0]

    assert helm("version", "--short").startswith(f"v{version}.")
    assert helm("template", "ops", CHART, *OPTIONS) == helm("template", "ops", CHART, *OPTIONS)
    helm("install", "ops", CHART, "--set=image.repository=localhost/rayvitals")
    bundle = '[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Y2E="}]'
    bare.kubectl("patch", "validatingwebhookconfiguration/ops-rayvitals", "--type=json", f"--patch={bundle}")

    helm("upgrade", "ops", CHART, *OPTIONS)
    assert webhook()["clientConfig"]["caBundle"] == "Y2E="
    assert webhook()["namespaceSelector"]["matchExpressions"][0]["operator"] == "In"
    pod = bare.get("deployment", "ops-rayvitals-controller")["spec"]["template"]["spec"]
    assert (pod["containers"][0]["image"][:27], pod["nodeSelector"]) == (
        "localhost/rayvitals@sha256:",
        {"pool": "system"},
    )

    helm("uninstall", "ops", "--no-hooks")
    kinds = "deployments,networkpolicies,configmaps,clusterroles,validatingwebhookconfigurations"
    assert bare.get(kinds, selector="app.kubernetes.io/name=rayvitals")["items"] == []


def test_status_tells_no_crd_from_no_operator(bare):
    assert "the RayCluster CRD is not installed" in why_no_status(bare)
    bare.install_crds()
    assert "the rayvitals operator is not installed" in why_no_status(bare)


def test_a_certificate_that_another_keeps_is_served_and_trusted(bare):
    files = pki.renewed({}, ["127.0.0.1"], datetime.now(UTC))
    data = {name: base64.b64encode(files[name]).decode() for name in (pki.CA_CERT, pki.CERT, pki.KEY)}
    bare.create_namespace("rayvitals")
    bare.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mine", "namespace": "rayvitals"}, "data": data}
    )
    with LoopbackOperator(bare, values=["--set=certificates.existingSecret=mine"]) as operator:
        for kind in ("mutatingwebhookconfiguration", "validatingwebhookconfiguration"):
            assert bare.get(kind, "rayvitals")["webhooks"][0]["clientConfig"]["caBundle"] == data[pki.CA_CERT]
        assert 'rayvitals_certificate_expiry_timestamp_seconds{certificate="server"}' in operator.metrics()
    assert [secret["data"] for secret in bare.get("secrets", namespace="rayvitals")["items"]] == [data]
