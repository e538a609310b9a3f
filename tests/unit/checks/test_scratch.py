import pytest

from harness.builders import GIB, Cluster, disk
from rayvitals.checks.scratch.sections import Disk, Trend, Usage
from rayvitals.objects.pods import Sidecar
from rayvitals.objects.raypod import RaySettings
from rayvitals.objects.storage import Limit

SCRATCH = "ScratchAvailable"
ENOUGH = ("True", "EnoughHeadroom")


@pytest.mark.parametrize(
    ("measured", "minimum", "expected"),
    [
        (disk(used=89), None, ENOUGH),
        (disk(used=90), None, ("True", "ScratchLow", "w1")),
        (disk(used=95), None, ("False", "ScratchFull", "w1")),
        (disk(used=74), "20Gi", ENOUGH),
        (disk(used=76), "20Gi", ("False", "ScratchBelowMinimum", "w1")),
        (disk(used=86), "15%", ("False", "ScratchBelowMinimum", "w1")),
        (disk(used=92), "2Gi", ENOUGH),
        (disk("spill", "/spill", used=95), None, ("False", "ScratchFull", "w1")),
        (disk("layer", "/", used=93), "20Gi", ENOUGH),
        (disk("layer", "/", used=96), None, ("True", "ScratchLow", "w1")),
        (disk("layer", "/", used=99), None, ("False", "ScratchFull", "w1")),
        (disk("layer", "/", used=100, access="read-only"), None, ENOUGH),
        (disk(access="read-only"), None, ("False", "ScratchNotWritable", "w1")),
        (disk(access="denied"), None, ("False", "ScratchNotWritable", "w1")),
        (disk(inodes=1000, inodes_available=101), None, ENOUGH),
        (disk(inodes=1000, inodes_available=100), None, ("True", "InodesLow", "w1")),
        (disk(inodes=1000, inodes_available=3), None, ("False", "InodesExhausted", "w1")),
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
    cluster = Cluster().set(last_faults=frozenset({("ScratchFull", "w1")}))
    assert cluster.disks("w1", disk(used=94)).outcome(SCRATCH) == ("False", "ScratchFull", "w1")
    assert cluster.disks("w1", disk(used=92)).outcome(SCRATCH) == ("True", "ScratchLow", "w1")


def usage(path, gib, largest, filesystem="node", **fields):
    size = int(gib * GIB)
    fields = {"files": 10, "most_files": largest, "largest_size": size} | fields
    return Usage(path=path, filesystem=filesystem, size=size, largest=largest, **fields)


def growing(gib_a_second, earlier=None, span=40):
    rate = int(gib_a_second * GIB)
    return (Trend(span=span, earlier=rate if earlier is None else earlier, later=rate),)


def limited(*usages, view="live"):
    limits = (
        Limit("the sizeLimit of the volume cache", 10 * GIB, ("/cache",)),
        Limit("the pod's limit", 20 * GIB, ("/", "/cache")),
    )
    return Cluster().pod("w1", storage_limits=limits).disks("w1", disk(mount="/"), usages=usages, view=view)


def test_ray_s_threshold_is_the_one_that_it_was_given():
    cluster = Cluster().disks("w1", disk(used=96), threshold=0.99)
    assert cluster.outcome(SCRATCH) == ("True", "ScratchLow", "w1")
    assert "80% full" in cluster.pod("head", ray=RaySettings(configured_threshold=0.8)).message(SCRATCH)


def test_directories_on_one_filesystem_are_one_finding_that_names_what_fills_it():
    disks = [disk(role, path, used=96, filesystem="node") for role, path in (("temp", "/tmp/ray"), ("layer", "/"))]
    usages = [
        usage("/tmp/ray", 3, "/tmp/ray"),
        usage("/", 90, "/home/ray/.cache"),
        usage("/data", 500, "/data", "other"),
    ]
    cluster = Cluster().disks("w1", *disks, usages=usages)
    (finding,) = cluster.verdicts()[SCRATCH].faults
    assert finding.detail.endswith("95% full on w1. The largest directory in the pod is /home/ray/.cache")


def test_a_pod_is_not_blamed_for_a_disk_that_others_filled():
    cluster = Cluster().disks("w1", disk(used=96, filesystem="node"), usages=[usage("/", 0.1, "/tmp/ray")])
    assert "look on node node2" in cluster.message(SCRATCH)
    assert "largest" not in cluster.message(SCRATCH)


@pytest.mark.parametrize(
    ("layer", "cache", "reason", "words"),
    [
        (7, 7.9, "EnoughHeadroom", ""),
        (
            1,
            8,
            "StorageLimitNear",
            "80% of the sizeLimit of the volume cache on w1. The largest directory in the pod is /c",
        ),
        (12, 7, "StorageLimitReached", "95% of the pod's limit on w1. The largest directory in the pod is /home"),
    ],
)
def test_the_kubelet_s_limits_count_on_a_disk_that_is_nearly_empty(layer, cache, reason, words):
    cluster = limited(usage("/", layer, "/home"), usage("/cache", cache, "/cache/hub"))
    assert cluster.outcome(SCRATCH)[1] == reason
    assert words in cluster.message(SCRATCH)


def test_the_minimum_is_measured_to_the_nearest_limit():
    cluster = limited(usage("/", 6, "/home"), usage("/cache", 1, "/cache")).annotated({"scratch-min-free": "15Gi"})
    assert "Less than 15Gi is left before the pod's limit on w1" in cluster.message(SCRATCH)
    assert len(cluster.verdicts()[SCRATCH].faults) == 1


def test_a_limit_whose_use_is_not_known_is_not_called_safe():
    assert limited(usage("/cache", 1, "/cache", is_complete=False)).outcome(SCRATCH) == ("Unknown", "NotObserved", "w1")
    assert limited().disks("w1", disk(), usages=None).outcome(SCRATCH) == ("Unknown", "NotObserved", "w1")
    assert limited(usage("/", 1, "/home")).outcome(SCRATCH) == ("Unknown", "NotObserved", "w1")
    assert "the writable layer is not seen" in limited(usage("/cache", 1, "/cache"), view="image").message(SCRATCH)


@pytest.mark.parametrize(
    ("measured", "horizon"),
    [
        (disk(used=70, trends=growing(0.1)), "5 minutes"),
        (disk(used=70, trends=growing(0.01) + growing(0.01, span=600)), "an hour"),
        (disk(used=70, trends=growing(0.01)), None),
        (disk(used=70, trends=growing(1, earlier=0)), None),
        (disk(used=40, trends=growing(1)), None),
        (disk("shm", "/dev/shm", used=70, trends=growing(1)), None),
    ],
)
def test_steady_growth_is_forecast(measured, horizon):
    cluster = Cluster().disks("w1", measured)
    assert cluster.outcome(SCRATCH) == (("True", "ScratchFillingUp", "w1") if horizon else ENOUGH)
    assert not horizon or f"reach Ray's threshold for /tmp/ray within about {horizon}" in cluster.message(SCRATCH)


def test_an_eviction_names_the_limit_and_the_directory_last_seen():
    cluster = limited(usage("/", 5, "/home/ray/.cache")).pod("w1", evicted_because="it passed its limit").died("w1")
    assert cluster.outcome(SCRATCH) == ("True", "EvictedForStorage", "w1")
    assert "its limit. The largest directory in the pod was /home/ray/.cache" in cluster.message(SCRATCH)


def test_an_object_store_on_disk_is_a_warning_unless_it_was_put_there():
    cluster = Cluster().disks("w1", disk(), disk("store", "/tmp/ray"))
    assert cluster.outcome(SCRATCH) == ("True", "ObjectStoreOnDisk", "w1")
    assert cluster.pod("w1", ray=RaySettings(store_dir="/tmp/ray")).outcome(SCRATCH) == ENOUGH


def test_an_init_container_may_yet_change_an_owner_but_not_a_read_only_mount():
    cluster = Cluster().age("w1", 20, ready=False)
    assert cluster.disks("w1", disk(access="denied")).outcome(SCRATCH) == ("Unknown", "Starting")
    assert cluster.disks("w1", disk(access="read-only")).outcome(SCRATCH) == ("False", "ScratchNotWritable", "w1")
