"""JSON lines on standard output, on change only. The logging module would cost memory in every Ray pod."""

from __future__ import annotations

import json
import sys
import time

_last_said: dict[str, str] = {}


def on_change(topic: str, message: str) -> None:
    if _last_said.get(topic) == message:
        return
    _last_said[topic] = message
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    sys.stdout.write(json.dumps({"time": now, "topic": topic, "message": message}) + "\n")
    sys.stdout.flush()


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
