"""A registry that an earlier release wrote opens whole. The files in fixtures/ never change."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import jwt
import pytest

from harness.channels import OK, Channel, Events, Sender, channel_gateway, list_channels
from harness.configuration import rule
from harness.devices import Device, call, database_of, try_activation
from harness.origins import Nginx
from harness.scripted import Http1Origin

# Each user of the fixture has one device.
STATES = {"active": "active", "blocked": "blocked", "locked": "locked", "pending": "wipe_pending", "wiped": "wiped"}
UNUSED_ACCESS_KEY = "hegn3tkrybsi4ba"
UNLOCK_KEY = "cfsjkhamqgx6tbg"
AUDIT_ENTRIES = 23
# From format 2 on, the active device has these channels. The first has a queue, and the second a ping address.
MAIL_TOKEN = "m5sh8cys3fi2q3ghuvg2m6vfcffzmra7"
PINGED_TOKEN = "946fxfifnyc29radrpxazdqqnpfn9cuq"


def install(lab, number, statement, *values):
    """Copies a fixture into place, and runs a statement that adds what a fixture can't hold."""
    database = database_of(lab)
    database.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parent / f"fixtures/registry-{number}.db", database)
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(statement, values)


@pytest.mark.parametrize("number", [1, 2])
def test_devices_keys_and_the_audit_log(lab, own_pki, number):
    # The repository holds no private key, so this one joins the file here, in the form that the format has.
    signing_key = Path(own_pki.key("alice")).read_text()
    install(lab, number, "INSERT INTO signing_keys VALUES (1, ?, unixepoch())", signing_key)
    origin = Nginx(lab, "https", extra="add_header x-assertion $http_sallyport_assertion;")
    gateway = channel_gateway(lab, servers=[rule(origin, allow="group:Zürich", identity="assertion", tls="upgrade")])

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
    assertion = clients["active"].get(origin.url()).headers["x-assertion"]
    claims = jwt.decode(assertion, public_key, ["ES256"], options={"verify_aud": False})
    assert claims["groups"] == ["Zürich", "staff"]
    assert call(clients["locked"], "POST", "unlock", {"unlockKey": UNLOCK_KEY}).whole_response().status == 200
    assert try_activation(gateway, UNUSED_ACCESS_KEY).status == 200
    channel = Channel(Device(gateway))
    channel.send(b"new")
    assert channel.events().message() == (1, b"new")


def test_channels_of_format_2(lab, own_pki):
    origin = Http1Origin(lab)
    install(lab, 2, "UPDATE channels SET ping_url = ? WHERE ping_url IS NOT NULL", origin.url())
    gateway = channel_gateway(lab, servers=[rule(origin)])

    mail, pinged = list_channels(gateway)

    assert (mail["name"], mail["user"], mail["queuedMessages"], mail["queuedBytes"]) == ("mail", "active", 2, 256)
    assert ("name" in pinged, pinged["pingFailure"]) == (False, 601)
    assert origin.next_exchange().read_request().headers["x-good-gnp-token"] == PINGED_TOKEN
    assert Sender(gateway.backend, MAIL_TOKEN).notify(b"new") == OK
    own_pki.issue_client(mail["device"], "device-ca")
    events = Events(call(gateway.client("h2", certificate=mail["device"]), "GET", f"push/channels/{MAIL_TOKEN}/events"))
    assert [events.message() for _ in range(3)] == [(2, b""), (3, bytes(range(256))), (4, b"new")]
