"""A registry that an earlier release wrote opens whole. The files in fixtures/ never change."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import jwt

from harness.configuration import rule
from harness.devices import call, database_of, registry_gateway, try_activation
from harness.origins import Nginx

# Each user of the fixture has one device.
STATES = {"active": "active", "blocked": "blocked", "locked": "locked", "pending": "wipe_pending", "wiped": "wiped"}
UNUSED_ACCESS_KEY, UNLOCK_KEY, AUDIT_ENTRIES = "hegn3tkrybsi4ba", "cfsjkhamqgx6tbg", 23


def test_format_1(lab, own_pki):
    database = database_of(lab)
    database.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parent / "fixtures/registry-1.db", database)
    # The repository holds no private key, so this one joins the file here, in the form that the format has.
    signing_key = Path(own_pki.key("alice")).read_text()
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("INSERT INTO signing_keys VALUES (1, ?, unixepoch())", [signing_key])
    origin = Nginx(lab, "https", extra="add_header x-assertion $http_sallyport_assertion;")
    gateway = registry_gateway(lab, servers=[rule(origin, allow="group:Zürich", identity="assertion", tls="upgrade")])

    devices = {device["user"]: device for device in gateway.admin.api("GET", "devices")["devices"]}
    assert {user: device["state"] for user, device in devices.items()} == STATES | {"left": "active"}
    assert {(device["appVersion"], device["libraryVersion"]) for device in devices.values()} == {("1.0", "0.1")}
    assert len(gateway.admin.api("GET", "audit")["entries"]) == AUDIT_ENTRIES
    states = sorted(key["state"] for key in gateway.admin.api("GET", "access-keys")["accessKeys"])
    assert states == ["revoked", "unused"] + ["used"] * 6

    clients = {}
    for user, device in devices.items():
        own_pki.issue_client(device["id"], "device-ca")
        clients[user] = gateway.client("h2", certificate=device["id"])
    assert [user for user, client in clients.items() if client.get(origin.url()).status == 200] == ["active"]
    public_key = jwt.get_algorithm_by_name("ES256").prepare_key(signing_key).public_key()
    assertion = clients["active"].get(origin.url()).fields["x-assertion"]
    claims = jwt.decode(assertion, public_key, ["ES256"], options={"verify_aud": False})
    assert claims["groups"] == ["Zürich", "staff"]
    assert call(clients["locked"], "POST", "unlock", {"unlockKey": UNLOCK_KEY}).whole_response().status == 200
    assert try_activation(gateway, UNUSED_ACCESS_KEY).status == 200
