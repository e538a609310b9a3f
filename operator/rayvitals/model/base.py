from typing import Any

from pydantic import BaseModel, ConfigDict

# A Kubernetes object, or a part of one, as the API sends it.
Json = dict[str, Any]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)
