"""Faults of the controller and of the API. Each test states every status that may be written while it runs.

They share one Ray cluster, and each finds it healthy. The last one deletes it.
"""

import json
import os
import re
import signal

import pytest
import yaml

from harness.diagnosis import CHECKED, FROM_LOGS, PREFIX, Diagnosis
from harness.loopback_ray import LoopbackRay
from rayvitals.controller import authentication, sync
from rayvitals.kube import client
from sandbox import manifests, wait_for
from support.flaky_api import FlakyApi

PATIENCE = 90
# A status, as its conditions that are not True.
HEALTHY = dict.fromkeys(FROM_LOGS, ("Unknown", "NotVisible"))
MISMATCH = HEALTHY | dict.fromkeys(("Healthy", "PackagesConsistent"), ("False", "PackageMismatch"))


@pytest.fixture(scope="module")
def api(kube, operator):
    """The controller goes through it, and never lists of its own accord, which would hide a lost event."""
    controller, direct = operator.controller, operator.controller.kubeconfig

    def proxied():
        config = yaml.safe_load(direct().read_text())
        config["clusters"][0]["cluster"]["server"] = proxy.url
        path.write_text(yaml.safe_dump(config))
        return path

    path = kube.workdir / "proxied.kubeconfig"
    try:
        with FlakyApi(kube) as proxy, pytest.MonkeyPatch.context() as patch:
            patch.setattr(controller, "kubeconfig", proxied)
            patch.setattr(controller, "arguments", [*controller.arguments, "--resync-interval=3600"])
            controller.restart()
            yield proxy
            controller.stop()
    finally:
        controller.restart()


@pytest.fixture(scope="module")
def shared_ray(kube, api):
    kube.create_namespace("resilience")
    with LoopbackRay(kube, "resilience", workers=3) as cluster:
        yield cluster.start()


@pytest.fixture
def ray(shared_ray, api):
    shared_ray.wait_until_healthy()
    wait_for("the watches", lambda: api.is_watched("pods") and api.is_watched("rayclusters"), PATIENCE)
    return shared_ray


@pytest.fixture
def history(api, ray):
    return History(api, ray)


class History:
    """The controller's calls from now on."""

    def __init__(self, api, ray):
        self._api, self._ray = api, ray
        self._status = f"/namespaces/{ray.namespace}/rayclusters/{ray.name}/status"
        self._catch_up()
        self._start = len(api.calls)

    def calls(self, path, status):
        return [call for call in self._api.calls[self._start :] if call.path.endswith(path) and call.status == status]

    def wait_for_write(self, status):
        wait_for(f"a write that gets {status}", lambda: self.calls(self._status, status), PATIENCE)

    def statuses(self, uid=None):
        """What each write left in the API. Rewording, as when a second probe chimes in, is no change."""
        self._catch_up()
        written = [json.loads(call.answer) for call in self.calls(self._status, 200)]
        sequence = []
        for cluster in (each for each in written if uid in (None, each["metadata"]["uid"])):
            ours = {each["type"].removeprefix(PREFIX): each for each in cluster["status"]["conditions"]}
            assert set(ours) == CHECKED
            status = {name: (each["status"], each["reason"]) for name, each in ours.items() if each["status"] != "True"}
            if sequence[-1:] != [status]:
                sequence.append(status)
        return sequence

    def _catch_up(self):
        def has_seen_every_write():
            audited = sum(event["responseStatus"]["code"] == 200 for event in self._ray.status_writes())
            return audited == sum(call.path.endswith(self._status) and call.status == 200 for call in self._api.calls)

        wait_for("the proxy to agree with the audit log", has_seen_every_write)


def settle(ray, operator):
    """Gives a relapse the time to show."""
    ray.wait_until_healthy()
    ray.wait_for_evaluations(operator.metrics, seconds=1)


def test_a_killed_controller_comes_back_to_a_fault_that_began_without_it(ray, operator, history):
    culprit = ray.workers[0]
    os.kill(operator.controller.pid, signal.SIGKILL)
    assert operator.controller.stop() == -signal.SIGKILL
    with ray.package_installed(culprit):
        operator.controller.restart()
        assert culprit.name in ray.wait_for("Healthy", "False")["message"]
    settle(ray, operator)
    assert history.statuses() == [MISMATCH, HEALTHY]


