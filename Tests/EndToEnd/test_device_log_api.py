"""What the gateway takes and keeps of devices' logs, and who may ask for and read them."""

import json

import pytest

from harness.commands import command
from harness.device_logs import PART, UploadingDevice, download, listed_logs, logs_gateway, received
from harness.devices import Device, call, registry_gateway
from harness.helpdesk import HELPDESK, admin_token_entry, as_helpdesk
from harness.registry_sql import sql
from harness.small_disk import SmallDisk
from harness.waiting import wait_until

SMALL = {"size": "128KiB", "per_device": "128KiB", "total_size": "512KiB"}


def ask(gateway, device, order="log-request", body=None):
    return gateway.admin.request("POST", f"/api/v1/devices/{device.id}/{order}", body=body)


def audited(gateway):
    entries = gateway.admin.api("GET", "audit?subject=erin")["entries"]
    return [(each["actor"], each["action"]) for each in reversed(entries) if each["action"].startswith("device.log")]


@pytest.mark.usefixtures("either_database")
def test_orders_are_in_the_view_until_they_are_answered_or_withdrawn(lab):
    gateway = logs_gateway(lab, {"max_detail": "1h"})
    device = UploadingDevice(gateway)
    views = (view["logs"] for view in device.watch())
    assert next(views) == {"size": 2 << 20, "maxDetail": 3600}

    withdrawn = json.loads(ask(gateway, device).body)
    assert "request" in next(views)
    gateway.admin.api("DELETE", f"logs/{withdrawn['id']}")
    assert "request" not in next(views)
    ask(gateway, device)
    name = next(views)["request"]
    received(device.begin(name, 10))
    assert "request" not in next(views)
    received(device.call("POST", "logs/cancel", {"id": name}))
    assert ask(gateway, device, "log-detail", {"duration": 3601}).status == 400
    ask(gateway, device, "log-detail", {"duration": 60})
    detail = next(views)["detail"]
    ask(gateway, device, "log-detail", {"duration": 0})

    assert detail["end"] - detail["start"] == 60
    assert "detail" not in next(views)
    assert listed_logs(gateway) == []
    actions = ["request", "delete", "request", "cancel", "detail", "detail-off"]
    assert [action for _, action in audited(gateway)] == [f"device.log-{action}" for action in actions]


@pytest.mark.usefixtures("either_database")
def test_parts_count_only_in_their_order_and_size(lab):
    gateway = logs_gateway(lab, SMALL)
    device = UploadingDevice(gateway)
    other = UploadingDevice(gateway, "frank")
    first = b"a" * PART

    assert [device.begin("u", size).status for size in (-1, 2 * PART + 1, 1 << 62)] == [400, 413, 413]
    assert [device.begin(name, 1).status for name in ("x" * 65, "a\0b")] == [400, 400]
    assert device.send("u", 0, first).status == 404
    received(device.begin("u", PART + 1))
    assert other.send("u", 0, first).status == 404
    assert device.send("u", 0, b"short").status == 400
    assert [received(device.send("u", offset, first)) for offset in (-1, PART, 0, 0)] == [0, 0, PART, PART]
    assert received(device.begin("u", PART + 1)) == PART
    assert device.begin("u", PART).status == 409
    assert device.send("u", PART, b"bb").status == 400
    assert [received(device.send("u", offset, b"b")) for offset in (PART, PART + 1)] == [PART + 1] * 2
    received(device.call("POST", "logs/cancel", {"id": "u"}))

    assert [download(gateway, log) for log in listed_logs(gateway)] == [first + b"b"]


def test_every_device_may_upload_but_a_wiped_one(lab):
    gateway = logs_gateway(lab)
    device = UploadingDevice(gateway)

    for action in "block", "lock":
        device.apply_action(action)
        device.upload(action, b"text\n")
    gateway.admin.api("POST", "users/erin/disable")
    device.upload("disabled", b"text\n")
    received(device.begin("unfinished", 1))
    device.apply_action("wipe")

    assert [device.begin("wiped", 1).status, device.send("unfinished", 0, b"x").status] == [403, 403]
    assert b"wiped" in ask(gateway, device).body
    assert call(gateway.client("h2"), "POST", "logs/begin", {"id": "u", "size": 1}).whole_response().status == 403
    assert len(listed_logs(gateway)) == 4


def test_a_certificate_that_is_past_renewal_uploads_nothing(lab):
    device = UploadingDevice(registry_gateway(lab, {"device_logs": True, "certificate_lifetime": "1s", "grace": "0s"}))

    wait_until(lambda: b"certificate of an activated" in device.send("u", 0, b"x").body, "the refusal", interval=0.2)


def test_a_device_that_keeps_no_log_is_served_and_cannot_be_asked(lab):
    gateway = logs_gateway(lab)
    released = Device(gateway, libraryVersion="0.1.0")
    exported = Device.exported(gateway, 3600)

    for device, reason in (released, "version 0.1.0 of the client library"), (exported, "not run Sallyport's client"):
        assert device.view()["state"] == "active"
        assert ask(gateway, device, "log-detail", {"duration": 60}).status == 409
        assert reason in command(gateway.file, "device-log", "request", device.id).stderr


