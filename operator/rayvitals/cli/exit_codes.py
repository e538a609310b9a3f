from collections.abc import Iterable
from enum import IntEnum

from rayvitals.model.conditions import Severity


class ExitCode(IntEnum):
    OK = 0
    ERROR_FOUND = 1
    BAD_USAGE = 2
    COULD_NOT_TELL = 3

    @classmethod
    def of(cls, severities: Iterable[Severity], *, strict: bool) -> "ExitCode":
        found = set(severities)
        if Severity.ERROR in found or (strict and Severity.WARNING in found):
            return cls.ERROR_FOUND
        return cls.COULD_NOT_TELL if Severity.UNKNOWN in found else cls.OK
