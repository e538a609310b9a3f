import pytest

from rayvitals.model import locations
from rayvitals.model.locations import Location


@pytest.mark.parametrize(
    "uri",
    [
        "s3://b",
        "s3://b//k/../K%20 x",
        "gs://anonymous@b/user@example/k",
        "s3://b/k?region=eu-west-1&endpoint_override=http%3A%2F%2Fminio.storage%3A9000",
    ],
)
def test_a_uri_is_kept_as_written(uri):
    assert locations.parse(f"/mnt//a/\n{uri}, {uri}") == ("/mnt/a", uri)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("data/hunter2.csv", "not an absolute path"),
        ("https://host/k?sig=hunter2", "not an absolute path"),
        ("/a, s3://user:hunter2@b/k", "item 2 has credentials"),
        ("s3://user:hunter2/x@b/k", "has credentials"),
        ("s3://b/k?X-Amz-Signature=hunter2", "an option other than"),
        ("s3://b/k?allow_bucket_creation=true", "an option other than"),
        ("s3://b/k?endpoint_override=http://u:hunter2@host", "a bad endpoint_override"),
        ("gs://b/k?endpoint_override=169.254.0.1:80", "link-local"),
        ("s3://b/k?endpoint_override=http%3A%2F%2F[fe80::1]", "link-local"),
        ("s3:///k", "no valid bucket"),
        ("s3://b/\x00", "control character"),
        ("/mnt/../var/run/secrets/x", "secret mount"),
        (",".join(f"/{n}" for n in range(9)), "more than the 8"),
    ],
)
def test_a_bad_item_is_refused_without_repeating_a_secret(value, words):
    with pytest.raises(ValueError, match=words) as error:
        locations.parse(value)
    assert "hunter2" not in str(error.value)


def test_messages_leave_out_the_user_and_the_options():
    assert Location("gs://anonymous@b//k?scheme=http", False).shown == "gs://b//k"
