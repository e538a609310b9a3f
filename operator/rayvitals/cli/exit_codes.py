from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    ERROR_FOUND = 1
    BAD_USAGE = 2
    COULD_NOT_TELL = 3
