"""Asks the API server, and says in the user's terms why it could not."""

import contextlib

from rayvitals.cli.status.reading import Diagnosis, diagnosis
from rayvitals.kube import resources
from rayvitals.kube.client import Forbidden, Kube, NotFound
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.objects import clusters, raypod

USUAL_CONTROLLER = "rayvitals", "rayvitals-controller"  # which the chart lets anyone read


class QueryFailed(Exception):
    pass


class Retryable(QueryFailed):
    """A failure that may clear by itself, so `--wait` keeps polling."""


async def diagnoses(kube: Kube, namespace: str | None, name: str | None) -> list[Diagnosis]:
    """Reads the RayClusters of the namespace, or of all namespaces if it is None."""
    where = f"in the namespace {namespace}" if namespace else "in all namespaces"
    try:
        if name and namespace:
            found = [await kube.get(resources.RAY_CLUSTERS, namespace, name)]
        else:
            found = [each async for each in kube.each(resources.RAY_CLUSTERS, namespace, name=name or "")]
    except Forbidden as error:
        raise QueryFailed(f"no permission to read RayClusters {where}: {error}") from None
    except NotFound:
        if not await kube.serves(resources.RAY_CLUSTERS):
            raise QueryFailed("the RayCluster CRD is not installed: install KubeRay, or check the context") from None
        found = []
    if name and not found:
        raise Retryable(f"there is no RayCluster {name} {where}")
    return [diagnosis(each, await _owners_annotations(kube, each)) for each in found]


async def _owners_annotations(kube: Kube, cluster: Json) -> dict[str, str] | None:
    reference = raypod.controlling_owner(cluster, *resources.OWNERS)
    if reference is None:
        return {}
    resource = resources.OWNERS[reference["kind"]]
    try:
        owner = await kube.find(resource, cluster["metadata"]["namespace"], reference["name"])
    except Forbidden:
        return None
    return clusters.our_annotations(owner) if owner else {}


async def controller(kube: Kube) -> Json | None:
    """Returns the controller's Deployment, or None if forbidden. Raises if it is down, as conditions may be stale."""
    try:
        found = [each async for each in kube.each(resources.DEPLOYMENTS, selector=names.CONTROLLER)]
    except Forbidden:
        try:
            found = [await kube.get(resources.DEPLOYMENTS, *USUAL_CONTROLLER)]
        except (Forbidden, NotFound):
            return None
    if not found:
        raise QueryFailed("the rayvitals operator is not installed: there is no Deployment of its controller")
    if not _may_be_running(found[0]):
        where = "{namespace}/{name}".format(**found[0]["metadata"])
        raise Retryable(f"the rayvitals operator is not running: the Deployment {where} has no ready pod")
    return found[0]


async def with_coverage(kube: Kube, found: list[Diagnosis], deployment: Json | None) -> list[Diagnosis]:
    """Marks the clusters that will never get conditions, because their namespace is opted out."""
    opt_in = deployment is not None and "--opt-in" in deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    left_out = set()
    for name in {each.namespace for each in found if not each.verdicts}:
        with contextlib.suppress(Forbidden, NotFound):
            labels = (await kube.get(resources.NAMESPACES, None, name))["metadata"].get("labels", {})
            left_out |= set() if clusters.namespace_is_covered(labels.get(names.INJECT), opt_in=opt_in) else {name}
    return [each._replace(has_opted_out=True) if each.namespace in left_out else each for each in found]


def _may_be_running(deployment: Json) -> bool:
    status = deployment.get("status", {})
    return bool(status.get("readyReplicas")) or "observedGeneration" not in status
