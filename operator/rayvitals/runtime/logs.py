import logging
import sys

from pythonjsonlogger.json import JsonFormatter


def configure(level: str) -> None:
    """One JSON object a line. Whatever a call passes as `extra` becomes a field."""
    handler = logging.StreamHandler(sys.stdout)
    renamed = {"levelname": "level", "name": "logger"}
    handler.setFormatter(JsonFormatter(["levelname", "name", "message"], rename_fields=renamed, timestamp="time"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(capture=True)
    # Only our own: at debug level, libraries print whole pods, with their environment.
    logging.getLogger("rayvitals").setLevel(level.upper())
