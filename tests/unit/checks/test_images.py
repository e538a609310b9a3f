import pytest

from harness.builders import NOW, Cluster

IMAGES = "ImagesConsistent"
SAME = ("True", "SameImages")
OTHER = "docker.io/ray@sha256:" + "b" * 64


def test_the_odd_one_out_is_named_and_the_head_breaks_a_tie():
    for workers in (2, 5):
        cluster = Cluster(workers).pod("w2", image_id=OTHER)
        assert cluster.outcome(IMAGES) == ("False", "ImageMismatch", "w2")
        assert "sha256:bbbbbbbbbbbb on w2, but sha256:aaaaaaaaaaaa on the rest" in cluster.message(IMAGES)


def test_with_no_way_to_tell_both_sides_are_named():
    cluster = Cluster(2).pod("head", image_id="x@sha256:c").pod("w2", image_id=OTHER)
    assert cluster.outcome(IMAGES) == ("False", "ImageMismatch", "w1", "w2")


def test_groups_may_differ():
    assert Cluster().pod("head", image="ray:cpu", image_id=OTHER).outcome(IMAGES) == SAME


def test_one_digest_through_another_mirror_is_the_same_image():
    assert Cluster().pod("w1", image_id="mirror.test/ray@sha256:" + "a" * 64).outcome(IMAGES) == SAME


def test_preloaded_images_are_compared_within_one_architecture():
    cluster = Cluster(2).pod("w1", image_id="sha256:1").pod("w2", image_id="sha256:2")
    assert cluster.outcome(IMAGES)[0] == "False"
    assert cluster.report("w2", machine="aarch64").outcome(IMAGES) == SAME


def test_pods_left_on_an_old_image_are_a_warning():
    cluster = Cluster().pod("w3", image="ray:new", image_id=OTHER, created_at=NOW - 100)
    assert cluster.outcome(IMAGES) == ("True", "ImageOutdated", "w1", "w2")


@pytest.mark.parametrize(
    ("running", "template", "is_outdated"),
    [
        ("ray:2.61.0", "ray:2.62.0", True),
        ("ray:2.61.0@sha256:a", "ray:2.61.0@sha256:b", True),
        ("ray:2.61.0", "ray-ml:2.61.0", True),
        ("mirror.test:5000/hub/rayproject/ray:2.61.0", "rayproject/ray:2.61.0", False),
        ("mirror.test/rayproject-ray:2.61.0", "rayproject/ray:2.61.0", False),
        ("ray:2.61.0@sha256:a", "ray:2.61.0", False),
        ("ray@sha256:a", "ray:2.61.0", False),
        ("ray:latest", "ray", False),
    ],
)
def test_a_changed_template_shows_before_any_new_pod_but_a_webhook_s_rewrite_does_not(running, template, is_outdated):
    cluster = Cluster(1).pod("w1", image=running).set(template_images={"workers": template})
    assert cluster.outcome(IMAGES) == (("True", "ImageOutdated", "w1") if is_outdated else SAME)


def test_after_a_rollback_it_is_the_newest_pod_that_is_outdated():
    cluster = Cluster().pod("w3", image="ray:new", image_id=OTHER, created_at=NOW - 100)
    assert cluster.set(template_images={"workers": "ray:2.61.0"}).outcome(IMAGES) == ("True", "ImageOutdated", "w3")
