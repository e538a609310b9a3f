"""The chart's monitoring objects, and Debian's Prometheus set up from them as the Prometheus Operator would."""

import contextlib
import functools
import json
import sys
import urllib.error
import urllib.parse

import pytest
import yaml

from harness.loopback_operator import CHART, DIRECT, NAMESPACE, free_port
from sandbox import SandboxError, debian, tool
from sandbox.processes import Daemons, direct_environment, run

needs_prometheus = pytest.mark.skipif(
    bool(debian.why_no_packages()), reason=f"Prometheus is fetched from Debian, and {debian.why_no_packages()}"
)

SWITCHES = ("serviceMonitor", "prometheusRule", "grafana.dashboard", "grafana.alerts")
# It runs in Prometheus's network.
GET = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1], timeout=10).read().decode())"


class Monitoring:
    """One render of the chart, with all of its monitoring on."""

    def __init__(self, values=None):
        flags = [f"--namespace={NAMESPACE}", "--kube-version=1.34.0", "--set=image.repository=localhost/rayvitals"]
        flags += [f"--set={switch}.enabled=true" for switch in SWITCHES]
        text = run(tool("helm"), "template", "rayvitals", CHART, *flags, "--values=-", stdin=json.dumps(values or {}))
        self.manifests = list(filter(None, yaml.load_all(text.stdout, yaml.CSafeLoader)))
        named = {(each["kind"], each["metadata"]["name"]): each for each in self.manifests}
        self.service_monitor = named["ServiceMonitor", "rayvitals"]
        self.prometheus_rule = named["PrometheusRule", "rayvitals"]
        self.dashboard_map = named["ConfigMap", "rayvitals-dashboard"]
        self.alerts_map = named["ConfigMap", "rayvitals-alerts"]

    @property
    def rules(self):
        return {rule["alert"]: rule for group in self.prometheus_rule["spec"]["groups"] for rule in group["rules"]}

    @functools.cached_property
    def grafana_file(self):
        return yaml.load(self.alerts_map["data"]["rayvitals-alerts.yaml"], yaml.CSafeLoader)

    @property
    def grafana_rules(self):
        """As Prometheus rules that mean the same: the query, and then the threshold of the rule's condition."""
        rules = {}
        for rule in (rule for group in self.grafana_file.get("groups", ()) for rule in group["rules"]):
            models = {query["refId"]: query["model"] for query in rule["data"]}
            threshold = models[rule["condition"]]
            query, (condition,) = models[threshold["expression"]], threshold["conditions"]
            assert (query["instant"], threshold["type"], condition["evaluator"]["type"]) == (True, "threshold", "gt")
            expr = f"({query['expr']}) > {condition['evaluator']['params'][0]}"
            same = {key: rule[key] for key in ("for", "labels", "annotations")}
            rules[rule["title"]] = {"alert": rule["title"], "expr": expr, **same}
        return rules

    def scraped_services(self):
        """The name of each Service that the ServiceMonitor selects, and its port."""
        spec = self.service_monitor["spec"]
        (endpoint,) = spec["endpoints"]
        return {
            each["metadata"]["name"]: port["port"]
            for each in self.manifests
            if each["kind"] == "Service"
            and each["metadata"]["namespace"] in spec["namespaceSelector"]["matchNames"]
            and spec["selector"]["matchLabels"].items() <= each["metadata"]["labels"].items()
            for port in each["spec"]["ports"]
            if port["name"] == endpoint["port"]
        }


def promtool(*args):
    return run(debian.prometheus_folder() / "promtool", *args).stdout


class Prometheus:
    def __init__(self, network):
        self.address = f"127.0.0.1:{free_port()}"
        self._network = network

    def api(self, path, **parameters):
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        if self._network:
            body = run(*self._network, sys.executable, "-I", "-c", GET, url, env=direct_environment()).stdout
            return json.loads(body)["data"]
        try:
            with DIRECT.open(url, timeout=10) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise SandboxError(f"Prometheus refused {parameters}: {error.read().decode()}") from None

    def query(self, expr, **parameters):
        """As (labels, value)."""
        result = self.api("query", query=expr, **parameters)["result"]
        return [(each["metric"], float(each["value"][1])) for each in result]

    def firing(self):
        return [alert for alert in self.api("alerts")["alerts"] if alert["state"] == "firing"]

    def is_up(self):
        with contextlib.suppress(OSError, SandboxError):
            return self.query("vector(1)")


@contextlib.contextmanager
def running(folder, monitoring, pods_of, network=()):
    """`pods_of(service, port)` gives each pod's name and the address of its metrics. It scrapes every second."""
    jobs = [
        {
            "job_name": service,
            "honor_labels": monitoring.service_monitor["spec"]["endpoints"][0].get("honorLabels", False),
            "static_configs": [
                {"targets": [address], "labels": {"namespace": NAMESPACE, "service": service, "pod": pod}}
                for pod, address in pods_of(service, port).items()
            ],
        }
        for service, port in monitoring.scraped_services().items()
    ]
    rules, config = folder / "rules.json", folder / "prometheus.json"
    rules.write_text(json.dumps(monitoring.prometheus_rule["spec"]))
    intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config.write_text(json.dumps({"global": intervals, "rule_files": [str(rules)], "scrape_configs": jobs}))
    server, daemons = Prometheus(network), Daemons(folder, network)
    flags = (f"--config.file={config}", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={server.address}")
    try:
        daemons.start("prometheus", debian.prometheus_folder() / "prometheus", *flags)
        daemons.wait_for("Prometheus", server.is_up)
        yield server
    finally:
        daemons.stop()
