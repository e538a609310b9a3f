"""A list that the real API server gives in pages."""

import asyncio
import contextlib

import pytest

from rayvitals.kube import client, resources

NAMES = [f"map-{number}" for number in range(6)]


@pytest.fixture(scope="module")
def namespace(kube):
    kube.create_namespace("paging")
    for name in NAMES:
        kube.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "paging", "name": name}})
    return "paging"


@pytest.mark.parametrize("size", [1, 3, 4, 6, 7])
async def test_every_object_comes_once_and_in_order(kube, namespace, monkeypatch, size):
    monkeypatch.setattr(client, "PAGE_SIZE", size)
    async with client.connect(str(kube.kubeconfig)) as api:
        assert [each["metadata"]["name"] async for each in api.each(resources.CONFIG_MAPS, namespace)] == NAMES


async def test_a_list_that_is_given_up_leaves_no_request_behind(kube, namespace, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    async with client.connect(str(kube.kubeconfig)) as api:
        before = asyncio.all_tasks()
        async with contextlib.aclosing(api.each(resources.CONFIG_MAPS, namespace)) as items:
            await anext(items)
            (following,) = asyncio.all_tasks() - before
        await asyncio.wait([following])
        assert following.cancelled()
