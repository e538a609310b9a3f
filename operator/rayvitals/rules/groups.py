"""The head group or a worker group, as KubeRay will make its pods."""

import posixpath
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from rayvitals.model import names
from rayvitals.model.paths import is_within
from rayvitals.rules import shell
from rayvitals.rules.fields import Field
from rayvitals.rules.images import Image

OVERWRITE_COMMAND = "ray.io/overwrite-container-cmd"
# KubeRay drops any other parameter that is "false", and makes one that is "true" a bare flag.
TAKE_BOOLEANS = ("log-color", "include-dashboard", "include-log-monitor")


class Mount(NamedTuple):
    field: Field
    path: str
    volume: Field

    @property
    def is_read_only(self) -> bool:
        is_never_written = any(
            self.volume[kind] for kind in ("configMap", "secret", "projected", "downwardAPI", "image")
        )
        is_claimed_so = self.volume["persistentVolumeClaim"]["readOnly"].is_true
        return is_never_written or is_claimed_so or self.field["readOnly"].is_true

    @property
    def is_in_memory(self) -> bool:
        return self.volume["emptyDir"]["medium"].text == "Memory"


class Group:
    def __init__(self, field: Field, cluster_annotations: Field, *, is_head: bool) -> None:
        self.field = field
        self.is_head = is_head
        self.name = names.HEAD_GROUP if is_head else field["groupName"].text
        self.metadata = field["template"]["metadata"]
        self.pod = field["template"]["spec"]
        self.containers = self.pod["containers"].items
        self.ray = self.containers[0] if self.containers else Field(None, (*self.pod.path, "containers", 0))
        self.image = Image.parse(self.ray["image"].text)
        self.env = self.ray["env"].by_name
        self.command = " ".join(word.text for key in ("command", "args") for word in self.ray[key].items)
        overwrites = (
            each[OVERWRITE_COMMAND].text.lower() for each in (cluster_annotations, self.metadata["annotations"])
        )
        self.keeps_own_command = "true" in overwrites or "ray start" in self.command
        # Otherwise the parameters are never used, and nothing is known of how Ray is started.
        self.is_started_by_kuberay = not self.keeps_own_command or "KUBERAY_GEN_RAY_START_CMD" in self.command

    @cached_property
    def params(self) -> dict[str, Field]:
        """Those that reach `ray start`."""
        written = self.field["rayStartParams"].entries.items()
        passed = {name: each for name, each in written if each.text.lower() != "false" or name in TAKE_BOOLEANS}
        # KubeRay writes these anew.
        passed.pop("block", None)
        if any(self.ray["resources"]["limits"][name] for name in ("google.com/tpu", "aws.amazon.com/neuroncore")):
            passed.pop("resources", None)
        return passed if self.is_started_by_kuberay else {}

    def param(self, name: str) -> str | None:
        """As Ray gets it, if that can be told."""
        field = self.params.get(name)
        return shell.literal(field.value) if field and isinstance(field.value, str) else None

    def whole_param(self, name: str, default: int | None = None) -> int | None:
        if name not in self.params:
            return default if self.is_started_by_kuberay else None
        value = self.param(name) or ""
        return int(value) if value.isdecimal() and len(value) < 20 else None

    def variable(self, name: str) -> str | None:
        """None unless its value is written out."""
        value = self.env[name]["value"].text if name in self.env else ""
        return value if value and "$(" not in value else None

    def limit(self, resource: str) -> Decimal | None:
        return self.ray["resources"]["limits"][resource].amount or None

    def request(self, resource: str) -> Decimal | None:
        return self.ray["resources"]["requests"][resource].amount or None

    @cached_property
    def mounts(self) -> list[Mount]:
        """The Ray container's, deepest first."""
        volumes = self.pod["volumes"].by_name
        mounts = (
            Mount(each, posixpath.normpath(each["mountPath"].text), volumes.get(each["name"].text, Field(None)))
            for each in self.ray["volumeMounts"].items
        )
        return sorted(mounts, key=lambda mount: -len(mount.path))

    def mount_of(self, path: str) -> Mount | None:
        return next((mount for mount in self.mounts if is_within(path, mount.path)), None)

    def most_pods(self, *, autoscales: bool) -> int:
        if self.is_head:
            return 1
        replicas, least, most = (self.field[key].number for key in ("replicas", "minReplicas", "maxReplicas"))
        most = 2**31 - 1 if most is None else most
        hosts = self.field["numOfHosts"].number or 1
        return max(0, hosts * (most if autoscales else min(max(replicas or 0, least or 0), most)))
