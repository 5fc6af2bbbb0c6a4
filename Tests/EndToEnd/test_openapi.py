"""docs/openapi.yaml, compared with the server."""

import hashlib
import os
import re
import signal

from jsonschema import Draft202012Validator

from harness.channels import Channel, channel_gateway
from harness.configuration import change_configuration, rule
from harness.device_logs import UploadingDevice
from harness.devices import APP, Device, new_key, request_for
from harness.directories import Slapd, ldap_section
from harness.gateway import Gateway
from harness.openapi import DOCUMENT, OPERATIONS, CheckedClient
from harness.origins import ClosedPort, Nginx
from harness.registry_sql import sql
from harness.scripted import Listener
from harness.sources import source_path
from harness.waiting import wait_until

READER = {"name": "helpdesk", "access": "read-only", "sha256": hashlib.sha256(b"reader").hexdigest()}
# The one status that this file does not provoke. It takes a failing disk, which test_registry_faults.py has.
NOT_PROVOKED = 503
LARGEST_BODIES = {
    "POST access-keys": 8 << 20,
    "POST devices": 32 << 10,
    "POST devices/{id}/log-detail": 32 << 10,
    "POST directory-syncs": 32 << 10,
    "POST user-syncs": 30 << 20,
    "POST users": 512 << 10,
    "PATCH users/{user}": 32 << 10,
    "PUT users/{user}/groups": 512 << 10,
    "PATCH users/{user}/groups": 512 << 10,
    "PATCH groups/{group}": 32 << 10,
}


def objects_in(node):
    if isinstance(node, dict) and node.get("type") == "object":
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from objects_in(child)


def documenting(status):
    return [name for name, operation in OPERATIONS.items() if str(status) in operation["responses"]]


def placeholders(name, **changes):
    values = {"id": "nosuch", "user": "nobody", "group": "none", "action": "block"} | changes
    return {key: values[key] for key in re.findall(r"{(\w+)}", name)}


def test_it_has_the_routes_of_the_server_and_no_other():
    source = source_path("AdminRoute.swift").read_text()
    routes = re.findall(r'AdminRoute\(\.(\w+), "/api/v1/([^"]+)"', source)

    documented = [re.sub(r"{\w+}", "*", name) for name in OPERATIONS]

    assert sorted(documented) == sorted(f"{method.upper()} {path}" for method, path in routes)


def test_its_schemas_are_valid_and_closed():
    schemas = DOCUMENT["components"]["schemas"]
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)

    still_open = [each for each in objects_in(DOCUMENT) if each.get("additionalProperties") is not False]
    assert still_open == [schemas["Explanation"]]


def test_every_operation_gives_its_documented_answers(lab):
    web = Nginx(lab, "https")
    dead = ClosedPort(lab)
    quiet = Listener(lab)
    gateway = channel_gateway(lab, servers=[rule(web, dead, quiet)], admin={"tokens": [READER]})
    device = Device(gateway, libraryVersion="0.1")
    client = CheckedClient()
    assert [device.client().get(url).status for url in (web.url(), dead.url(), "http://no.test/")] == [200, 502, 403]
    device.tunnel(quiet)

    def call(*arguments, **keywords):
        return client.call(gateway, *arguments, **keywords)

    check_traffic(call, web)
    check_helpdesk(call, device, web)
    check_reports(call, web)
    check_access_keys(call)
    check_channels(call, device, dead)
    assert call("GET compliance", user="erin", app=APP, after="0", limit=1)["devices"]
    call("GET compliance", 400, limit="many")
    check_devices(call, device)
    check_users(call, lab)
    check_logs(call, gateway)
    check_passwords(call, gateway)
    check_syncs(call, gateway)
    check_common_refusals(call)
    without_registry = Gateway(lab)
    for name in documenting(404):
        client.call(without_registry, name, 404, **placeholders(name))
    check_operations(call, gateway)

    documented = {(name, int(status)) for name, each in OPERATIONS.items() for status in each["responses"]}
    assert client.seen == {(name, status) for name, status in documented if status != NOT_PROVOKED}


