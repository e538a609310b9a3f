"""Ray code can send any report that parses. None may stop the judging, or break a message or the metrics."""

import json
import random
import re

import pydantic
import pydantic_core
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from harness.builders import HEAD_NAME, NOW, Cluster, as_sent, disk
from rayvitals.checks.common.state import Received
from rayvitals.checks.planner import Planner
from rayvitals.checks.registry import SECTIONS
from rayvitals.checks.scratch.sections import Trend, Usage
from rayvitals.checks.verdicts import judge_cluster
from rayvitals.controller.evaluator import Evaluation
from rayvitals.controller.metrics import ClusterMetrics
from rayvitals.objects import clusters
from rayvitals.objects.storage import Limit
from rayvitals.protocol.report import EMPTY_PLAN, Report
from support import resources, specs

SEEDS, CLUSTERS_PER_SEED = 2, 150
SCHEMA = pydantic.create_model(
    "Sent",
    **{
        name: (field.annotation, field)
        for name, field in Report.model_fields.items()
        if name not in ("sections", "malformed")
    },
    **{section.key: (section.adapter._type | None, None) for section in SECTIONS},
).model_json_schema()
# Words that the judges look for, so that a case gets past their first question, and then those that break things.
WORDS = (
    *("head", "w1", "w2", "10.0.0.1", "10.0.0.2", "127.0.0.1", "::1", HEAD_NAME, "redis.infra", "ray", "numpy"),
    *("ok", "missing", "denied", "timeout", "refused", "/", "/dev/shm", "/home/ray/app", "0:1", "2.61.0", "3.9"),
    *("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "https_proxy", "grpc_proxy", "eth0", "^eth", "=", "xxsxxsxxsxx."),
    *("", " ", ".", "*", "[", "(", "../..", "10.0.0.0/99", "{0}{x}", "%s", "²", "9" * 100, "é" * 100, "x" * 1024),
    *('a"b\\', "a\nb", "\r\x1b[2J", "\0", "\x85\u2028\u202e"),
)
PATTERNED = (*WORDS, *(".rayvitals-marker-" + pair * 16 for pair in ("ab", "cd")), "unread")
PATTERNED += ("kill", "store-full", "spilling", "autoscaler", "read-only", "unreachable", "failed")
PATTERNED += ("CPU", "memory", "?", "accelerator_type:A100", "pack", "strict_pack", "strict_spread")
PATTERNED += ("agent-unbound", "raylet-exit", "worker-unregistered", "node-dead", "crashed", "preempted")
PATTERNED += ("raylet", "dashboard_agent", "runtime_env_agent", "hanging", "health-checks")
INTEGERS = (0, 1, 2, 49, 60, 600, 6379, 10002, 65535, 2**30, 2**63, 2**80 - 1, -1, -(10**18), 10**400)
NUMBERS = (0.0, 5e-324, 0.5, 1.0, 999_999.0, 1.7e308, -1.7e308)


def _fitting(values, schema):
    low = schema.get("minimum", -float("inf"))
    high = min(schema.get("maximum", float("inf")), schema.get("exclusiveMaximum", float("inf")))
    return [value for value in values if low <= value <= high and value != schema.get("exclusiveMinimum")]


class Mutator:
    """It follows the model's schema, so a new field is covered from the day that it is added."""

    def __init__(self, chance, rate):
        self._chance, self._rate = chance, rate

    def vary(self, schema, value=None):
        """With no value, it makes one up."""
        chance, is_new = self._chance, value is None or self._chance.random() < self._rate
        if "$ref" in schema:
            schema = SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]]
        if "anyOf" in schema:
            if is_new and chance.random() < 0.5 and {"type": "null"} in schema["anyOf"]:
                return None
            if is_new and chance.random() < 0.1 and schema["anyOf"][1].get("const") == "other":
                return "from-a-newer-probe"
            return self.vary(schema["anyOf"][0], value)
        if "properties" in schema:
            is_kept = value is not None and not is_new
            fields = schema["properties"].items()
            wanted = [(name, each) for name, each in fields if not is_kept or name in value or self._is_time()]
            return {name: self.vary(each, (value or {}).get(name)) for name, each in wanted}
        if schema["type"] == "array":
            items = [*(value or ()), *[None] * chance.randrange(3)] if is_new else value
            items = chance.sample(items, chance.randint(0, len(items))) if is_new else items
            return [self.vary(schema["items"], item) for item in items[: schema.get("maxItems")]]
        if schema["type"] == "object":
            for pattern, values in schema.get("patternProperties", {}).items():
                schema = {"propertyNames": {"pattern": pattern}, "additionalProperties": values}
            keys = [*(value or ()), *([self._key(schema)] if is_new else ())]
            return {key: self.vary(schema["additionalProperties"], (value or {}).get(key)) for key in keys}
        return self._scalar(schema) if is_new else value

    def _is_time(self):
        return self._chance.random() < self._rate

    def _key(self, schema):
        names = schema.get("propertyNames")
        return self._scalar({"type": "string", **names}) if names else str(self._chance.choice(INTEGERS))

    def _scalar(self, schema):
        if "const" in schema or "enum" in schema:
            return self._chance.choice(schema.get("enum") or [schema["const"]])
        if "pattern" in schema:
            return self._chance.choice([word for word in PATTERNED if re.search(schema["pattern"], word)])
        if schema["type"] == "string":
            return self._chance.choice(WORDS)[: schema.get("maxLength")]
        values = {"integer": INTEGERS, "number": NUMBERS, "boolean": (True, False)}[schema["type"]]
        return self._chance.choice(_fitting(values, schema))


