"""The report section and the plan of the data check."""

from typing import Annotated

from pydantic import Field, StringConstraints

from rayvitals.model.base import Frozen
from rayvitals.protocol.fields import Amount, LongText, View, Word
from rayvitals.protocol.report import Section

# The pattern is strict because one pod reports this file name, and other pods then look it up.
Marker = Annotated[str, StringConstraints(pattern=r"^\.rayvitals-marker-[0-9a-f]{32}$")]


class WrittenMarker(Frozen):
    writer: Word  # a pod's id
    marker: Marker


class Sighting(WrittenMarker):
    seen: bool  # False only after a negative-lookup cache would have expired
    epoch: Amount


class Result(Frozen):
    id: Word
    outcome: Word
    near: LongText | None = None  # a similar path that does exist
    error: Word | None = None
    resolved: LongText | None = None  # where the path leads, if it has a symlink in it
    is_remote: bool = False  # it is on a network or FUSE mount
    is_empty: bool = False  # a folder with nothing in it
    early: bool = False  # taken before the pod was ready
    marker: Marker | None = None  # the marker file that this pod has written
    vouched: bool = False  # the writer confirmed that its marker exists, after a reader had missed it
    stuck: bool = False  # the pod could not delete its marker
    sightings: tuple[Sighting, ...] = Field((), max_length=8)

    def sighting_of(self, writer: str) -> Sighting | None:
        return next((each for each in self.sightings if each.writer == writer), None)


class Data(Frozen):
    view: View
    results: tuple[Result, ...] = Field((), max_length=16)

    def result(self, id_: str) -> Result | None:
        return next((each for each in self.results if each.id == id_), None)


DATA = Section[Data]("data", Data, is_shared=True)


class Task(Frozen):
    id: str
    location: str
    shared: bool = False
    may_list: bool = False  # listing a folder can be very slow, so few pods may do it
    epoch: int = 0
    keep: bool = False  # leave a marker for the others
    disputed: bool = False  # a reader has missed this pod's marker
    find: tuple[WrittenMarker, ...] = ()


class DataPlan(Frozen):
    tasks: tuple[Task, ...] = ()
    interval: float = 60.0
    ready: bool = False
    hidden: tuple[str, ...] = ()  # the Ray container's mounts that the sidecar lacks
    covered: tuple[str, ...] = ()  # the folders that are mounted over where the sidecar does not see it
