"""The registry of a large company after a month in use, written straight into the database."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from rig.lab import Lab
from rig.proxy import Upstream
from rig.registry import checksum, new_registry

SERVERS = 200
DAYS = 30
AUDIT_ENTRIES_EACH = 5
# One user in this many has left, and their name is still disabled.
LEAVER_RATIO = 10

# Each user has the id of their one device.
FILL = """
    UPDATE devices SET name = 'Laptop ' || upper(substr(id, 1, 8)), os = 'Linux', certificate_expiry = {now} + 86400;
    INSERT INTO sightings SELECT id, {now}, '10.0.0.1' FROM devices;
    INSERT INTO access_keys (id, hash, user_name, user_id, group_names, created, expiry, is_revoked, device)
    SELECT id, id, user_name, id, '', {now}, {now} + 86400, 0, id FROM devices;
    UPDATE access_keys SET device = NULL WHERE id = (SELECT max(id) FROM devices);
    WITH RECURSIVE rounds (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rounds WHERE n < {entries})
    INSERT INTO audit (time, actor, action, subject, detail)
    SELECT {now}, 'device', 'device.renew', id, 'for ' || user_name || ' with ' || app || ', from 10.0.0.1'
    FROM rounds CROSS JOIN devices;
    INSERT INTO incidents (id, time, kind, user_name, user_key, user_id, host, port, outcome, record)
    SELECT id, {now} - rowid, 'refused', user_name, user_name, user_id,
        'server-' || (rowid % {servers}) || '.bench.test', '443', 'not_allowed', '{record}' FROM devices;
"""
ADD_LEAVER = "INSERT INTO users (name, is_disabled, checksum, revision) VALUES (?, 1, ?, 0)"
ADD_SERIES = "INSERT INTO history_series VALUES (?1, ?1, 1, '', '', '', '', '', ?2, '443', ?3, '', '', ?4, ?5)"
ADD_TOTALS = "INSERT INTO history_totals VALUES (?1, ?2, ?2, ?3, ?3, 0, 0, ?3, ?3, ?3, 0)"
ADD_DAY = "INSERT INTO history_days VALUES (?1, ?2, ?2 * 86400, (?2 - 1) * 86400, ?3, ?3, 0, 0, ?3, ?3, ?3, 0)"


def server_name(number: int) -> str:
    return f"server-{number}.bench.test"


def new_company(lab: Lab, upstream: Upstream) -> tuple[Path, str]:
    """Creates the registry. Returns its path, and the id of the user whose name and device sort last."""
    database = new_registry(lab, upstream, "company", lab.options.users)
    now = int(time.time())
    # A real record is about this long.
    record = json.dumps({"padding": "x" * 1500})
    leavers = [f"leaver-{number}@corp.example" for number in range(lab.options.users // LEAVER_RATIO)]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executescript(FILL.format(now=now, entries=AUDIT_ENTRIES_EACH, servers=SERVERS, record=record))
        connection.executemany(ADD_LEAVER, ((name, checksum(name, "1")) for name in leavers))
        _add_history_of_servers(connection, now // 86400)
        (last,) = connection.execute("SELECT max(id) FROM devices").fetchone()
    return database, last


def _add_history_of_servers(connection: sqlite3.Connection, today: int) -> None:
    """Gives each server a thousand tasks a day with each of three outcomes. The console reads no other series."""
    series = [(server_name(n), outcome) for n in range(SERVERS) for outcome in ("ok", "not_allowed", "dns_error")]
    for number, (host, outcome) in enumerate(series, 1):
        connection.execute(ADD_SERIES, (number, host, outcome, today - DAYS, today))
        connection.execute(ADD_TOTALS, (number, today * 86400, 1000 * (DAYS + 1)))
        connection.executemany(ADD_DAY, ((number, today - DAYS + day, 1000 * day) for day in range(DAYS + 1)))