def test_without_the_setting_the_gateway_takes_no_log(lab):
    gateway = logs_gateway(lab, False)
    device = UploadingDevice(gateway)

    assert "logs" not in device.view()
    for response in (
        device.begin("u", 1),
        ask(gateway, device),
        ask(gateway, device, "log-detail", {"duration": 1 << 62}),
    ):
        assert (response.status, b"registry.device_logs is off" in response.body) == (409, True)


def test_the_helpdesk_reaches_all_but_protected_users_and_a_reader_only_lists(lab):
    admin = {"tokens": [HELPDESK, admin_token_entry("rita", "read-only", "reader")], "protected": "user:boss"}
    gateway = logs_gateway(lab, admin=admin)
    devices = [UploadingDevice(gateway, user) for user in ("boss", "erin")]
    for device in devices:
        device.upload("u", b"text\n")
    erins, bosses = (f"logs/{log['id']}" for log in listed_logs(gateway))

    def as_reader(method, path):
        return gateway.admin.request(method, f"/api/v1/{path}", "reader")

    def readable(response):
        return [log["isReadable"] for log in json.loads(response.body)["logs"]]

    assert readable(as_helpdesk(gateway, "GET", "logs")) == [True, False]
    assert readable(as_reader("GET", "logs")) == [False, False]
    assert [as_helpdesk(gateway, "GET", path).status for path in (bosses, erins)] == [403, 200]
    for order, body in ("log-request", None), ("log-detail", {"duration": 60}):
        assert [as_helpdesk(gateway, "POST", f"devices/{each.id}/{order}", body).status for each in devices] == [
            403,
            200,
        ]
    assert as_helpdesk(gateway, "DELETE", erins).status == 403
    assert [as_reader("GET", erins).status, as_reader("POST", f"devices/{devices[1].id}/log-request").status] == [
        403
    ] * 2
    assert audited(gateway) == [("hank", f"device.log-{action}") for action in ("read", "request", "detail")]


def test_a_log_cannot_command_a_terminal_or_a_browser(lab):
    gateway = logs_gateway(lab)
    UploadingDevice(gateway).upload("u", b"\x1b[2J\r\x9b\xe2\x80\xae\0<b>\n")
    (log,) = listed_logs(gateway)

    headers = gateway.admin.request("GET", f"/api/v1/logs/{log['id']}").headers

    assert command(gateway.file, "device-log", "get", log["id"]).stdout == "?[2J??????<b>\n"
    assert headers["content-type"].startswith("text/plain")
    assert (headers["x-content-type-options"], headers["content-disposition"][:11]) == ("nosniff", "attachment;")


def test_a_device_that_floods_keeps_to_its_share_and_can_still_renew(lab):
    gateway = logs_gateway(lab, SMALL)
    UploadingDevice(gateway, "frank").upload("u", b"text\n")
    device = UploadingDevice(gateway)

    statuses = {device.begin(f"u{number}", PART).status for number in range(40)}

    assert statuses == {200, 429}
    assert [log["user"] for log in listed_logs(gateway)] == ["erin", "erin", "frank"]
    device.renew()


@pytest.mark.usefixtures("either_database")
def test_a_lower_total_and_the_retention_free_what_is_kept(lab):
    gateway = logs_gateway(lab, SMALL)
    devices = [UploadingDevice(gateway, f"user{number}") for number in range(5)]
    for device in devices:
        device.upload("u", bytes(PART))
    ask(gateway, devices[0])

    gateway.reload(registry={"device_logs": {"size": "64KiB", "per_device": "64KiB", "total_size": "256KiB"}})
    wait_until(lambda: sql(lab, "SELECT count(*) FROM device_log_parts") == 4, "the oldest log to go", interval=0.1)
    assert [log["user"] for log in listed_logs(gateway)] == ["user0", "user4", "user3", "user2", "user1"]
    gateway.reload(registry={"device_logs": {"retention": "1s"}})

    wait_until(lambda: sql(lab, "SELECT count(*) FROM device_logs") == 0, "all logs to go", interval=0.1)
    assert sql(lab, "SELECT count(*) FROM device_log_parts") == 0
    wait_until(lambda: "request" not in devices[0].view()["logs"], "the request to end")


def test_a_full_disk_refuses_a_part_and_still_blocks_reads_and_deletes(lab):
    disk = SmallDisk(lab)
    gateway = logs_gateway(lab, launcher=disk.launcher)
    device = UploadingDevice(gateway)
    device.upload("whole", b"a" * PART)
    received(device.begin("u", 2 * PART))
    disk.fill()

    response = device.send("u", 0, bytes(PART))

    assert (response.status, b"is full" in response.body) == (503, True)
    assert device.apply_action("block")["state"] == "blocked"
    whole = listed_logs(gateway)[1]
    assert download(gateway, whole) == b"a" * PART
    gateway.admin.api("DELETE", f"logs/{whole['id']}")
    disk.clear()
    assert received(device.send("u", 0, bytes(PART))) == PART
