"""What `rayvitals.check` raises."""


class CannotCheck(Exception):
    """Ray is not installed, or the cluster cannot be joined. The text is one line that says why."""


class CheckFailed(Exception):
    """From `Findings.raise_on_error`. The text has a line for each error."""
