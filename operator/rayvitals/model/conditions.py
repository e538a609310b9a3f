"""The conditions that rayvitals writes. Their names are public API."""

from enum import StrEnum

from rayvitals.model.names import PREFIX


class Condition(StrEnum):
    """In the order of diagnosis: of two equally bad findings, Healthy carries the earlier, as the likelier cause."""

    HEALTHY = "Healthy"
    PROBES = "ProbesReporting"
    DNS = "DNSResolvable"
    PEERS = "PeersReachable"
    IMAGES = "ImagesConsistent"
    PACKAGES = "PackagesConsistent"
    CODE = "CodeConsistent"
    SCRATCH = "ScratchAvailable"
    DATA = "DataAccessible"
    PROCESSES = "ProcessesHealthy"
    SPEC = "SpecValid"

    @property
    def type(self) -> str:
        return PREFIX + self.value


class Status(StrEnum):
    TRUE = "True"
    FALSE = "False"
    UNKNOWN = "Unknown"


class Severity(StrEnum):
    """Worst first."""

    ERROR = "error"
    UNKNOWN = "unknown"
    WARNING = "warning"
    OK = "ok"

    @property
    def status(self) -> Status:
        return {Severity.ERROR: Status.FALSE, Severity.UNKNOWN: Status.UNKNOWN}.get(self, Status.TRUE)

    @property
    def is_fault(self) -> bool:
        return self in (Severity.ERROR, Severity.WARNING)