def some_cluster(chance, recorded, declared):
    cluster = Cluster(workers=3, nodes=chance.choice((1, 2, 4))).annotated(declared)
    for name, (healthy, _) in list(cluster.reports.items()):
        own = {key: facts for key, facts in as_sent(healthy).items() if key in ("edges", "wiring", "hostname")}
        sent = Mutator(chance, chance.choice((0, 0.03, 0.1, 0.4))).vary(SCHEMA, recorded | own)
        try:
            cluster.reports[name] = Received(Report.parse(json.dumps(sent), SECTIONS).completed_from(healthy), NOW)
        except pydantic.ValidationError:
            continue
        cluster.pod(name, storage_limits=(Limit(name="the emptyDir shm", size=2**30, mounts=("/dev/shm",)),))
    chance.choice(
        (
            lambda: None,
            lambda: cluster.died("w3"),
            lambda: cluster.silent("w3"),
            lambda: cluster.pod("w1", group="other"),
            lambda: cluster.pod("w1", ready=False),
            lambda: cluster.age("w2", 50),
        )
    )()
    return cluster.set(**chance.choice(({}, resources.spec(), resources.spec(True, maxReplicas=0)))).state()


def scrape(verdicts, state):
    registry = CollectorRegistry()
    evaluation = Evaluation(clusters.ray_cluster(specs.ray_cluster()), verdicts, state)
    registry.register(ClusterMetrics({"uid": evaluation}, per_pod=True))
    return generate_latest(registry).decode()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_whatever_parses_is_planned_for_judged_and_exported(recordings, declared, seed):
    chance, recorded = random.Random(seed), json.loads((recordings / "report-1.json").read_text())
    reasons = set()
    for _ in range(CLUSTERS_PER_SEED):
        state = some_cluster(chance, recorded, declared)
        planner = Planner(state)
        for member, report in state.reporting:
            assert json.loads(pydantic_core.to_json(planner.plan(member, report, NOW))).keys() >= EMPTY_PLAN.keys()

        verdicts = judge_cluster(state)
        findings = [finding for verdict in verdicts for finding in verdict.findings]
        assert [each.message for each in findings if not each.message.isprintable() or len(each.message) > 1024] == []
        reasons |= {finding.reason.name for finding in findings}

        exposition = scrape(verdicts, state)
        assert exposition.replace("\n", "").isprintable()
        samples = [sample for family in text_string_to_metric_families(exposition) for sample in family.samples]
        assert len({(sample.name, *sample.labels.values()) for sample in samples}) == len(samples)
    assert len(reasons) >= 40, "the reports no longer reach far into the judges"


def test_growth_may_add_up_to_more_than_a_report_can_say():
    growth = [Trend(span=40, earlier=2**80 - 1, later=2**80 - 1)] * 2
    usage = Usage(path="/a", filesystem="", size=1, files=1, largest="", largest_size=1, most_files="", trends=growth)
    limit = Limit(name="the emptyDir a", size=2**30, mounts=("/a",))
    state = Cluster().pod("w1", storage_limits=(limit,)).disks("w1", disk(), usages=(usage,)).state()
    assert "rayvitals_scratch_time_to_full_seconds{" in scrape(judge_cluster(state), state)
