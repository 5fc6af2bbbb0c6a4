"""Waiting for a condition, in place of sleeping for a time."""

import time

# The seconds after which a wait fails. Only a failing test waits this long, so it allows for a busy machine.
WAIT_TIMEOUT = 15


def wait_until(condition, what, interval=0.005):
    """Polls `condition`, and returns its first true value."""
    start = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - start) > WAIT_TIMEOUT:
            raise TimeoutError(f"gave up waiting for {what}")
        # Polling often all through a long wait takes the cores from other scenarios.
        time.sleep(max(interval, min(waited / 5, 0.05)))
    return value
