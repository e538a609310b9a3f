"""The webhook on the nodes' network, after an upgrade from a release whose values have no port."""

import pytest

import sandbox
from harness import releases
from harness.loopback_operator import CHART
from sandbox import wait_for

WEBHOOK = "app.kubernetes.io/component=webhook"


@pytest.mark.parametrize("commit", releases.as_parameters()[-1:])
def test_the_webhook_moves_to_the_host_s_network_and_rolls_with_no_node_to_spare(commit, tmp_path):
    if why := sandbox.why_no_kubelets():
        pytest.skip(f"kubelets cannot run here: {why}")
    with sandbox.Sandbox(nodes=2) as cluster:
        cluster.install_chart(tree=releases.unpack(commit, tmp_path))
        tag = cluster.load_operator_image().partition(":")[2]

        def upgraded(values):
            """For each webhook pod: whether it has its node's address, and its ports."""
            flags = ("--namespace=rayvitals", "--reuse-values", f"--set-string=image.tag={tag}", f"--set={values}")
            cluster.helm("upgrade", "rayvitals", CHART, *flags)
            cluster.kubectl("rollout", "status", "deployments", "--namespace=rayvitals", "--timeout=3m")
            wait_for("the old pods to go", lambda: len(pods()) == 2)
            test = ("helm", "test", "rayvitals", "--namespace=rayvitals")
            wait_for("helm test to pass", lambda: cluster.run(*test, check=False).returncode == 0)
            assert "reaches the webhook" in cluster.kubectl("logs", "--namespace=rayvitals", "rayvitals-test")
            return {
                (pod["status"]["podIP"] == pod["status"]["hostIP"], *(port["containerPort"] for port in ports(pod)))
                for pod in pods()
            }

        def pods():
            return cluster.get("pods", namespace="rayvitals", selector=WEBHOOK)["items"]

        def ports(pod):
            return pod["spec"]["containers"][0]["ports"]

        assert upgraded("logLevel=info") == {(False, 8443, 8080)}
        assert upgraded("webhook.hostNetwork=true") == {(True, 8443, 8444)}
        assert upgraded("logLevel=debug") == {(True, 8443, 8444)}
        assert upgraded("webhook.hostNetwork=false,webhook.port=10250") == {(False, 10250, 8080)}
