"""What a child process is asked to do. It answers with an outcome, and never with an error's text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Job(NamedTuple):
    location: str
    action: str = "read"  # or "share", or "release"
    marker: str = ""  # this pod's
    held: bool = False  # it should be there already
    keep: bool = False
    find: Sequence[str] = ()  # other pods' markers
    may_list: bool = False  # to sweep, or to look for a near miss


class ViewSpec(NamedTuple):
    """From where the Ray container is seen."""

    root: str = ""
    image_view: bool = False
    hidden: Sequence[str] = ()  # the Ray container's mounts that the image view lacks


def is_object_uri(location: str) -> bool:
    return not location.startswith("/")
