"""The items of `data-paths` and `shared-paths`."""

from rayvitals.model import lists


def is_object_uri(location: str) -> bool:
    return location.startswith(("s3://", "gs://"))


def parse(value: str) -> tuple[str, ...]:
    return tuple(lists.split_list(value))
