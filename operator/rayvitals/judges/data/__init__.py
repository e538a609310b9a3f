"""DataAccessible: the declared data is readable, and the declared shared paths are shared."""

from rayvitals.judges.data.access import judge

__all__ = ["judge"]
