"""A history of 400 days for 2,000 users, written straight into a registry."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

USERS = 2_000
DAYS = 400
SERVERS = 200
DEVICES_PER_USER = 2
# Each device has this many servers, of which the last few refuse it. It uses each on one day in four.
SERVERS_PER_DEVICE = 25
REFUSING = 5
DAYS_BETWEEN_USES = 4
VERSIONS = 10
ACCESS, SERVER, SOFTWARE = range(3)

ADD_SERIES = """
    INSERT INTO history_series (
        number, hash, kind, user_name, user_key, user_id, device, app, host, port, outcome, app_version, os, first_day,
        last_day)
    VALUES (?1, ?1, ?2, ?3, ?3, '', ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
"""
# Each day on which a series is active has 100 requests, from 8 to 17 o'clock.
SUMS = "100 * {n}, 100 * {n}, 0, 0, 50000 * {n}, 2000000 * {n}, 3000000 * {n}, 0"
STEP = f"(CASE kind WHEN {ACCESS} THEN {DAYS_BETWEEN_USES} ELSE 1 END)"
ADD_DAYS = f"""
    WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < {DAYS})
    INSERT INTO history_days
    SELECT number, first_day + n * {STEP}, (first_day + n * {STEP}) * 86400 + 8 * 3600,
        (first_day + (n - 1) * {STEP}) * 86400 + 17 * 3600, {SUMS.format(n="n")}
    FROM history_series CROSS JOIN numbers WHERE first_day + n * {STEP} <= last_day
"""
ADD_TOTALS = f"""
    INSERT INTO history_totals
    SELECT number, last_day * 86400 + 8 * 3600, last_day * 86400 + 17 * 3600,
        {SUMS.format(n=f"((last_day - first_day) / {STEP} + 1)")}
    FROM history_series
"""

Series = tuple[int, str, str, str, str, str, str, str, str, int, int]


def user_name(number: int) -> str:
    return f"user{number}@corp.example"


def server_name(number: int) -> str:
    return f"server{number % SERVERS}.corp.example"


def add_history(database: Path) -> int:
    """Fills the history up to yesterday, and returns the number of its daily rows."""
    last_day = int(time.time()) // 86400 - 1
    series = [*_of_users(last_day), *_of_servers(last_day)]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executemany(ADD_SERIES, ((number, *each) for number, each in enumerate(series, 1)))
        connection.execute(ADD_DAYS)
        connection.execute(ADD_TOTALS)
        return int(connection.execute("SELECT count(*) FROM history_days").fetchone()[0])


def _of_users(last_day: int) -> list[Series]:
    first_day = last_day - DAYS + 1
    series: list[Series] = []
    for user in range(USERS):
        for number in range(DEVICES_PER_USER):
            device = user_name(user), f"device{user}-{number}", f"com.example.app{number}"
            for index in range(SERVERS_PER_DEVICE):
                # The first server is everybody's.
                host = server_name(index and 1 + (user + index) % (SERVERS - 1))
                outcome = "ok" if index < SERVERS_PER_DEVICE - REFUSING else "not_allowed"
                start = first_day + index % DAYS_BETWEEN_USES
                series.append((ACCESS, *device, host, "443", outcome, "", "", start, start + DAYS - DAYS_BETWEEN_USES))
            for version in range(VERSIONS):
                start = first_day + version * DAYS // VERSIONS
                end = start + DAYS // VERSIONS - 1
                series.append((SOFTWARE, *device, "", "", "ok", f"1.{version}", f"iOS {version}", start, end))
    return series


def _of_servers(last_day: int) -> list[Series]:
    return [
        (SERVER, "", "", "", server_name(number), "443", outcome, "", "", last_day - DAYS + 1, last_day)
        for number in range(SERVERS)
        for outcome in ("ok", "not_allowed")
    ]
