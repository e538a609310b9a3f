import re

import pytest

from harness.builders import LIMITS, disk
from rayvitals.checks.data import outcomes
from rayvitals.model import locations, reasons
from rayvitals.model.conditions import Condition
from rayvitals.model.finding import Finding, Verdict
from rayvitals.oneshot import phrasing
from rayvitals.oneshot.evaluator import CONDITIONS
from rayvitals.protocol.sections.network import Hostname, NetworkSetup
from rayvitals.protocol.sections.scratch import LAYER, Scratch, Usage

KUBERNETES = re.compile(r"(?i:pod|image|annotation|kube|container|volume|layer|rayvitals\.io)|Service|NetworkPolic")
# Each needs a Service, a sidecar, a pod's status or a second image. A new reason is tested unless it is put here.
IMPOSSIBLE = {
    *("Suspended", "NoHead", "ProbesPaused", "NoSidecar", "InjectionSkipped", "CAReplaced", "VolumeNotVisible"),
    *("NameNotFound", "ResolverUnreachable", "WrongAddress", "SlowDNS", "IntermittentDNS", "ServiceHasNoEndpoints"),
    *("PodUnreachable", "ServiceUnreachable", "ServiceLacksGCSPort", "HeadCannotReachItsService"),
    *("RequirementNotInImage", "ViewsDiffer", "CodeDiffersAcrossImages", "UriDeclaredAfterPod"),
    *("StorageLimitReached", "StorageLimitNear", "EvictedForStorage"),
    *("RayCrashLooping", "OutOfMemory", "RestartedAfterOOMKill", "InitContainerFailing", "PodRejected"),
    *("Unschedulable", "ImagePullFailed", "ContainerNotCreated", "RayNotStarted", "RayletGone", "GPUNotVisible"),
}
POSSIBLE = [
    reason
    for reason in reasons.CATALOGUE
    if reason.condition in (None, Condition.HEALTHY, *CONDITIONS) and reason.name not in IMPOSSIBLE
]


def message(reason, detail=""):
    verdict = Verdict.of(Condition.HEALTHY, [Finding.of(reason, detail, ["192.0.2.2"])])
    return phrasing.for_nodes(verdict, {}).worst.message


def test_no_reason_that_can_occur_speaks_of_kubernetes():
    """A fault always has a detail of its own, and the others may have none."""
    said = [f"{each.name}: {message(each, 'It is so' * each.severity.is_fault)}" for each in POSSIBLE]
    assert list(filter(KUBERNETES.search, said)) == []


def test_no_outcome_of_a_data_check_does():
    (location,) = locations.declared(("s3://bucket/key",), ())
    faults = [outcomes.meaning(location, outcome, None) for outcome in outcomes._MEANINGS]
    assert list(filter(KUBERNETES.search, (message(*fault) for fault in faults if fault[0] in POSSIBLE))) == []


ROOT_FULL = Scratch(
    view="live",
    disks=[disk("layer", LAYER, used=100, filesystem="root")],
    usages=[
        Usage(
            path=LAYER,
            size=99 * 2**30,
            files=9,
            largest="/home/ray/.cache",
            largest_size=2**36,
            filesystem="root",
            most_files="/home",
        )
    ],
)


@pytest.mark.parametrize(
    ("sections", "reason"),
    [
        ({"hostname": Hostname(outcome="no-such-name")}, "HostnameMisresolved"),
        ({"hostname": None}, "NotObserved"),
        ({"wiring": NetworkSetup(proxies=["http_proxy"])}, "ClusterTrafficProxied"),
        ({"wiring": NetworkSetup(advertised="192.0.2.9", advertised_is_local=False)}, "WrongAdvertisedAddress"),
        ({"limits": LIMITS.model_copy(update={"fork_refused_ago": 1})}, "PidsExhausted"),
        ({"scratch": ROOT_FULL}, "ScratchFull"),
    ],
)
def test_nor_do_the_details_that_judges_write_about_pods(simulated, sections, reason):
    (finding,) = simulated().answer().dial().answer("2", **sections).findings()
    assert finding.reason.name == reason
    assert not KUBERNETES.search(finding.message), finding.message


def test_a_path_or_a_package_keeps_its_name():
    assert message(reasons.DATA_MISSING, "/mnt/pods/pod lacks pod-tools").startswith("/mnt/pods/pod lacks pod-tools")
