import asyncio
import base64
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from rayvitals.controller import authentication
from rayvitals.controller.authentication import PARALLEL_REVIEWS, Authenticator, Refused, TooManyReviews
from rayvitals.kube.client import Forbidden, Unreachable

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


class SigningApi:
    """It refuses every token that it is asked to review."""

    def __init__(self, algorithm):
        self.algorithm, self.reviews, self.trouble = algorithm, 0, None
        self.key = self.new_key()

    def new_key(self):
        is_rsa = self.algorithm == "RS256"
        return rsa.generate_private_key(65537, 2048) if is_rsa else ec.generate_private_key(ec.SECP256R1())

    def token(self, key=None, kid="one", algorithm=None, **claims):
        claims = {"aud": ["rayvitals.io"], "exp": time.time() + 60, "kubernetes.io": {"pod": {"uid": "pod"}}} | claims
        return jwt.encode(claims, self.key if key is None else key, algorithm or self.algorithm, {"kid": kid})

    async def token_keys(self):
        if self.trouble:
            raise self.trouble
        public = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.key.public_key(), as_dict=True)
        return {"keys": [public | {"kid": "one", "alg": self.algorithm, "use": "sig"}]}

    async def create(self, *_):
        self.reviews += 1
        return {"status": {}}


@pytest.fixture(params=["RS256", "ES256"])
async def signing(request):
    api, pods = SigningApi(request.param), {"pod"}
    authenticator = Authenticator(api, pods)
    await authenticator.read_keys()
    return api, authenticator, pods


async def test_a_signed_token_needs_no_review_and_ends_with_its_pod(signing):
    api, authenticator, pods = signing
    token = api.token()
    assert await authenticator.pod_uid(token, "") == "pod"
    pods.clear()
    with pytest.raises(Refused, match="not a Ray pod"):
        await authenticator.pod_uid(token, "")
    assert api.reviews == 0


async def test_a_token_that_was_accepted_still_expires(signing, monkeypatch):
    api, authenticator, _ = signing
    token, later = api.token(), time.time() + 61
    await authenticator.pod_uid(token, "")
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(Refused, match="expired"):
        await authenticator.pod_uid(token, "")


async def test_whatever_the_keys_do_not_vouch_for_is_left_to_the_api_server(signing):
    api, authenticator, _ = signing
    doubtful = [
        api.token(api.new_key()),
        api.token(kid="newer"),
        api.token(nbf=time.time() + 30),
        api.token("", algorithm="none"),
        api.token("a secret that anyone could choose", algorithm="HS256"),
        api.token() + "\xe9",
    ]
    for sender, token in enumerate(doubtful):
        with pytest.raises(Refused, match="does not accept"):
            await authenticator.pod_uid(token, str(sender))
    assert api.reviews == len(doubtful)


async def test_the_keys_outlast_an_outage_but_not_the_right_to_read_them(signing):
    api, authenticator, _ = signing
    api.trouble = Unreachable()
    with pytest.raises(Unreachable):
        await authenticator.read_keys()
    assert await authenticator.pod_uid(api.token(), "") == "pod"
    api.trouble = Forbidden()
    await authenticator.read_keys()
    with pytest.raises(Refused, match="does not accept"):
        await authenticator.pod_uid(api.token(jti="another"), "")


async def test_keys_that_could_not_be_read_again_for_long_vouch_for_nothing(signing, monkeypatch):
    api, authenticator, _ = signing
    monkeypatch.setattr(authentication, "TOKEN_LIFETIME", 0)
    with pytest.raises(Refused, match="does not accept"):
        await authenticator.pod_uid(api.token(), "")


async def test_a_review_s_answer_stands_through_an_outage(monkeypatch):
    async def fail(*_):
        raise Unreachable

    monkeypatch.setattr(authentication, "REVIEW_LIFETIME", 0)
    api, token = SlowApi(), token_of(PODS[0])
    authenticator = Authenticator(api, PODS)
    api.may_answer.set()
    await authenticator.pod_uid(token, "")
    api.create = fail
    assert await authenticator.pod_uid(token, "") == PODS[0]
    with pytest.raises(Unreachable):
        await authenticator.pod_uid(token_of(PODS[1]), "")
