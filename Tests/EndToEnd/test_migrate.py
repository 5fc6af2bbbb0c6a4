"""`sallyport migrate` moves a registry into PostgreSQL, and `backup` brings it out again."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness.channels import OK, Channel, channel_gateway
from harness.cluster import key_ids, sender_via, via_node
from harness.commands import command
from harness.configuration import rule, write_configuration
from harness.device_logs import UploadingDevice
from harness.devices import Device, authority, database_of, issue_key, try_activation
from harness.origins import ClosedPort
from harness.registry_sql import sql

PAYLOADS = [b"", bytes(range(256)), b"x" * 200_000]


@pytest.fixture
def target(lab, postgres):
    database = postgres.new_database(lab)
    database.file = write_configuration(lab, registry={"database": database.url, "ca": authority(lab)})
    return database


def rows(path):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        return {name: set(connection.execute(f"SELECT * FROM {name}")) for (name,) in tables.fetchall()}


def test_everything_arrives_and_goes_on_working(lab, target):
    dead = ClosedPort(lab)
    single = channel_gateway(lab, servers=[rule(dead)])
    active = Device(single, "zoë'; --")
    locked = Device(single)
    key = issue_key(single)["accessKey"]
    channel = Channel(active, name="mail")
    signing_keys = key_ids(single)
    channel.send(b"handled", *PAYLOADS)
    assert (channel.acknowledge(1), channel.check(ping=dead.url())) == (1, OK)
    active.client().get(dead.url())
    locked.apply_action("lock")
    unlock_key = locked.apply_action("unlock-key")["unlockKey"]
    single.admin.api("POST", "users/tina/disable")
    single.reload(registry={"device_logs": True, "store_password": {"recovery": True}})
    logging = UploadingDevice(single)
    escrow = dict.fromkeys(["secret", "lockPart", "recoveryPart"], "a" * 64)
    assert logging.call("POST", "escrow", escrow).status == 200
    logging.upload("u", b"text\n")
    logging.apply_action("log-request")
    single.admin.api("POST", "users", {"user": "ended", "groups": ["hr"], "until": "2000-01-01"})
    sql(lab, "INSERT INTO sessions VALUES ('hash', 'portal', 'user', 1, 4000000000, NULL)")
    in_use = command(target.file, "migrate", database_of(lab))
    assert (in_use.returncode, "stop its gateway first" in in_use.stderr) == (1, True)
    single.stop()
    before = rows(database_of(lab))
    content = database_of(lab).read_bytes()

    result = command(target.file, "migrate", database_of(lab), "--json")

    # A running gateway empties that one list at once.
    assert [name for name, content in before.items() if not content] == ["stale_accounts"]
    assert json.loads(result.stdout)["rows"] == {name: len(before[name]) for name in before.keys() - {"revision"}}
    assert database_of(lab).read_bytes() == content
    assert command(target.file, "backup", lab.folder / "back.db").returncode == 0
    assert rows(lab.folder / "back.db") == before
    again = command(target.file, "migrate", database_of(lab))
    assert (again.returncode, "holds a registry already" in again.stderr) == (1, True)

    lab.database = target
    node = channel_gateway(lab)
    assert key_ids(node) == signing_keys
    assert (
        try_activation(node, key).status
        == via_node(node, locked).call("POST", "unlock", {"unlockKey": unlock_key}).status
    )
    assert via_node(node, locked).view()["state"] == "active"
    sender_via(node, channel).send(b"new")
    Channel(via_node(node, active))
    node.admin.api("POST", "signing-keys")
    events = channel.events(client=via_node(node, active).client())
    ids = []
    while 5 not in ids:
        ids += filter(None, [events.next().id])
    assert ids == [2, 3, 4, 5]


def test_an_older_format_is_brought_up_to_date(lab, target):
    old = Path(shutil.copy(Path(__file__).parent / "fixtures/registry-1.db", lab.folder))

    assert command(target.file, "migrate", old).returncode == 0

    assert command(target.file, "backup", lab.folder / "back.db").returncode == 0
    before = rows(old)
    # Later formats add columns at the end, which are null until a gateway has started.
    widths = {table: max(map(len, content), default=0) for table, content in before.items()}
    after = {table: content for table, content in rows(lab.folder / "back.db").items() if content or table in before}
    assert {table: {row[: widths[table]] for row in content} for table, content in after.items()} == before


def test_a_damaged_file_leaves_the_database_empty(lab, target):
    old = Path(shutil.copy(Path(__file__).parent / "fixtures/registry-1.db", lab.folder))
    with contextlib.closing(sqlite3.connect(old)) as connection, connection:
        connection.execute("UPDATE devices SET is_blocked = 0")

    results = [command(target.file, "migrate", file) for file in (old, lab.folder / "missing.db", target.file)]

    assert [result.returncode for result in results] == [1, 1, 1]
    assert "is damaged" in results[0].stderr
    assert "CREATE TABLE" not in target.dump()
