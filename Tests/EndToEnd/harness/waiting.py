"""Waiting for a condition, in place of sleeping for a time."""

import time

# Only a failing test waits this long, so it can be generous to a busy machine.
PATIENCE = 15


def wait_until(condition, what, interval=0.005):
    """Returns the first true value that `condition` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(interval)
    return value
