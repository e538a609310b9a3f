"""One simulated cluster of 2,000 pods with 300 packages each, judged and planned, here and by the first release."""

import statistics
import subprocess
import time

from benchmarks.measuring import say
from harness import releases
from harness.builders import PACKAGES, Cluster
from rayvitals.checks.planner import Planner
from rayvitals.checks.verdicts import judge_cluster

PODS = 2000
RUNS = 7


def build():
    cluster = Cluster(workers=PODS - 1, nodes=PODS // 4)
    for name in cluster.pods:  # each its own strings, as after parsing
        cluster.inventory(name, packages=PACKAGES | {f"package-{n}": f"1.{n}" for n in range(300 - len(PACKAGES))})
    return cluster


def timed(cluster):
    def once():
        state, start = cluster.state(), time.perf_counter()
        Planner(state)
        healthy = judge_cluster(state)[0]
        return time.perf_counter() - start, healthy.worst.reason.name

    seconds, reasons = zip(*(once() for _ in range(RUNS)), strict=True)
    return f"{statistics.median(seconds):.3f} s ({reasons[0]})"


def run():
    cluster = build()
    say(f"healthy: {timed(cluster)}")
    cluster.inventory("w7", digest="other", packages=cluster.facts("w7", "inventory").packages | {"numpy": "1.0"})
    say(f"one pod's package differs: {timed(cluster)}")
    say(f"and a node is cut off: {timed(cluster.block(lambda source, peer, _: 'node9' in (source.node, peer.node)))}")
    say(f"and every path is blocked: {timed(cluster.block(lambda *_: True))}")
    with releases.first() as (release, python):
        printed = subprocess.run([*python, "-m", "benchmarks", "judging"], capture_output=True, text=True, check=True)
    for line in printed.stdout.strip().splitlines()[1:]:
        say(f"{release}: {line.strip()}")
