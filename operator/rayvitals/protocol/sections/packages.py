from typing import Annotated

from pydantic import Field

from rayvitals.model.base import Frozen
from rayvitals.protocol.fields import View, Word


class Inventory(Frozen):
    view: View
    python: Word | None
    digest: Word
    # None on the wire when the controller already holds this digest.
    packages: Annotated[dict[Word, Word], Field(max_length=4000)] | None = None
