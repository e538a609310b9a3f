"""`helm test`: both processes are ready, and the API server can reach the webhook."""

from collections.abc import AsyncIterator

from rayvitals.checks.spec import reasons
from rayvitals.kube import resources
from rayvitals.kube.client import Forbidden, Kube
from rayvitals.model import names
from rayvitals.objects import clusters

# Any verdict on this must come from us, and it is the same in both modes but for the denial.
BAIT = {
    "metadata": {
        "name": "rayvitals-test",
        "annotations": {names.PREFIX + "view": "?", names.INJECT: "true", names.PREFIX + "ignore": ""},
    },
    "spec": {"headGroupSpec": {"rayStartParams": {}, "template": {"spec": {"containers": [{"name": "ray"}]}}}},
}


async def run(kube: Kube, namespace: str, *, opt_in: bool) -> AsyncIterator[tuple[bool, str]]:
    ready = {
        pod["metadata"]["labels"]["app.kubernetes.io/component"]
        async for pod in kube.each(resources.PODS, namespace, names.OPERATOR_PODS)
        if any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", ()))
    }
    for component in ("controller", "webhook"):
        yield component in ready, f"the {component} has {'a' if component in ready else 'no'} ready pod"
    label = (await kube.get(resources.NAMESPACES, None, namespace))["metadata"].get("labels", {}).get(names.INJECT)
    if not await kube.serves(resources.RAY_CLUSTERS):
        yield True, "the webhook was not tried, since KubeRay's CRDs are not installed"
    elif not clusters.namespace_is_covered(label, opt_in=opt_in):
        yield True, f"the webhook was not tried, since the namespace {namespace} is not covered"
    else:
        yield await _try_webhook(kube, namespace)


async def _try_webhook(kube: Kube, namespace: str) -> tuple[bool, str]:
    try:
        said = " ".join(await kube.rehearse_create(resources.RAY_CLUSTERS, namespace, BAIT))
    except Forbidden as denial:
        said = str(denial)
        if reasons.INVALID_ANNOTATION.name not in said:
            raise
    if reasons.INVALID_ANNOTATION.name in said:
        return True, "the API server reaches the webhook"
    return (
        False,
        "the API server does not reach the webhook, so pods get no probe: allow it TCP 8443 of the webhook's pods",
    )