def check_traffic(call, web):
    wait_until(lambda: len(call("GET transactions")["transactions"]) == 3, "the records")
    wanted = {"user": "erin", "server": web.authority, "kind": "request", "outcome": "ok", "limit": 5, "after": "0"}
    assert len(call("GET transactions", **wanted)["transactions"]) == 1
    assert {server["isHealthy"] for server in call("GET servers")["servers"]} == {True, False}
    assert call("GET explain", target=web.authority, user="erin", group=["staff"], app=APP)["isAllowed"]
    call("GET explain", 400, user="erin")
    (tunnel,) = call("GET tunnels", user="erin")["tunnels"]
    call("DELETE tunnels/{id}", id=tunnel["id"])
    wait_until(lambda: any("p50" in each for each in call("GET overview")["samples"]), "a sample", interval=0.2)


def check_helpdesk(call, device, web):
    assert call("GET search", text="eri")["devices"]
    assert call("GET person", user="erin")["groups"]
    assert "next" in call("GET rules", search="staff", target=web.authority, limit=1)
    assert call("GET explain", target=web.authority, user="erin", device=device.id)["isAllowed"]
    assert call("GET audit", search="erin")["entries"]
    assert call("GET access-keys", state="used")["accessKeys"]


def check_reports(call, web):
    assert call("GET who-can", target=web.url(), method="GET")["users"]
    assert call("GET who-can", target="no.test")["refusal"]
    assert call("GET report", user="erin", server=web.authority, outcome="reached", since="1d", until="0d")["access"]
    for grouping in "device", "server", "day", "app", "version", "os":
        assert len(call("GET report", by=grouping)) == 3
    call("GET report", 400, by="colour")
    (incident,) = call("GET incidents", user="erin", server="no.test", kind="refused", limit=1)["incidents"]
    assert call("GET incidents", reference=incident["id"])["incidents"] == [incident]


def check_access_keys(call):
    key = call("POST access-keys", body={"user": "frank", "groups": ["staff"], "app": APP, "lifetime": 60})
    call("POST access-keys", body={"users": [{"user": "gina", "groups": ["sales"]}]})
    assert call("GET access-keys", after=call("GET access-keys", limit=1)["next"])["accessKeys"]
    assert call("DELETE access-keys/{id}", id=key["id"])["state"] == "revoked"
    (used,) = call("GET access-keys", user="erin")["accessKeys"]
    call("DELETE access-keys/{id}", 409, id=used["id"])
    call("DELETE access-keys/{id}", 404, id="nosuch")


def check_channels(call, device, dead):
    Channel(device, name="mail").check(ping=dead.url())
    wait_until(lambda: "pingFailure" in call("GET channels", device=device.id)["channels"][0], "a failed ping")
    assert call("GET channels", after=call("GET channels", user="erin", limit=1)["next"]) == {"channels": []}


def check_devices(call, device):
    order = {"user": "hal", "groups": ["staff"], "app": APP, "appVersion": "2", "lifetime": 60}
    call("GET devices/{id}", id=call("POST devices", body=order | {"csr": request_for(new_key())})["device"])
    assert "next" in call("GET devices", app=APP, state="active", limit=1)
    assert [each["user"] for each in call("GET devices", expiring="true")["devices"]] == ["hal"]
    assert call("GET relay-settings")["match"]
    call("POST devices/{id}/unlock-key", 409, id=device.id)
    for action, state in {"block": "blocked", "unblock": "active", "lock": "locked"}.items():
        assert call("POST devices/{id}/{action}", id=device.id, action=action)["state"] == state
    call("POST devices/{id}/unlock-key", id=device.id)
    device.view("?machineId=one")
    (entry,) = call("POST devices/{id}/machine/{action}", id=device.id, action="unblock")["devices"]
    assert call("GET devices", machine=entry["machine"])["devices"] == [entry]
    call("POST users/{user}/devices/{action}", user="erin", action="wipe")
    device.call("POST", "wiped")
    assert call("GET devices/{id}", id=device.id)["state"] == "wiped"
    assert "next" in call("GET audit", actor="admin", subject=device.id, limit=2)


def check_passwords(call, gateway):
    device = Device(gateway, "paul", libraryVersion="0.2.0")
    call("POST devices/{id}/expire-password", 409, id=device.id)
    gateway.reload(registry={"store_password": {"required": True}})
    assert call("POST devices/{id}/expire-password", id=device.id)["canExpirePassword"]


