"""Direct access to the lab's registry, for states that would take long to reach through the gateway."""

import contextlib
import sqlite3

from harness.devices import database_of


def sql(lab, statement):
    """Runs a statement on either kind of database, and returns the first value of its result as a number, if any."""
    if lab.database:
        return int(value) if (value := lab.database.sql(statement)) else None
    with contextlib.closing(sqlite3.connect(database_of(lab))) as connection, connection:
        # Only a gateway knows how to checkpoint safely beside another process.
        connection.execute("PRAGMA wal_autocheckpoint = 0")
        return (connection.execute(statement).fetchone() or [None])[0]


def numbers_up_to(count):
    """Returns a clause that defines the table `numbers`, whose column `n` counts from 1."""
    return f"WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"


def fill_queue(lab, count, size):
    """Gives the registry's only channel that many messages."""
    payload = f"decode(repeat('00', {size}), 'hex')" if lab.database else f"zeroblob({size})"
    rows = f"SELECT number, n, 4000000000, {payload} FROM channels, numbers"
    sql(lab, f"{numbers_up_to(count)} INSERT INTO messages {rows}")
    sql(lab, f"UPDATE channels SET last_id = {count}, queued_count = {count}, queued_bytes = {count * size}")


@contextlib.contextmanager
def write_lock(lab):
    """Keeps every write to the registry waiting during the block."""
    if lab.database:
        with lab.database.open_transaction("LOCK revision IN EXCLUSIVE MODE"):
            yield
    else:
        with contextlib.closing(sqlite3.connect(database_of(lab))) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield
