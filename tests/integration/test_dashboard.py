"""The dashboard's queries and Grafana's alerts, against a real Prometheus that scrapes the real processes."""

import json
import math
import re
import time
import warnings

import pytest

from harness.diagnosis import CHECKED
from harness.loopback_ray import LoopbackRay
from sandbox import wait_for
from support.prometheus import Monitoring, needs_prometheus, running

# The SDK deprecates the dashboard schema that every Grafana reads, for one that only the newest do.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import dashboard
    from dashboard import health

DASHBOARD = json.loads(dashboard.render())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
NEEDS_GROWTH = "Time until full"  # a forecast takes 40 s of it
NAMESPACE = "monitored"


def test_the_chart_s_dashboard_is_current():
    assert dashboard.FILE.read_text() == dashboard.render(), "run `make docs`"


def test_the_panels_tile_the_grid_and_differ_in_title():
    boxes = [panel["gridPos"] for panel in DASHBOARD["panels"]]
    cells = [(b["x"] + x, b["y"] + y) for b in boxes for x in range(b["w"]) for y in range(b["h"])]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]
    assert len(PANELS) == len(boxes) - len(dashboard.ROWS)


@pytest.fixture(scope="module")
def ray(kube, operator, prometheus):
    """It has one error, and in another condition one warning."""
    kube.create_namespace(NAMESPACE)
    cluster = LoopbackRay(kube, NAMESPACE, workers=1, annotations={"rayvitals.io/scratch-min-free": "1Pi"})
    cluster.manifest["spec"]["headGroupSpec"]["template"]["metadata"] = {"annotations": {"rayvitals.io/endpoints": ""}}
    with cluster:
        cluster.start()

        def is_judged():
            series = f'rayvitals_condition{{namespace="{NAMESPACE}", status!="true"}} == 1'
            found = {labels["condition"]: labels["status"] for labels, _ in prometheus.query(series)}
            assert found == {"Healthy": "false", "ScratchAvailable": "false"}, cluster.conditions()
            return True

        wait_for("Prometheus to see the fault", is_judged)
        # The webhook is scraped at another moment than the controller, and a rate needs a sample from before the rise.
        reviews = 'rayvitals_admission_duration_seconds_count{webhook="validate"}'
        wait_for("Prometheus to see the webhook", lambda: prometheus.query(reviews))
        cluster.annotate("ignore", "FloatingTag")  # a review, now that Prometheus is there to see the count rise
        yield cluster


@pytest.fixture(scope="module")
def prometheus(operator, tmp_path_factory):
    def pods_of(service, _):
        return {f"{service}-0": f"127.0.0.1:{getattr(operator, service.removeprefix('rayvitals-')).http_port}"}

    with running(tmp_path_factory.mktemp("prometheus"), Monitoring(), pods_of) as server:
        yield server


def filled_in(expr):
    values = {"namespace": NAMESPACE, "ray_io_cluster": "demo", "__rate_interval": "1m"}
    return re.sub(r"\$([a-z_]+)", lambda match: values[match[1]], expr)


def results(prometheus, title):
    return [prometheus.query(filled_in(target["expr"])) for target in PANELS[title]["targets"]]


@needs_prometheus
def test_every_query_has_data_with_the_labels_that_its_panel_shows(ray, prometheus):
    def has_data(panel, target):
        found = prometheus.query(filled_in(target["expr"]))
        shown = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        if panel["type"] == "table":
            fields = panel["transformations"][-1]["options"]["renameByName"]
            shown = {name for name in fields if not name.startswith("Value")}
        assert all(set(labels) == shown for labels, _ in found), found
        return any(math.isfinite(value) for _, value in found)

    for title, panel in PANELS.items():
        for target in panel["targets"] if title != NEEDS_GROWTH else ():
            wait_for(f"{title}: {target['expr']}", lambda p=panel, t=target: has_data(p, t), timeout=30)

    assert results(prometheus, NEEDS_GROWTH) == [[]]
    (metric,) = re.findall(r"rayvitals_\w+", PANELS[NEEDS_GROWTH]["targets"][0]["expr"])
    assert metric in prometheus.api("metadata")


@needs_prometheus
def test_the_variables_offer_the_ray_cluster_and_not_the_operator_s_namespace(ray, prometheus):
    offered = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        offered[variable["name"]] = prometheus.api(f"label/{label}/values", **{"match[]": filled_in(series)})
    assert NAMESPACE in offered["namespace"]
    assert "rayvitals" not in offered["namespace"]
    assert offered["ray_io_cluster"] == [ray.name]


@needs_prometheus
def test_the_panels_tell_what_is_so(ray, prometheus):
    ((_, overall),), each = results(prometheus, "Conditions")
    states = {labels["condition"]: value for labels, value in each} | {"Healthy": overall}
    failing = dict.fromkeys(("Healthy", "ScratchAvailable"), health.FAILING)
    assert states == dict.fromkeys(CHECKED, health.PASSING) | failing | {"SpecValid": health.WARNING}

    own = {"namespace": NAMESPACE, "ray_io_cluster": ray.name}
    row = [value for column in results(prometheus, "Ray clusters") for labels, value in column if labels == own]
    assert row[:5] == [health.FAILING, 1, 1, 2, 1]  # errors, warnings, pods and coverage
    (findings,) = results(prometheus, "Current findings")
    assert {labels["remedy"] for labels, _ in findings} == {"ScratchBelowMinimum", "MisplacedAnnotation"}
    (pods,) = results(prometheus, "Pods with the slowest peers")
    assert {labels["pod"] for labels, _ in pods} == {member.name for member in ray.members}


@needs_prometheus
def test_grafana_s_alerts_see_the_real_series(ray, prometheus):
    def true_in(minutes, monitoring):
        """Prometheus carries its last samples 5 minutes forward, so the controller can be given time to settle."""
        at, rules = time.time() + minutes * 60, monitoring.grafana_rules
        found = {
            name.removeprefix("RayVitals"): prometheus.query(rule["expr"], time=at) for name, rule in rules.items()
        }
        ours = ("rayvitals", NAMESPACE)  # earlier tests may have left clusters
        return {
            name
            for name, each in found.items()
            if any(labels.get("namespace", NAMESPACE) in ours for labels, _ in each)
        }

    defaults = Monitoring()
    assert true_in(2.1, defaults) == {"ScratchUnavailable"}
    assert true_in(6, defaults) == {"ControllerDown"}

    # The first two then have the value 0.
    thresholds = dict.fromkeys(("ProbesSilent", "ProbesMissing", "ControllerStale", "ClusterNotJudged"), -5)
    thresholds["CertificateExpiring"] = 100
    tuning = {f"RayVitals{name}": {"threshold": value} for name, value in thresholds.items()}
    assert true_in(2.1, Monitoring({"alerts": {"rules": tuning}})) == {"ScratchUnavailable", *thresholds}