def check_logs(call, gateway):
    device = UploadingDevice(gateway, "lena")
    call("POST devices/{id}/log-request", 409, id=device.id)
    call("POST devices/{id}/log-detail", 409, id=device.id, body={"duration": 60})
    gateway.reload(registry={"device_logs": True})
    call("POST devices/{id}/log-detail", id=device.id, body={"duration": 60})
    log = call("POST devices/{id}/log-request", id=device.id)
    call("GET logs/{id}", 409, id=log["id"])
    device.upload(device.view()["logs"]["request"], b"text\n")
    assert "next" in call("GET logs", user="lena", device=device.id, limit=1)
    assert call("GET logs/{id}", id=log["id"]) == "text\n"
    call("GET logs/{id}", 403, token="reader", id=log["id"])
    call("DELETE logs/{id}", id=log["id"])


def check_users(call, lab):
    call("PUT users/{user}/groups", user="hal", body={"groups": ["ops"]})
    call("POST users/{user}/disable", user="hal")
    assert call("GET disabled-users", limit=1) == {"users": ["hal"], "next": "hal"}
    call("POST access-keys", 409, body={"user": "hal"})
    call("POST devices", 409, body={"user": "hal", "app": APP, "csr": request_for(new_key())})
    call("POST users/{user}/enable", user="hal")
    call("POST users", body={"user": "ivy", "groups": ["ops"], "until": "2100-01-01"})
    call("POST users", 409, body={"user": "IVY"})
    assert "next" in call("GET users", search="i", source="local", limit=1)
    assert call("GET users/{user}", user="hal")["devices"]
    call("PATCH users/{user}", user="ivy", body={"name": "ivo", "until": "never"})
    call("PATCH users/{user}", 409, user="ivo", body={"name": "hal"})
    call("PATCH users/{user}/groups", user="ivo", body={"add": ["hr"], "remove": ["ops"]})
    call("PATCH groups/{group}", group="hr", body={"until": "2100-01-01"})
    assert "next" in call("GET groups", limit=1)
    sql(lab, "UPDATE account_groups SET source = 'ldap' WHERE name = 'hr'")
    call("PATCH users/{user}/groups", 409, user="ivo", body={"remove": ["hr"]})
    call("DELETE users/{user}", user="ivo")


def check_syncs(call, gateway):
    names = ["jo", "kai", "liv", "mo"]
    call("POST user-syncs", body={"users": [{"user": name, "groups": ["ops"], "enabled": True} for name in names]})
    call("POST user-syncs", 409, body={"users": [{"user": "jo"}], "disableMissing": True})
    company = Slapd(gateway.lab).new_company(*names)
    gateway.reload(directory=ldap_section(gateway.lab, company.settings))
    call("POST directory-syncs", body={"dryRun": False, "force": False})
    assert call("GET directory-syncs/latest")["result"] == "ok"
    company.editor.delete(*map(company.user, names[1:]))
    call("POST directory-syncs", 409, body={})
    company.editor.delete(company.user("jo"))
    call("POST directory-syncs", 502, body={})
    assert call("GET directory-syncs/latest")["result"] == "failed"


def check_common_refusals(call):
    for name in OPERATIONS:
        call(name, 401, token="unknown", **placeholders(name))
        if not name.startswith("GET"):
            call(name, 403, token="reader", **placeholders(name))
    for name, size in LARGEST_BODIES.items():
        # With its quotes it is one byte over, so all of it is sent before the answer comes.
        call(name, 413, body="x" * (size - 1), **placeholders(name))
    for name in documenting(400):
        if "requestBody" in OPERATIONS[name]:
            call(name, 400, body=[] if name == "POST directory-syncs" else {}, **placeholders(name))
        elif name != "GET report":
            call(name, 400, **placeholders(name, user="x" * 257) or {"limit": "many"})


def check_operations(call, gateway):
    call("POST signing-keys")
    assert [node["isAnswering"] for node in call("GET nodes")["nodes"]] == [True]
    change_configuration(gateway.file, wrokers=2)
    call("POST reload", 422)
    call("POST upgrade", 409)
    assert "reloadError" in call("GET overview")
    change_configuration(gateway.file, wrokers=None, servers=[])
    call("POST reload")
    call("GET relay-settings", 409)
    gateway.lab.callback(os.kill, call("POST upgrade")["pid"], signal.SIGKILL)
    assert gateway.process.wait_for_exit() == 0
