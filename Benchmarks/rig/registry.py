"""Registries whose devices and sessions are written straight into the database."""

import hashlib
import secrets
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from clients.tls import dial
from rig.gateway import run_command, start_gateway
from rig.lab import Lab
from rig.proxy import Upstream

# The common name of the lab's client certificate.
CLIENT_DEVICE_ID = "alice"
ADD_DEVICE = """
    INSERT INTO devices (
        id, user_id, user_name, group_names, app, checksum, app_version, library_version, activated, certificate_expiry,
        is_blocked, is_locked, wipe, revision)
    VALUES (?1, ?1, ?2, ?3, ?4, ?5, '1.0', '1.0', 0, 0, 0, 0, 0, 0)
"""
ADD_USER = """
    INSERT INTO accounts (
        id, name, name_key, checksum, source, is_active, is_deleted, created, modified, source_since, group_names,
        exact_group_names, excepted_group_names, former_names, is_shut_out, awaits_groups, revision)
    VALUES (?1, ?2, ?2, ?3, 'activation', 1, 0, 0, 0, 0, '', '', '', '', 0, 0, 0)
"""
ADD_VISIT = """
    INSERT INTO sessions (hash, kind, user_id, signed_in, expiry, detail)
    SELECT ?1, 'visit', id, ?2, ?2 + 8 * 3600, ?3 FROM accounts WHERE name = ?4
"""
VISITOR = "visitor@corp.example"


def new_registry(lab: Lab, upstream: Upstream, name: str, devices: int = 1, group: str = "staff") -> Path:
    """Creates or replaces a registry, and returns its path. The lab's client certificate is its first device."""
    database = lab.folder / f"{name}.db"
    for file in lab.folder.glob(f"{database.name}*"):
        file.unlink()
    with start_gateway(lab, upstream, registry=database) as gateway:
        # The port takes connections before the registry is made, and answers only after.
        dial(gateway.port, lab.tls(certificate=False)).close()
    ids = [CLIENT_DEVICE_ID, *(hashlib.sha256(str(number).encode()).hexdigest()[:16] for number in range(devices - 1))]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executemany(ADD_DEVICE, (_device_row(device, group) for device in ids))
        connection.executemany(ADD_USER, map(_user_row, ids))
    return database


def add_visitor(lab: Lab, upstream: Upstream, database: Path) -> str:
    """Adds a user with the session that a sign-in for the upstream's host leaves. Returns the session's secret."""
    with start_gateway(lab, upstream, registry=database):
        run_command(lab, "user", "add", VISITOR, "--group", "staff")
    secret = secrets.token_hex(24)
    with closing(sqlite3.connect(database)) as connection, connection:
        digest = hashlib.sha256(secret.encode()).hexdigest()
        connection.execute(ADD_VISIT, (digest, int(time.time()), upstream.host, VISITOR))
    return secret


def _device_row(device: str, group: str) -> tuple[str, ...]:
    names = device, f"{device}@corp.example", group, "com.example.mail"
    return *names, checksum(*names, "0", "0", "0")


def _user_row(device: str) -> tuple[str, ...]:
    """Returns the device's own user, who has the same id."""
    names = device, f"{device}@corp.example"
    return *names, checksum(*names, "activation", "", "true false 0", "", "", "")


def checksum(*values: str) -> str:
    return hashlib.sha256("\t".join(values).encode()).hexdigest()[:16]
