"""The history server's collector, a sidecar that KubeRay adds to every pod."""

from collections.abc import Iterator

from rayvitals.model.finding import Finding
from rayvitals.rules.fields import Field
from rayvitals.rules.refusals.common import named, refusal, taken
from rayvitals.rules.subject import Subject

FEATURE = "the history collector"
INJECTED = (
    "EVENTS_PORT",
    "FQ_RAY_IP",
    "OWNER_KIND",
    "OWNER_NAME",
    "POD_IP",
    "RAY_CLUSTER_NAME",
    "RAY_CLUSTER_NAMESPACE",
    "RAY_ROLE",
)
AZURE_STRING, AZURE_URL = "AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_URL"
# A backend needs one variable from each of its tuples.
NEEDS: dict[str, list[tuple[str, ...]]] = {
    "gcs": [("GCS_BUCKET",)],
    "s3": [("S3_REGION",)],
    "aliyunoss": [("OSS_BUCKET",), ("OSS_ENDPOINT",), ("OSS_REGION",)],
    "azureblob": [(AZURE_STRING, AZURE_URL)],
}
AZURE_NEEDS = {"connection_string": AZURE_STRING, "workload_identity": AZURE_URL, "default": AZURE_URL}


def check(subject: Subject) -> Iterator[Finding]:
    options = subject.cluster["historyServerOptions"]
    if not options:
        return
    collector = options["collectorOptions"]
    if not collector:
        yield refusal(collector, "historyServerOptions without this", "Add it, with an image and STORAGE_BACKEND")
        return
    if not collector["image"].text:
        yield refusal(collector["image"], "a collector with no image", "Name the collector's image")
    yield from taken(named(collector["env"], *INJECTED), FEATURE)
    yield from _storage(collector["env"])
    for group in subject.groups:
        yield from taken(named(group.pod["containers"], "ray-history-collector"), FEATURE)


def _storage(env: Field) -> Iterator[Finding]:
    entries = env.by_name
    written = {name: entry["value"].text.lower() for name, entry in entries.items()}
    given = {name for name, entry in entries.items() if written[name] or entry["valueFrom"]}
    backend = written.get("STORAGE_BACKEND", "")
    if not backend:
        field = entries.get("STORAGE_BACKEND", env)
        yield refusal(field, "a collector whose STORAGE_BACKEND is not written out", "Give that variable a value")
    needs = NEEDS.get(backend, [])
    if backend == "azureblob" and (only := AZURE_NEEDS.get(written.get("AZURE_STORAGE_AUTH_MODE", "").strip())):
        needs = [(only,)]
    for choices in needs:
        if given.isdisjoint(choices):
            wanted = " or ".join(choices)
            yield refusal(env, f"this storage backend without {wanted}", f"Set {wanted}")
