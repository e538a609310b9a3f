from harness.builders import Cluster
from rayvitals.model.conditions import Status
from support.manifests_to_lint import findings

SPEC = "SpecValid"
NO_TOKEN = {"rayVersion": "2.61.0", "head.ray.image": "corp/app:7", "worker.ray.image": "corp/app:7"}


def with_spec(changes):
    return Cluster().set(spec_findings=tuple(findings(changes)))


def test_a_spec_is_judged_with_no_pod_and_while_suspended_and_can_be_silenced():
    cluster = with_spec({"worker.minReplicas": 9}).set(suspended=True)
    cluster.pods.clear()
    assert cluster.outcome(SPEC) == cluster.outcome("Healthy") == ("False", "ReplicasOutOfBounds")
    assert cluster.annotated({"ignore": "ReplicasOutOfBounds"}).outcome(SPEC) == ("True", "FindingsIgnored")


def test_a_head_that_has_run_disproves_that_it_lacks_a_token_until_its_image_changes():
    cluster = with_spec(NO_TOKEN).pod("head", ready=False)
    assert cluster.outcome(SPEC)[1] == "NoAuthToken"
    assert cluster.pod("head", ready=True).outcome(SPEC)[1] == "Valid"
    assert cluster.pod("head", ready=False).was(Status.TRUE).outcome(SPEC)[1] == "Valid"
    assert cluster.set(template_images={"headgroup": "corp/app:8"}).outcome(SPEC)[1] == "NoAuthToken"
