"""Handing a gateway over to a new process."""

import contextlib
import os
import signal

LONG_DRAIN = {"drain": "10m"}


def upgrade(gateway):
    """Upgrades the gateway, and returns the id of the new process, which ends with the test."""
    process = gateway.admin.api("POST", "upgrade")["pid"]
    handle = os.pidfd_open(process)
    gateway.lab.callback(os.close, handle)
    gateway.lab.callback(kill, handle)
    return process


def kill(handle):
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(handle, signal.SIGKILL)
