from typing import Any

from pydantic import BaseModel, ConfigDict

# A Kubernetes object, or a part of one, as the API sends it.
Json = dict[str, Any]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)

    def model_post_init(self, _context: object, /) -> None:
        self.model_fields_set.clear()  # nothing reads it, and it is often larger than the fields
