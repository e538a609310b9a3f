"""What the rules look at: one Ray object, and what is known of its namespace."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from rayvitals.model.base import Json
from rayvitals.model.policy import Policy
from rayvitals.objects.netpolicy import NetworkPolicy
from rayvitals.rules import images
from rayvitals.rules.fields import Field
from rayvitals.rules.groups import Group
from rayvitals.rules.images import Version

# For each kind, where under its spec the cluster's is.
KINDS = {
    "RayCluster": (),
    "RayJob": ("rayClusterSpec",),
    "RayService": ("rayClusterConfig",),
    "RayCronJob": ("jobTemplate", "rayClusterSpec"),
}


@dataclass(frozen=True, kw_only=True)
class Namespace:
    claims: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # each one's access modes
    has_no_other_claims: bool = False  # only a cluster can say so
    network_policies: tuple[NetworkPolicy, ...] = ()
    default_annotations: Mapping[str, str] = field(default_factory=dict)


class Subject:
    def __init__(self, resource: Json, namespace: Namespace) -> None:
        self.namespace = namespace
        self.root = Field(resource)
        self.kind: str = resource["kind"]
        self.metadata = self.root["metadata"]
        self.annotations = self.metadata["annotations"]
        self.cluster = self.root["spec"]
        for step in KINDS[self.kind]:
            self.cluster = self.cluster[step]
        self.head = Group(self.cluster["headGroupSpec"], self.annotations, is_head=True)
        self.workers = [Group(each, self.annotations, is_head=False) for each in self.cluster["workerGroupSpecs"].items]
        # Those with a Ray container. A RayJob that selects a cluster has none.
        self.groups = [group for group in (self.head, *self.workers) if group.containers]
        self.autoscales = self.cluster["enableInTreeAutoscaling"].is_true

    @cached_property
    def policy(self) -> Policy:
        return Policy.from_annotations(self.annotations.texts, self.namespace.default_annotations)

    @cached_property
    def most_pods(self) -> int:
        return sum(group.most_pods(autoscales=self.autoscales) for group in self.groups)

    @property
    def job(self) -> Field:
        """The spec of a RayJob, or of those that a RayCronJob makes. Absent for other kinds."""
        return {"RayJob": self.root["spec"], "RayCronJob": self.root["spec"]["jobTemplate"]}.get(self.kind, Field(None))

    def gets_log_volume(self, group: Group) -> bool:
        """At /tmp/ray, from KubeRay."""
        return (group.is_head and self.autoscales) or bool(self.cluster["historyServerOptions"])

    def ray_version(self, group: Group) -> Version | None:
        stated = None if group.image.is_official else images.version(self.cluster["rayVersion"].text)
        return group.image.ray or stated
