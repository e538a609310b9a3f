"""Types for the fields of a report. Each is bounded."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

Word = Annotated[str, StringConstraints(max_length=100)]
LongText = Annotated[str, StringConstraints(max_length=1024)]
Port = Annotated[int, Field(ge=1, le=65535)]
Seconds = Annotated[float, Field(ge=0, lt=10**6)]
Amount = Annotated[int, Field(ge=0, lt=2**80)]

# Ends every enum, as in `Literal["ok", "refused"] | Other`, and stands for any value that a newer probe has added.
Other = Annotated[Literal["other"], BeforeValidator(lambda value: "other" if isinstance(value, str) else value)]
# "live": the running Ray container. "starting": the same before its raylet is up. "image": the probe's own container.
# A section with any other view cannot be interpreted, so it is rejected.
View = Literal["live", "starting", "image"]
Words = Annotated[tuple[Word, ...], Field(max_length=128)]
Ports = Annotated[tuple[Port, ...], Field(max_length=2)]
