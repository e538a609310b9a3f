import pytest

from rayvitals.rules import changes, review
from rayvitals.rules.subject import Namespace, Subject
from support.manifests_to_lint import GONE, annotated, changed, env, manifest

BROKEN = {"worker.params.num-cpu": "1", "worker.ray.env": env(RAY_AUTH_MODE="token")}
GROUP = manifest()["spec"]["workerGroupSpecs"][0]


def denied(before, edit, kind="RayCluster"):
    old = manifest(before, kind)
    new = changed(old, edit)
    if changes.is_exempt(new, old):
        return []
    subject = Subject(new, Namespace(claims={"data": ("ReadWriteOncePod",)}))
    return [finding.reason.name for finding in changes.introduced(subject, review.not_ignored(subject), old)]


@pytest.mark.parametrize("kind", ["RayCluster", "RayJob", "RayService"])
@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"worker.ray.resources.limits.cpu": "4"}, []),
        ({"worker.ray.env": env(FIRST="1", RAY_AUTH_MODE="token")}, []),
        ({"worker.params.num-cpu": GONE}, []),
        ({"worker.params.num-gpu": "1"}, ["UnknownStartParam"]),
        ({"worker.minReplicas": 9}, ["ReplicasOutOfBounds"]),
        ({"worker.params.num-gpu": "1"} | annotated({"ignore": "UnknownStartParam"}), []),
    ],
)
def test_only_a_new_error_is_denied(kind, edit, expected):
    assert denied(BROKEN, edit, kind) == expected


def test_an_old_error_may_move_down_the_list_but_not_be_copied():
    broken = manifest(BROKEN)["spec"]["workerGroupSpecs"][0]
    assert denied(BROKEN, {"workerGroupSpecs": [GROUP | {"groupName": "new"}, broken]}) == []
    assert "UnknownStartParam" in denied(BROKEN, {"workerGroupSpecs.1": broken | {"groupName": "new"}})


def test_an_old_error_is_known_again_in_another_spelling_and_after_a_partial_mend():
    assert denied({"worker.ray.resources.requests.cpu": "4000m"}, {"worker.ray.resources.requests.cpu": "4"}) == []
    assert denied(BROKEN, {"worker.ray.name": "renamed"}) == []
    assert denied(BROKEN | {"head.ray.env": env(RAY_AUTH_MODE="token")}, {"head.ray.env": []}) == []


def test_scaling_is_not_denied_even_if_the_new_size_cannot_work():
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
    alone = {"worker.pod.volumes": volumes, "worker.replicas": 1, "worker.maxReplicas": 1}
    assert denied(alone, {"worker.replicas": 3, "worker.maxReplicas": 3}) == []
    assert denied({}, {"worker.pod.volumes": volumes}) == ["ClaimNotShareable"]


@pytest.mark.parametrize(
    "edit",
    [
        {"suspend": True},
        {"/metadata.deletionTimestamp": "2026-01-01T00:00:00Z"},
        {"/metadata.ownerReferences": [{"apiVersion": "ray.io/v1", "kind": "RayService", "controller": True}]},
    ],
)
def test_what_is_exempt_passes_whatever_comes_with_it(edit):
    assert denied({}, BROKEN)
    assert denied({}, BROKEN | edit) == []