def test_a_verdict_reached_while_the_api_server_is_down_is_written_when_it_is_back(ray, kube, operator, api, history):
    with ray.package_installed(ray.workers[0]):
        with kube.apiserver_stopped():
            history.wait_for_write(status=0)
        ray.wait_for("Healthy", "False")
    settle(ray, operator)
    wait_for("the watches", lambda: api.is_watched("pods"), PATIENCE)
    assert history.statuses() == [MISMATCH, HEALTHY]


def test_429s_and_503s_only_delay_the_verdict(ray, operator, api, history):
    with ray.package_installed(ray.workers[0]):
        for code in (429, 503):
            with api.refusing(code):
                history.wait_for_write(code)
                wait_for("a refused watch", lambda code=code: history.calls("/pods", code), PATIENCE)
        ray.wait_for("Healthy", "False")
    settle(ray, operator)
    assert history.statuses() == [MISMATCH, HEALTHY]


def test_a_cluster_that_a_write_did_not_find_comes_back_with_the_next_list(ray, operator, api, history):
    """As when one of several API servers does not serve the CRD yet."""
    with ray.package_installed(ray.workers[0]):
        with api.watches_expiring(), api.refusing_writes(404):
            history.wait_for_write(404)
        ray.wait_for("Healthy", "False")
    settle(ray, operator)
    assert history.statuses() == [MISMATCH, HEALTHY]


def test_a_restart_needs_no_token_review_and_writes_nothing(ray, operator, history):
    operator.controller.restart()
    wait_for("a verdict", lambda: ray.samples(operator.metrics(), "rayvitals_condition"))
    ray.wait_for_evaluations(operator.metrics, seconds=1)
    assert (history.calls("/tokenreviews", 201), history.statuses()) == ([], [])


def test_a_restart_reads_each_pod_once(ray, operator, history):
    operator.controller.restart()
    wait_for("a verdict", lambda: ray.samples(operator.metrics(), "rayvitals_condition"))
    ray.wait_for_evaluations(operator.metrics, seconds=2 * sync.DISCOVERY_INTERVAL)
    read = [pod for call in history.calls("/api/v1/pods", 200) for pod in json.loads(call.answer)["items"]]
    names = [pod["metadata"]["name"] for pod in read if pod["metadata"]["namespace"] == ray.namespace]
    assert sorted(names) == sorted(pod.name for pod in (ray.head, *ray.workers))


def watch_restarts(operator):
    return float(re.search(r"^rayvitals_watch_restarts_total (.+)", operator.metrics(), re.MULTILINE)[1])


def assert_only_the_watches_restarted(ray, operator, api, history, cause):
    ended = [each for each in operator.controller.log_records() if each["message"].startswith("The watches ended")]
    assert cause in ended[-1]["error"]
    wait_for("the watches", lambda: api.is_watched("pods"), PATIENCE)
    settle(ray, operator)
    assert history.statuses() == []


def test_a_refused_token_only_restarts_the_watches(ray, operator, api, history):
    before = watch_restarts(operator)
    with api.refusing(401):
        wait_for("the watches to end", lambda: watch_restarts(operator) > before, PATIENCE)
    assert_only_the_watches_restarted(ray, operator, api, history, "credentials")


def test_an_error_in_one_stream_only_restarts_the_watches(ray, operator, api, history):
    before = watch_restarts(operator)
    api.fail_watch("pods", 500)
    wait_for("the watches to end", lambda: watch_restarts(operator) > before, PATIENCE)
    assert_only_the_watches_restarted(ray, operator, api, history, "as the test asked")


