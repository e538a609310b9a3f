import asyncio
import base64
import json
import time

from rayvitals.controller import authentication
from rayvitals.controller.authentication import PARALLEL_REVIEWS, Authenticator, TooManyReviews

PODS = [f"pod-{number}" for number in range(2 * PARALLEL_REVIEWS)]


def token_of(pod):
    claims = {"aud": ["rayvitals.io"], "exp": time.time() + 60, "kubernetes.io": {"pod": {"uid": pod}}}
    return f"header.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode()}.{pod}"


class SlowApi:
    def __init__(self):
        self.asked, self.may_answer = 0, asyncio.Event()

    async def create(self, _resource, _namespace, review):
        self.asked += 1
        await self.may_answer.wait()
        pod = review["spec"]["token"].rpartition(".")[2]
        return {"status": {"authenticated": True, "user": {"extra": {authentication.POD_UID: [pod]}}}}


def ask_all_at_once(api):
    authenticator = Authenticator(api, PODS)
    return [asyncio.create_task(authenticator.pod_uid(token_of(pod), pod)) for pod in PODS]


async def test_a_burst_of_new_tokens_takes_turns():
    api = SlowApi()
    asking = ask_all_at_once(api)
    await asyncio.sleep(0)
    assert api.asked == PARALLEL_REVIEWS
    api.may_answer.set()
    assert await asyncio.gather(*asking) == PODS


async def test_only_those_that_still_wait_for_a_turn_are_sent_away(monkeypatch):
    monkeypatch.setattr(authentication, "QUEUE_TIMEOUT", 0)
    api = SlowApi()
    asking = ask_all_at_once(api)
    late = await asyncio.gather(*asking[PARALLEL_REVIEWS:], return_exceptions=True)
    assert {type(each) for each in late} == {TooManyReviews}
    api.may_answer.set()
    assert await asyncio.gather(*asking[:PARALLEL_REVIEWS]) == PODS[:PARALLEL_REVIEWS]
