"""Waiting on a condition, which everything here does instead of sleeping."""

import time


def wait_for(what, check, timeout=60, interval=0.25):
    """Poll until `check()` is truthy and return that value. An AssertionError means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if value := check():
                return value
            last = f"last value: {value!r}"
        except AssertionError as error:
            last = f"last assertion: {error}"
        if time.monotonic() >= deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}; {last}")
        time.sleep(interval)