def test_the_controller_and_the_probes_take_up_their_new_tokens(ray, operator, api, history):
    path = ray.kube.workdir / "proxied.kubeconfig"
    old = yaml.safe_load(path.read_text())["users"][0]["user"]["token"]
    operator.controller.kubeconfig()
    api.revoke(old)
    culprit = ray.workers[0]
    token = culprit.token()
    (culprit.folder / "next").write_text(token)
    (culprit.folder / "next").replace(culprit.folder / "token")
    with ray.package_installed(culprit):
        ray.wait_for("Healthy", "False")
        assert history.calls("/tokenreviews", 201) == []
    settle(ray, operator)
    wait_for("the watches", lambda: api.is_watched("pods"), PATIENCE)
    assert history.statuses() == [MISMATCH, HEALTHY]


async def test_where_the_keys_may_not_be_read_tokens_are_reviewed(ray, kube, operator, history):
    binding = kube.get("clusterrolebinding", "system:service-account-issuer-discovery")
    kube.kubectl("delete", "clusterrolebinding", binding["metadata"]["name"])
    try:
        async with client.connect(str(operator.controller.kubeconfig())) as api:
            uid = ray.head.resource["metadata"]["uid"]
            authenticator = authentication.Authenticator(api, {uid})
            while not history.calls("/openid/v1/jwks", 403):
                await authenticator.read_keys()
            assert await authenticator.pod_uid(token := ray.head.token(), "") == uid
    finally:
        kube.apply(binding | {"metadata": {"name": binding["metadata"]["name"]}})
    assert [call for call in history.calls("/tokenreviews", 201) if token.encode() in call.sent]


async def test_a_review_that_runs_out_while_the_api_refuses_silences_no_pod(ray, operator, api, monkeypatch):
    monkeypatch.setattr(authentication, "REVIEW_LIFETIME", 0)
    uid, known, unknown = ray.head.resource["metadata"]["uid"], ray.head.token(), ray.head.token()
    async with client.connect(str(operator.controller.kubeconfig())) as kube:
        authenticator = authentication.Authenticator(kube, {uid})
        assert await authenticator.pod_uid(known, "one") == uid
        with api.refusing(503):
            for _ in range(2):  # the second is too soon for another review
                assert await authenticator.pod_uid(known, "one") == uid
            with pytest.raises(client.ApiError):
                await authenticator.pod_uid(unknown, "another")


def test_a_pod_deleted_while_the_watch_expires_is_forgotten(ray, operator, api, history):
    culprit = ray.workers[-1]
    culprit.install("left_pad", "1.0")
    ray.wait_for("Healthy", "False")
    with api.watches_expiring():
        # Its probe goes on, as on a node that has lost the API, so only the API can tell that it is gone.
        ray.kubectl("delete", f"pod/{culprit.name}", "--force", "--grace-period=0")
    settle(ray, operator)
    assert history.statuses() == [MISMATCH, HEALTHY]


def test_what_is_made_while_the_watches_expire_is_found_though_another_list_fails(ray, kube, namespace, api):
    cluster = manifests.ray_cluster("demo", namespace, 0)
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    cluster["spec"]["headGroupSpec"]["template"]["spec"].setdefault("volumes", []).append(volume)
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"namespace": namespace, "name": "data"}}
    claim["spec"] = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    kube.apply(cluster)
    diagnosis = Diagnosis(kube, namespace, "demo")
    diagnosis.wait_for("SpecValid", "True", "ClaimNotFound")
    with api.refusing_full_lists("pods"):
        with api.watches_expiring():
            kube.apply(claim)
        diagnosis.wait_for("SpecValid", "True", "Valid")
    diagnosis.kubectl("delete", "raycluster/demo")


def test_a_namesake_inherits_nothing_even_if_the_watch_misses_the_change(ray, kube, api, history):
    with api.watches_expiring():
        ray.kubectl("delete", f"raycluster/{ray.name}")
        kube.apply(ray.manifest)
        # The old pods linger, and give the controller something to write about a cluster that is gone.
        ray.workers[0].install("left_pad", "1.0")
        history.wait_for_write(status=409)
        assert ray.conditions() == {}
    ray.wait_for("Healthy", "Unknown", "NoHead")
    (status,) = history.statuses(ray.resource()["metadata"]["uid"])
    assert status == dict.fromkeys(CHECKED - {"SpecValid"}, ("Unknown", "NoHead"))
