class Unreadable(Exception):
    """One printable line, `FILE[:LINE]: cause`. The cause quotes no value, since manifests hold secrets."""

    def __init__(self, file: str, cause: str, line: int | None = None) -> None:
        name = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in file) or '""'
        super().__init__(f"{name}:{line}: {cause}" if line else f"{name}: {cause}")


class Refused(Exception):
    """Raised by the parsers, which do not know the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.line = line


class Malformed(Refused):
    """Wrong in one syntax, so it may be right in another."""
