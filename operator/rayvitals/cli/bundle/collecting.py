"""Reads what goes into a bundle, and notes whatever it cannot."""

import contextlib
import importlib.metadata
from collections.abc import Iterator
from dataclasses import dataclass, field

from rayvitals.diagnosis import record
from rayvitals.kube import resources
from rayvitals.kube.client import ApiError, Forbidden, Kube, NotFound, Unreachable
from rayvitals.kube.resources import Resource
from rayvitals.model import names
from rayvitals.model.base import Json
from rayvitals.objects import owners, raypod, submitters
from rayvitals.serving.kuberay import VersionFinder

MAX_PODS, MAX_PODS_WITH_LOGS = 200, 20
LOG_LINES, LOG_BYTES = 500, 256 * 1024


@dataclass
class Collection:
    kube: Kube
    namespace: str
    resources: list[Json] = field(default_factory=list)  # the subject, its owner and its clusters
    diagnosis: Json | None = None
    pods: list[Json] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)  # by "POD.CONTAINER"
    versions: dict[str, str] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)

    async def read(self, kind: str, name: str) -> None:
        subject = await self._get(resources.SUBJECTS[kind], name)
        owner = subject and raypod.controlling_owner(subject, *resources.OWNERS)
        top = (owner["kind"], owner["name"]) if owner else (kind, name)
        found = [subject, owner and await self._get(resources.SUBJECTS[top[0]], top[1])]
        self.diagnosis = await self._get(resources.DIAGNOSES, record.name_for(*top))
        clusters = [name] if kind == "RayCluster" else list(owners.read(kind, subject).clusters) if subject else []
        found += [await self._get(resources.RAY_CLUSTERS, each) for each in clusters if kind != "RayCluster"]
        self.resources = [each for each in found if each]
        selectors = [f"{names.CLUSTER}={each}" for each in clusters] + [submitters.selector(name)] * (kind == "RayJob")
        await self._read_pods(selectors)
        await self._read_events(clusters)
        await self._read_versions()

    @contextlib.contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except Forbidden:
            self.gaps.append(f"no permission to read {what}")
        except NotFound:
            self.gaps.append(f"{what} does not exist")
        except Unreachable:
            raise
        except ApiError:
            self.gaps.append(f"the API server could not give {what}")

    async def _get(self, resource: Resource, name: str) -> Json | None:
        with self._reading(f"the {resource.kind} {name}"):
            return await self.kube.get(resource, self.namespace, name)
        return None

    async def _read_pods(self, selectors: list[str]) -> None:
        with self._reading("the pods"):
            for selector in selectors:
                self.pods += [each async for each in self.kube.each(resources.PODS, self.namespace, selector)]
        findings = (self.diagnosis or {}).get("status", {}).get("findings", ())
        culprits = {name for finding in findings for name in finding.get("culprits", ())}

        def rank(pod: Json) -> tuple[bool, bool]:
            return pod["metadata"]["labels"].get(names.NODE_TYPE) == "worker", pod["metadata"]["name"] not in culprits

        self.pods.sort(key=rank)
        for most, what in ((MAX_PODS_WITH_LOGS, "logs"), (MAX_PODS, "specs and statuses")):
            if len(self.pods) > most:
                self.gaps.append(f"the {what} of {len(self.pods) - most} pods are left out, as only {most} are kept")
        del self.pods[MAX_PODS:]
        for pod in self.pods[:MAX_PODS_WITH_LOGS]:
            statuses = (
                each for key in ("init", "ephemeral") for each in pod["status"].get(f"{key}ContainerStatuses", ())
            )
            for container in (each["name"] for each in statuses if each["name"].startswith("rayvitals-")):
                await self._read_log(pod["metadata"]["name"], container)

    async def _read_log(self, pod: str, container: str) -> None:
        try:
            self.logs[f"{pod}.{container}"] = await self.kube.log(self.namespace, pod, container, LOG_LINES, LOG_BYTES)
        except Forbidden:
            self.gaps.append("no permission to read the probes' logs")
        except ApiError:  # as when its node is down
            self.gaps.append(f"the log of {container} in {pod} could not be had")

    async def _read_events(self, clusters: list[str]) -> None:
        uids = {each["metadata"]["uid"] for each in (*self.resources, *self.pods)}
        # A job's cluster may be gone, while the Events of it and of its pods are still there.
        named = {each["name"] for each in (self.diagnosis or {}).get("status", {}).get("clusters", ())}
        gone = {*named, *clusters} - {
            each["metadata"]["name"] for each in self.resources if each["kind"] == "RayCluster"
        }
        with self._reading("the Events"):
            async for event in self.kube.each(resources.EVENTS, self.namespace):
                about = event["involvedObject"]
                is_of_cluster = any(f"{about.get('name')}-".startswith(f"{name}-") for name in gone)
                if about.get("uid") in uids or is_of_cluster:
                    self.events.append(event)
        self.events.sort(key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")

    async def _read_versions(self) -> None:
        self.versions["rayvitals CLI"] = importlib.metadata.version("rayvitals")
        with self._reading("the operator's Deployment"):
            async for each in self.kube.each(resources.DEPLOYMENTS, selector=names.CONTROLLER):
                self.versions["rayvitals operator"] = each["spec"]["template"]["spec"]["containers"][0]["image"]
        with self._reading("the version of Kubernetes"):
            self.versions["Kubernetes"] = await self.kube.version()
        kuberay = VersionFinder(self.kube, None)
        await kuberay.find()
        self.versions["KubeRay, at least"] = "{}.{}".format(*kuberay.found.version)
        if images := {raypod.ray_container(pod).get("image", "") for pod in self.pods}:
            self.versions["Images"] = ", ".join(sorted(images))
