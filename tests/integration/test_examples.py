import json

import yaml

from harness.loopback_operator import NAMESPACE, render_chart
from rayvitals.objects import netpolicy
from sandbox import manifests
from sandbox.kuberay import pods
from sandbox.processes import REPOSITORY


def example(name):
    return yaml.safe_load((REPOSITORY / "examples" / name).read_text())


def test_the_egress_rules_are_valid_and_lead_from_ray_pods_to_the_chart_s_controller(kube, namespace):
    policy, fragment = example("allow-reports.yaml"), example("kuberay-network-policy.yaml")["spec"]
    cluster = manifests.ray_cluster("demo", namespace)
    cluster["spec"] |= fragment
    for manifest in (policy, cluster):
        kube.kubectl(
            "create", "--dry-run=server", f"--namespace={namespace}", "--filename=-", stdin=json.dumps(manifest)
        )
    assert netpolicy.parse(policy).selects(pods.head_pod(cluster)["metadata"]["labels"])

    (rule,) = policy["spec"]["egress"]
    assert all(rule in fragment["networkPolicy"][pod]["egressRules"] for pod in ("head", "worker"))
    controller = next(each for each in render_chart(kube) if each["kind"] == "Deployment")["spec"]["template"]
    (peer,), (port,) = rule["to"], rule["ports"]
    assert list(peer["namespaceSelector"]["matchLabels"].values()) == [NAMESPACE]
    assert peer["podSelector"]["matchLabels"].items() <= controller["metadata"]["labels"].items()
    assert {"name": "https", "containerPort": port["port"]} in controller["spec"]["containers"][0]["ports"]
