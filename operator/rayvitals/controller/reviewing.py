"""Runs the rules on a cluster's spec, but only when what they read has changed."""

from collections.abc import Mapping

from rayvitals.controller.store import Store
from rayvitals.model.base import Json
from rayvitals.model.finding import Finding
from rayvitals.objects.clusters import RayCluster
from rayvitals.rules import review
from rayvitals.rules.subject import Namespace, Subject


class Reviewer:
    """Runs the spec rules on one cluster, and caches the findings until their input changes."""

    def __init__(self, store: Store, default_annotations: Mapping[str, str]) -> None:
        self._store = store
        self._default_annotations = default_annotations
        self._input: tuple[Json, Namespace] | None = None
        self._findings: tuple[Finding, ...] = ()

    def findings(self, cluster: RayCluster) -> tuple[Finding, ...]:
        """Includes the findings that `ignore` silences, so that the condition can say that it did."""
        store, metadata = self._store, cluster.manifest["metadata"]
        annotations = metadata["annotations"] | store.annotations_of_owner(cluster)
        manifest = cluster.manifest | {"metadata": metadata | {"annotations": annotations}}
        namespace = Namespace(
            claims=dict(store.claims.of(cluster.namespace)),
            has_no_other_claims=True,
            network_policies=store.network_policies.of(cluster.namespace),
            default_annotations=self._default_annotations,
        )
        if (manifest, namespace) != self._input:
            self._findings = tuple(review.condensed(review.every_finding(Subject(manifest, namespace))))
            self._input = manifest, namespace
        return self._findings
