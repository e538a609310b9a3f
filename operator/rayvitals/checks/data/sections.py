from typing import Annotated

from pydantic import Field, StringConstraints

from rayvitals.model.base import Frozen
from rayvitals.protocol.fields import Amount, LongText, View, Word
from rayvitals.protocol.report import Section

# One pod's word for it becomes a name that other pods look up.
Marker = Annotated[str, StringConstraints(pattern=r"^\.rayvitals-marker-[0-9a-f]{32}$")]


class Posted(Frozen):
    writer: Word  # a pod's id
    marker: Marker


class Sighting(Posted):
    seen: bool  # False only once a cache can no longer be the cause
    epoch: Amount


class Result(Frozen):
    id: Word
    outcome: Word
    near: LongText | None = None  # what exists in place of what is missing
    early: bool = False  # taken before the pod was ready
    marker: Marker | None = None  # the one that this pod holds
    vouched: bool = False  # it was still there after a reader had missed it
    stuck: bool = False  # the pod could not delete its marker
    sightings: tuple[Sighting, ...] = Field((), max_length=8)

    def sighting_of(self, writer: str) -> Sighting | None:
        return next((each for each in self.sightings if each.writer == writer), None)


class Data(Frozen):
    view: View
    results: tuple[Result, ...] = Field((), max_length=16)

    def result(self, id_: str) -> Result | None:
        return next((each for each in self.results if each.id == id_), None)


DATA = Section[Data]("data", Data)


class Task(Frozen):
    id: str
    location: str
    shared: bool = False
    may_list: bool = False  # a listing has no bound, so few pods make one
    epoch: int = 0
    keep: bool = False  # leave a marker for the others
    disputed: bool = False  # a reader has missed it
    find: tuple[Posted, ...] = ()


class DataPlan(Frozen):
    tasks: tuple[Task, ...] = ()
    interval: float = 60.0
    ready: bool = False
    hidden: tuple[str, ...] = ()  # the Ray container's mounts that the sidecar lacks
