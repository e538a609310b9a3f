import dataclasses
import json

import pytest

from harness.builders import NOW, SECTION, Cluster, as_sent, changed, edge_to
from rayvitals.checks.network.sections import Hostname, NetworkSetup
from rayvitals.model.policy import Policy
from rayvitals.oneshot import nodes
from rayvitals.oneshot.evaluator import Evaluator

HEALTHY = Cluster().reports["head"].report
SCRATCH = dataclasses.replace(HEALTHY[SECTION["scratch"]], usages=())
RAYLET = {"gcs-address": "192.0.2.1:6379", "min_worker_port": "10002", "max_worker_port": "19999"}


class Nodes:
    """An evaluator whose probes are simulated. The nodes' ids are 1, 2 and so on, and 1 is the head."""

    def __init__(self, count=3, own_packages=(), **policy):
        listed = [
            {"NodeID": str(n), "Alive": True, "NodeManagerAddress": f"192.0.2.{n}", "Resources": {}}
            for n in range(1, count + 1)
        ]
        listed[0]["Resources"] = {nodes.HEAD_RESOURCE: 1}
        self.evaluator = Evaluator([*nodes.members(listed), nodes.caller()], Policy(**policy), own_packages)
        self.reports = {}

    def answer(self, *ids, **sections):
        for id_ in ids or list(self.evaluator.members):
            addresses = self.evaluator.members[id_].addresses
            own = {
                "hostname": Hostname(outcome="ok", addresses=addresses),
                "wiring": NetworkSetup(raylet_ports=(6380,)),
            }
            first = changed(HEALTHY, **own, lookups=(), edges=None, scratch=SCRATCH)
            self.reports[id_] = changed(self.reports.get(id_, first), **sections)
            about = {"uses_tls": False, "python_match": None, **RAYLET}
            self.evaluator.receive(id_, json.dumps({"report": as_sent(self.reports[id_]), "node": about}), NOW)
        return self

    def packages(self, id_, **more):
        packages = HEALTHY[SECTION["inventory"]].packages | more
        return self.answer(id_, inventory=HEALTHY[SECTION["inventory"]].model_copy(update={"packages": packages}))

    def dial(self, is_blocked=lambda source, target: False):
        for id_, plan in dict(self.evaluator.plans(NOW)).items():
            outcomes = {to: "timeout" if is_blocked(id_, to) else "ok" for to in plan["targets"]}
            self.answer(id_, edges=tuple(edge_to(to, outcome=how, lasted=60) for to, how in outcomes.items()))
        return self

    def waits(self, after=0):
        self.evaluator.plans(NOW + after)
        return self.evaluator.unsettled(NOW + after)

    def state(self):
        return self.evaluator.state(NOW)

    def findings(self):
        return [each for each in self.evaluator.verdicts(NOW)[0].findings if each.severity != "ok"]

    def found(self):
        return {(each.reason.name, *each.culprits) for each in self.findings()}


@pytest.fixture
def simulated():
    return Nodes
