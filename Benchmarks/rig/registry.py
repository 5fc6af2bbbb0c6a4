"""Registries whose devices are written straight into the database."""

import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

from clients.tls import dial
from rig.gateway import start_gateway
from rig.lab import Lab
from rig.proxy import Upstream

# The common name of the lab's client certificate.
CLIENT_DEVICE_ID = "alice"


def new_registry(lab: Lab, upstream: Upstream, name: str, devices: int = 1) -> Path:
    """Creates or replaces a registry, and returns its path. The lab's client certificate is its first device."""
    database = lab.folder / f"{name}.db"
    for file in lab.folder.glob(f"{database.name}*"):
        file.unlink()
    with start_gateway(lab, upstream, registry=database) as gateway:
        # The port takes connections before the registry is made, and answers only after.
        dial(gateway.port, lab.tls(certificate=False)).close()
    ids = [CLIENT_DEVICE_ID, *(hashlib.sha256(str(number).encode()).hexdigest()[:16] for number in range(devices - 1))]
    with closing(sqlite3.connect(database)) as connection, connection:
        insert = "INSERT INTO devices VALUES (?, ?, ?, ?, '1.0', '1.0', 0, 0, 0, 0, 0, ?, 0)"
        connection.executemany(insert, map(_row, ids))
    return database


def _row(device: str) -> tuple[str, ...]:
    names = device, f"{device}@corp.example", "staff", "com.example.mail"
    return *names, hashlib.sha256("\t".join([*names, "0", "0", "0"]).encode()).hexdigest()[:16]
