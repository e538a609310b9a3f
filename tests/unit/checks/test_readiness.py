import pytest

from harness.builders import LIMITS
from rayvitals.model.conditions import Status
from support import specs
from support.pod_histories import (
    PROCESSES,
    WELL,
    ago,
    cluster_with,
    container,
    ended,
    oom_killed,
    pod,
    running,
    waiting,
)

FAILING = ("False", "SidecarFailing", "head")
NOT_READY = ("False", "SidecarNotReady", "head")
either_kind = pytest.mark.parametrize("native", [False, True], ids=["ordinary", "native"])


def judged(resource, name="head", view="live", **limits):
    limits = {"gauges": LIMITS.gauges, "devices": LIMITS.devices} | {"raylet_seen_for": 3000} | limits
    return cluster_with(resource, name, view=view, **limits).was(Status.TRUE)


def beside_ray(status, *, native=False, name="logs", policy="Always", spec=None, ray=None, age=3600, unready=None):
    resource = pod(ray or container(running(age), ready=True), head=True, age=age, ready_since=unready)
    spec = {"name": name, "image": "fluent-bit:3", **(spec or {})} | ({"restartPolicy": "Always"} if native else {})
    resource["spec"]["restartPolicy"] = policy
    resource["spec"]["initContainers" if native else "containers"].append(spec)
    resource["status"]["initContainerStatuses" if native else "containerStatuses"].append({"name": name, **status})
    return resource


def outcome(*args, **fields):
    return judged(beside_ray(*args, **fields)).outcome(PROCESSES)


@either_kind
@pytest.mark.parametrize(
    ("status", "words"),
    [
        (container(waiting(), ended(3, "hunter2"), 2), "the container logs fails: it exits with code 3"),
        (container(waiting(), ended(0), 2), "the container logs fails: it exits with code 0"),
        (container(waiting(), oom_killed(), 2), "the container logs fails: the kernel kills it for lack of memory"),
        (container(waiting("ErrImagePull")), "the image of the container logs cannot be pulled: fluent-bit:3"),
        (
            container(waiting("CreateContainerConfigError", 'secret "keys" not found')),
            "the container logs cannot be created: the Secret keys does not exist",
        ),
    ],
)
def test_a_sidecar_that_fails_is_named(native, status, words):
    cluster = judged(beside_ray(status, native=native))
    assert cluster.outcome("Healthy") == FAILING
    assert cluster.verdicts()["Healthy"].worst.detail == f"On head: {words}"


@either_kind
def test_a_sidecar_that_runs_or_has_seldom_ended_raises_nothing(native):
    assert outcome(container(running(3600), ready=True), native=native) == WELL
    assert outcome(container(waiting(), ended(), 1), native=native) == WELL
    assert outcome(container(waiting(), ended(lasted=3000), 9), native=native) == WELL


def test_the_head_s_sidecar_is_named_before_a_worker_s_fault():
    cluster = judged(beside_ray(container(waiting(), ended(), 2)))
    cluster.add("a-worker", health=judged(beside_ray(container(waiting("ErrImagePull")))).pods["head"].health)
    assert cluster.outcome(PROCESSES) == FAILING


def test_a_loop_holds_while_the_sidecar_is_briefly_ready():
    def rerun(seconds):
        return outcome(container(running(seconds), ended(at=seconds + 10), 5, ready=True))

    assert (rerun(119), rerun(120)) == (FAILING, WELL)


def test_a_sidecar_that_its_liveness_probe_kills():
    resource = beside_ray(container(waiting(), ended(143, lasted=30), 2), spec={"livenessProbe": {"periodSeconds": 10}})
    assert "logs fails: it is killed by a signal, most likely the kubelet's" in judged(resource).message(PROCESSES)


@pytest.mark.parametrize(("policy", "code"), [("Never", 1), ("Never", 0), ("OnFailure", 0)])
def test_one_exit_is_enough_where_nothing_restarts_it(policy, code):
    assert outcome(container(ended(code, at=14)), name="autoscaler", policy=policy) == WELL
    assert outcome(container(ended(code, at=15)), name="autoscaler", policy=policy) == FAILING
    assert outcome(container(ended(code, at=15)), native=True, policy=policy) == WELL


@pytest.mark.parametrize("code", [0, 1, 137])
def test_a_job_s_submitter_may_end_but_must_start(code):
    submitter = {"name": "ray-job-submitter", "policy": "Never"}
    cluster = judged(beside_ray(container(ended(code, at=900)), **submitter)).was(Status.UNKNOWN)
    assert cluster.outcome(PROCESSES) == WELL
    assert outcome(container(waiting("ErrImagePull")), **submitter) == FAILING


