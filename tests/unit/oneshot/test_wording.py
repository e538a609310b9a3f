import dataclasses
import re

import pytest

from harness.builders import LIMITS, NOW, disk
from rayvitals.checks.data import outcomes
from rayvitals.checks.data.sections import Data, Result
from rayvitals.checks.network.sections import Hostname, NetworkSetup
from rayvitals.checks.registry import CHECKS
from rayvitals.checks.scratch.sections import Scratch, Usage
from rayvitals.model import locations, reasons
from rayvitals.model.conditions import STANDALONE
from rayvitals.objects.storage import LAYER

KUBERNETES = re.compile(
    r"(?i:pod|image|annotation|kube|container|volume|layer|rayvitals\.io)|Service|NetworkPolic|sizeLimit|emptyDir"
)
# Each needs a Service, a sidecar, a pod's status or a second image. A new reason is tested unless it is put here.
IMPOSSIBLE = {
    *("Suspended", "NoHead", "ProbesPaused", "NoSidecar", "InjectionSkipped", "CAReplaced", "VolumeNotVisible"),
    *("ProbeTooOld", "NotVisible", "NoCluster", "PythonTooOld"),
    *("Attaching", "AttachFailed", "ProbeStarved", "WillHaveNoProbe", "WillSeeOnlyImage"),
    *("NameNotFound", "ResolverUnreachable", "WrongAddress", "SlowDNS", "IntermittentDNS", "ServiceHasNoEndpoints"),
    *("PodUnreachable", "ServiceUnreachable", "ServiceLacksGCSPort", "HeadCannotReachItsService"),
    *("RequirementNotInImage", "ViewsDiffer", "CodeDiffersAcrossImages", "UriDeclaredAfterPod"),
    *("StorageLimitReached", "StorageLimitNear", "EvictedForStorage"),
    *("RayCrashLooping", "OutOfMemory", "RestartedAfterOOMKill", "InitContainerFailing", "PodRejected"),
    *("Unschedulable", "ImagePullFailed", "ContainerNotCreated", "RayNotStarted", "RayletGone", "GPUNotVisible"),
    *("QuotaExceeded", "PodNotCreated", "KilledForFailedProbe", "RestartedAfterFailedProbe", "CPUStarved"),
    *("RayNotReady", "SidecarFailing", "SidecarNotReady", "ReadinessGateNotMet"),
}
CATALOGUES = (reasons.GENERAL, reasons.HEALTHY, *(check.condition for check in CHECKS if check.needs == "probes"))
POSSIBLE = [reason for catalogue in CATALOGUES for reason in catalogue.reasons if reason.name not in IMPOSSIBLE]


def message(reason, detail=""):
    return f"{detail or reason.meaning}. {reason.standalone_remedy}"


def test_no_reason_that_can_occur_speaks_of_kubernetes():
    """A fault always has a detail of its own, and the others may have none. The healthy ones are tested below."""
    said = [
        f"{each.name}: {message(each, 'It is so' * each.severity.is_fault)}"
        for each in POSSIBLE
        if each.severity != "ok"
    ]
    assert list(filter(KUBERNETES.search, said)) == []


def test_no_outcome_of_a_data_check_does():
    (location,) = locations.declared(("s3://bucket/key",), ())
    results = [Result(id=location.id, outcome=outcome) for outcome in outcomes._MEANINGS]
    faults = [outcomes.meaning(location, result, None, STANDALONE) for result in results]
    assert list(filter(KUBERNETES.search, (message(*fault) for fault in faults if fault[0] in POSSIBLE))) == []


ROOT_FULL = Scratch(
    view="live",
    disks=(disk("layer", LAYER, used=100, filesystem="root"),),
    usages=(
        Usage(
            path=LAYER,
            size=99 * 2**30,
            files=9,
            largest="/home/ray/.cache",
            largest_size=2**36,
            filesystem="root",
            most_files="/home",
        ),
    ),
)


@pytest.mark.parametrize(
    ("sections", "reason"),
    [
        ({"hostname": Hostname(outcome="no-such-name")}, "HostnameMisresolved"),
        ({"hostname": None}, "NotObserved"),
        ({"wiring": NetworkSetup(proxies=("http_proxy",))}, "ClusterTrafficProxied"),
        ({"wiring": NetworkSetup(advertised="192.0.2.9", advertised_is_local=False)}, "WrongAdvertisedAddress"),
        ({"limits": dataclasses.replace(LIMITS, fork_refused_ago=1)}, "PidsExhausted"),
        ({"scratch": ROOT_FULL}, "ScratchFull"),
    ],
)
def test_nor_do_the_details_that_judges_write_about_pods(simulated, sections, reason):
    (finding,) = simulated().answer().dial().answer("2", **sections).findings()
    assert finding.reason.name == reason
    assert not KUBERNETES.search(finding.message), finding.message


def test_what_is_said_of_healthy_nodes_speaks_of_nodes(simulated):
    verdicts = simulated().answer().dial().evaluator.verdicts(NOW)
    assert list(filter(KUBERNETES.search, (verdict.message for verdict in verdicts))) == []


def test_a_path_keeps_its_name(simulated):
    (location,) = locations.declared(("/mnt/pods/pod",), ())
    missing = Data(view="live", results=[Result(id=location.id, outcome="missing")])
    (finding,) = simulated(1, data_paths=("/mnt/pods/pod",)).answer(data=missing).dial().findings()
    assert "/mnt/pods/pod does not exist" in finding.message
