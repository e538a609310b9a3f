"""What a pod's spec and status say of its Ray container's health."""

from dataclasses import dataclass

from rayvitals.model.base import Json


@dataclass(frozen=True, slots=True, kw_only=True)
class Health:
    pass


def read(pod: Json) -> Health:
    return Health()
