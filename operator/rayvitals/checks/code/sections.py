"""The report section of the code check: digests of each source tree."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from rayvitals.checks.common.skips import MAX_NAMED, Skipped, Skips
from rayvitals.model.base import Frozen
from rayvitals.protocol.fields import Amount, LongText, Other, View, Word
from rayvitals.protocol.report import Section, always

BUCKETS = 128
BUCKET_WIDTH = 4

Names = Annotated[dict[LongText, Word], Field(max_length=10_000)]


class Part(Frozen):
    digest: Word
    buckets: Annotated[str, StringConstraints(max_length=BUCKETS * BUCKET_WIDTH)]  # a short digest for each
    files: Amount
    newest: int = 0


class SkippedInTree(Skipped):
    name: LongText = ""  # relative to the tree, or "" if it is above it
    rules_for: LongText | None = None  # for an ignore file: its folder in the tree, with a trailing slash


class Tree(Frozen):
    origin: Literal["declared", "editable", "import-path"] | Other
    name: LongText  # the same on every pod: an editable install's package, or else the path
    path: LongText
    outcome: Literal["ok", "missing", "denied", "forbidden", "remote", "too-large", "hung", "failed", "pending"] | Other
    lasted: Amount = 0  # seconds without a change
    is_on_volume: bool = False
    share: Word | None = None  # equal on pods that mount the same directory of a file server
    # Source and configuration files, then all others. In a declared tree, every file is in the first.
    parts: Annotated[tuple[Part, ...], Field(max_length=2)] = ()
    # Each file's digest, for the buckets that the plan asked for. The second part's bucket numbers start at BUCKETS.
    listed: dict[int, Names] = Field(default_factory=dict, max_length=2 * BUCKETS)
    error: Word | None = None  # why it was denied, or failed
    resolved: LongText | None = None  # where the path leads, if it has a symlink in it
    skipped: tuple[SkippedInTree, ...] = Field(default=(), max_length=MAX_NAMED)
    more_skipped: Amount = 0
    skipped_digest: Amount = 0  # of the names of all of them

    @property
    def is_empty(self) -> bool:
        return self.outcome == "ok" and not any(part.files for part in self.parts)

    @property
    def subject(self) -> str:
        return f"{self.path} (the editable install of {self.name})" if self.origin == "editable" else self.path


class Code(Frozen):
    view: View
    trees: tuple[Tree, ...] = Field(default=(), max_length=32)
    is_complete: bool = True
    skipped: Skips = ()  # while it looked for the trees


CODE = Section[Code]("code", Code, is_shared=True, may_wait=always)
