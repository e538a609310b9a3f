"""Reads the Ray and Python versions from an image reference."""

import re
from typing import NamedTuple

Version = tuple[int, ...]

_OFFICIAL = re.compile(r"(?:.*/)?(?:rayproject|anyscale)/ray(?:-ml|-llm)?")
_RAY_VERSION = r"(2\.\d{1,3}\.\d{1,3})(?!\d|rc|\.dev)"
_FLOATING = re.compile(r"(?:latest|nightly|main|master|stable|edge|dev)(?:-[a-z][a-z0-9.]{0,5})*")


def version(text: str) -> Version | None:
    match = re.match(r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?", text.strip())
    return tuple(int(part or 0) for part in match.groups()) if match else None


def dotted(numbers: Version) -> str:
    return ".".join(map(str, numbers))


class Image(NamedTuple):
    repository: str
    tag: str
    has_digest: bool

    @classmethod
    def parse(cls, reference: str) -> "Image":
        name, _, digest = reference[:1000].partition("@")
        repository, colon, tag = name.rpartition(":")
        return cls(repository, tag, bool(digest)) if colon and "/" not in tag else cls(name, "", bool(digest))

    @property
    def is_official(self) -> bool:
        """Whether it is one of Ray's own images, or a mirror of one. Any other image's tag is only a hint."""
        return bool(_OFFICIAL.fullmatch(self.repository))

    @property
    def ray(self) -> Version | None:
        is_named_ray = self.is_official or self.repository.rpartition("/")[2] in ("ray", "ray-ml", "ray-llm")
        match = re.match(_RAY_VERSION, self.tag) if is_named_ray else re.search(rf"\bray-?{_RAY_VERSION}", self.tag)
        return version(match[1]) if match else None

    @property
    def python(self) -> Version | None:
        match = re.search(r"(?:^|[-_.])py(?:thon)?3\.?(\d{1,2})(?!\d)", self.tag)
        return (3, int(match[1])) if match else None

    @property
    def has_floating_tag(self) -> bool:
        is_rendered = self.repository and "$" not in self.repository
        return bool(is_rendered) and not self.has_digest and (not self.tag or bool(_FLOATING.fullmatch(self.tag)))
