"""GCS fault tolerance: the options, their two backends, and the older ways to set it up."""

from collections.abc import Iterator

from rayvitals.model.finding import Finding
from rayvitals.rules.fields import Field
from rayvitals.rules.groups import Group
from rayvitals.rules.refusals.common import mounts_like, named, refusal, taken
from rayvitals.rules.subject import Subject

OPTIONS = "gcsFaultToleranceOptions"
ENABLED = "ray.io/ft-enabled"
STORAGE_NAMESPACE = "ray.io/external-storage-namespace"
ROCKSDB = "the rocksdb backend"


def check(subject: Subject) -> Iterator[Finding]:
    options, head = subject.cluster[OPTIONS], subject.head
    # A RayCronJob's annotations do not reach its jobs.
    annotations = Field(None) if subject.kind == "RayCronJob" else subject.annotations
    for field in (*_filled(head.field["rayStartParams"]["redis-username"]), *named(head.ray["env"], "REDIS_USERNAME")):
        yield refusal(field, "a Redis user name here", f"Move it to {OPTIONS}.redisUsername")
    if options:
        yield from _superseded(head, annotations)
        if options["backend"].text == "rocksdb":
            yield from _rocksdb(options, head)
        elif options["storage"]:
            yield refusal(options["storage"], "this with the redis backend", "Remove it, or set backend to rocksdb")
    elif annotations[ENABLED].text.lower() != "true":
        for name in named(head.ray["env"], "RAY_REDIS_ADDRESS"):
            yield refusal(name, "this while GCS fault tolerance is off", f"Move it to {OPTIONS}.redisAddress")


def _filled(*fields: Field) -> list[Field]:
    return [field for field in fields if field.text]


def _superseded(head: Group, annotations: Field) -> Iterator[Finding]:
    password = [*_filled(head.field["rayStartParams"]["redis-password"]), *named(head.ray["env"], "REDIS_PASSWORD")]
    for fields, fix in (
        (_filled(annotations[ENABLED]), "Remove the annotation"),
        (_filled(annotations[STORAGE_NAMESPACE]), f"Move it to {OPTIONS}.externalStorageNamespace"),
        (named(head.ray["env"], "RAY_REDIS_ADDRESS"), f"Move it to {OPTIONS}.redisAddress"),
        (password, f"Move it to {OPTIONS}.redisPassword"),
    ):
        yield from (refusal(field, f"this together with {OPTIONS}", fix) for field in fields)


def _rocksdb(options: Field, head: Group) -> Iterator[Finding]:
    credentials = filter(None, (options["redisUsername"], options["redisPassword"]))
    for field in (*_filled(options["redisAddress"], options["externalStorageNamespace"]), *credentials):
        yield refusal(field, f"a Redis setting with {ROCKSDB}", "Remove it")
    storage = options["storage"]
    if storage["claimName"].text:
        modes = [storage["accessModes"]] if storage["accessModes"].items else []
        for field in filter(None, (storage["size"], storage["storageClassName"], *modes)):
            yield refusal(field, "this for a claim that it does not create", "Remove either this or claimName")
    yield from taken(named(head.ray["env"], "RAY_gcs_storage", "RAY_gcs_storage_path"), ROCKSDB)
    yield from taken(mounts_like(head.ray, "gcs-storage", "/data/gcs"), ROCKSDB)
    yield from taken(named(head.pod["volumes"], "gcs-storage"), ROCKSDB)
