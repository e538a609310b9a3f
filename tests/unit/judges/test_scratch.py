import pytest

from builders import Cluster, disk
from rayvitals.model.sections.scratch import Disk
from rayvitals.model.state import Sidecar

SCRATCH = "ScratchAvailable"
ENOUGH = ("True", "EnoughHeadroom")


@pytest.mark.parametrize(
    ("measured", "minimum", "expected"),
    [
        (disk(used=89), None, ENOUGH),
        (disk(used=90), None, ("True", "ScratchLow", "w1")),
        (disk(used=95), None, ("False", "ScratchFull", "w1")),
        (disk(used=81), "20Gi", ("False", "ScratchBelowMinimum", "w1")),
        (disk(used=86), "15%", ("False", "ScratchBelowMinimum", "w1")),
        (disk(used=92), "5Gi", ENOUGH),
        (disk(used=96), "1Gi", ("False", "ScratchFull", "w1")),
        (disk("shm", "/dev/shm", used=95), "20Gi", ENOUGH),
        (disk("shm", "/dev/shm", used=98), None, ("False", "SharedMemoryFull", "w1")),
        (Disk(role="temp", path="/tmp/ray", error="Permission denied"), None, ("Unknown", "NotObserved", "w1")),
    ],
)
def test_thresholds(measured, minimum, expected):
    cluster = Cluster().disks("w1", measured).annotated({"scratch-min-free": minimum} if minimum else {})
    assert cluster.outcome(SCRATCH) == expected


def test_the_message_holds_still_while_the_disk_fills():
    assert len({Cluster().disks("w1", disk(used=used)).message(SCRATCH) for used in (95, 97, 100)}) == 1


def test_a_declared_path_counts_from_when_it_is_measured_until_it_is_undeclared():
    cluster = Cluster(0).annotated({"scratch-paths": "/cache/"})
    assert cluster.outcome(SCRATCH) == ("Unknown", "NotObserved", "head")
    assert cluster.disks("head", disk("declared", "/cache", used=99)).outcome(SCRATCH)[0] == "False"
    assert cluster.annotated({}).outcome(SCRATCH) == ENOUGH


def test_the_sidecar_s_own_disk_is_not_passed_off_as_a_volume_that_it_lacks():
    cluster = Cluster().pod("w1", sidecar=Sidecar(ca="ca", live=False, hidden_mounts=("/tmp",)))
    assert cluster.outcome(SCRATCH) == ENOUGH
    assert cluster.disks("w1", disk(), view="image").outcome(SCRATCH) == ("Unknown", "VolumeNotVisible", "w1")


def test_a_full_disk_outlives_its_evicted_pod_as_a_warning():
    assert Cluster().disks("w1", disk(used=99)).died("w1").outcome(SCRATCH) == ("True", "ScratchFull", "w1")


def test_a_disk_that_hovers_at_a_threshold_does_not_flap():
    cluster = Cluster().set(standing=frozenset({("ScratchFull", "w1")}))
    assert cluster.disks("w1", disk(used=94)).outcome(SCRATCH) == ("False", "ScratchFull", "w1")
    assert cluster.disks("w1", disk(used=92)).outcome(SCRATCH) == ("True", "ScratchLow", "w1")