@either_kind
def test_a_sidecar_has_five_minutes_to_become_ready_and_one_to_recover(native):
    def unready(age, **fields):
        return outcome(container(running(age)), native=native, age=age, **fields)

    assert (unready(299), unready(300)) == (("Unknown", "HeadStarting"), NOT_READY)
    assert unready(900, spec={"startupProbe": {"failureThreshold": 60}}) == ("Unknown", "HeadStarting")
    assert (unready(3600, unready=59), unready(3600, unready=60)) == (WELL, NOT_READY)


def test_a_sidecar_that_may_be_waiting_for_ray_is_not_blamed():
    installing = beside_ray(container(running(900)), ray=container(running(900)), age=900)
    assert judged(installing, view="starting").outcome(PROCESSES)[1] == "RayNotStarted"
    assert judged(beside_ray(container(running(900)), age=900), raylet_seen_for=10).outcome(PROCESSES) == WELL


def test_a_native_sidecar_that_ray_waits_for():
    def before_ray(status):
        return judged(beside_ray(status, native=True, ray=container(waiting("PodInitializing"))), view="image")

    starting = container(running(900)) | {"started": False}
    assert "Ray waits for the container logs to pass its startup probe" in before_ray(starting).message(PROCESSES)
    unpulled = before_ray(container(waiting("ErrImagePull"))).verdicts()[PROCESSES].faults
    assert [(each.reason.name, "container logs" in each.detail) for each in unpulled] == [("ImagePullFailed", True)]


def test_a_pod_that_is_being_evicted_is_not_blamed_for_its_sidecars():
    resource = beside_ray(container(ended(at=20)), policy="Never")
    resource["status"]["conditions"].append({"type": "DisruptionTarget", "status": "True"})
    assert judged(resource).outcome(PROCESSES) == WELL


@pytest.mark.parametrize(
    ("gate", "age", "expected"),
    [("True", 300, WELL), ("False", 299, WELL), *((each, 300, "ReadinessGateNotMet") for each in ("False", None))],
)
def test_a_readiness_gate(gate, age, expected):
    resource = pod(container(running(3600), ready=True))
    resource["spec"]["readinessGates"] = [{"conditionType": "lb.example/in"}]
    conditions = resource["status"]["conditions"]
    conditions.append({"type": "ContainersReady", "status": "True", "lastTransitionTime": ago(age)})
    conditions += [{"type": "lb.example/in", "status": gate}] if gate else []
    cluster = judged(resource, "w1")
    assert cluster.outcome(PROCESSES) == (WELL if expected == WELL else ("False", expected, "w1"))
    assert ("lb.example/in" in cluster.message(PROCESSES)) == (expected != WELL)


def unready_ray(age=3600, **fields):
    return pod(container(running(age)), age=age, **fields)


def test_a_raylet_in_a_container_that_stays_unready():
    def reason(resource, **limits):
        return judged(resource, "w1", **limits).outcome(PROCESSES)[1]

    assert [reason(unready_ray(age)) for age in (299, 300)] == ["Running", "RayNotReady"]
    assert [reason(unready_ray(ready_since=since)) for since in (59, 60)] == ["Running", "RayNotReady"]
    assert reason(unready_ray(), raylet_seen_for=59) == "Running"
    assert [reason(unready_ray(age), raylet_seen_for=None) for age in (899, 900)] == ["Running", "RayNotReady"]
    assert [reason(unready_ray(), throttled_percent=each) for each in (49, 50)] == ["RayNotReady", "CPUStarved"]


def test_workers_are_not_blamed_for_an_unready_head():
    cluster = cluster_with(
        unready_ray(head=True), "head", judged(unready_ray(), "w1"), view="live", gauges=LIMITS.gauges
    )
    assert cluster.outcome(PROCESSES) == ("False", "RayNotReady", "head")


def test_a_worker_with_no_serve_replica_is_unready_by_design():
    of_service, by_hand, head = unready_ray(), unready_ray(), unready_ray(head=True)
    for each in (of_service, head):
        each["metadata"]["labels"]["ray.io/serve"] = "true"
    specs.ray(by_hand)["readinessProbe"] = {"httpGet": {"path": "/-/healthz", "port": 8000}}
    for worker in (of_service, by_hand):
        assert judged(worker, "w1").was(Status.UNKNOWN).outcome(PROCESSES) == WELL
    assert judged(head).outcome(PROCESSES) == ("False", "RayNotReady", "head")
