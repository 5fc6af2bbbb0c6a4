"""What the access `helpdesk` may do, and whom it can't reach."""

import json
import re
from urllib.parse import quote

import pytest

from harness.assertions import assert_carries_both_ways
from harness.commands import json_output
from harness.configuration import rule, token_entry
from harness.devices import Device, issue_key, try_activation
from harness.helpdesk import HELPDESK, HELPDESK_TOKEN, admin_token_entry, as_helpdesk, helpdesk_gateway, helpdesk_key
from harness.openapi import OPERATIONS
from harness.processes import SALLYPORT, run
from harness.scripted import Listener
from harness.sign_in import Site
from harness.waiting import wait_until

pytest_plugins = ["harness.sign_in"]


def add_user(gateway, user, *groups, **settings):
    gateway.admin.api("POST", "users", {"user": user, "groups": groups, **settings})


def audited(gateway, actor):
    return [entry["action"] for entry in gateway.admin.api("GET", f"audit?actor={actor}")["entries"]]


def assert_protected(gateway, user):
    key = as_helpdesk(gateway, "POST", "access-keys", {"user": user})
    block = as_helpdesk(gateway, "POST", f"users/{quote(user)}/devices/block")
    assert [(each.status, b"is protected" in each.body) for each in (key, block)] == [(403, True)] * 2, user
    assert gateway.admin.api("GET", f"person?user={quote(user)}")["isProtected"]


def test_it_may_read_everything_and_change_nothing_else(lab):
    gateway = helpdesk_gateway(lab)
    device = Device(gateway)
    device.apply_action("lock")
    values = {"id": device.id, "user": "erin", "group": "staff"}
    allowed = {"POST access-keys", "POST devices/{id}/log-request", "POST devices/{id}/log-detail"}

    for operation in OPERATIONS.keys() - allowed:
        method, template = operation.split()
        for action in ["unblock", "lock", "wipe", "Block"] if "{action}" in template else [None]:
            path = template.format(**values, action=action)
            status = as_helpdesk(gateway, method, path).status
            assert status == (gateway.admin.request("GET", f"/api/v1/{path}").status if method == "GET" else 403), path

    assert audited(gateway, "hank") == []
    assert device.view()["state"] == "locked"
    assert as_helpdesk(gateway, "GET", "devices").headers["sallyport-access"] == "helpdesk"


@pytest.mark.usefixtures("either_database")
def test_it_blocks_a_device_and_gives_its_user_another(lab):
    origin = Listener(lab)
    gateway = helpdesk_gateway(lab, servers=[rule(origin)])
    add_user(gateway, "Erin", "staff")
    lost, other = Device(gateway, "Erin", ["vpn"]), Device(gateway, "Erin", [])
    _, peer = lost.tunnel(origin)

    assert as_helpdesk(gateway, "POST", f"devices/{lost.id}/block").status == 200
    assert peer.read_until_closed() == b""
    assert as_helpdesk(gateway, "POST", "devices/nosuch/block").status == 404
    assert as_helpdesk(gateway, "POST", "users/erin/devices/block").status == 200
    assert other.view()["state"] == "blocked"

    key = helpdesk_key(gateway, "ERIN")
    assert (key["user"], key["isFromHelpdesk"]) == ("Erin", True)
    activation = json.loads(try_activation(gateway, key["accessKey"]).body)
    assert gateway.admin.api("GET", f"devices/{activation['device']}")["groups"] == ["staff"]
    assert audited(gateway, "hank") == ["access-key.new", *["device.block"] * 3]


def test_its_key_makes_no_user_carries_no_group_and_serves_no_leaver(lab):
    gateway = helpdesk_gateway(lab)
    for user in ("erin", "disabled", "deleted"):
        add_user(gateway, user)
    add_user(gateway, "ended", until="2020-01-01")
    gateway.admin.api("POST", "user-syncs", {"users": [{"user": "inactive"}]})
    gateway.admin.api("POST", "user-syncs", {"users": [{"user": "inactive", "enabled": False}], "force": True})
    gateway.admin.api("POST", "users/disabled/disable")
    gateway.admin.api("DELETE", "users/deleted")

    for status, body in [
        (403, {"user": "nobody"}),
        (403, {"user": "tina"}),
        (403, {"user": "erin", "groups": ["staff"]}),
        (403, {"users": [{"user": "erin", "groups": ["staff"]}]}),
        (403, {"users": [{"user": "erin"}], "groups": ["staff"]}),
        (403, {"users": [{"user": "erin"}, {"user": "nobody"}]}),
        (403, {"users": [{"user": "erin"}] * 101}),
        (403, {"user": "erin", "lifetime": 7 * 86400 + 1}),
        *((409, {"user": user}) for user in ("disabled", "deleted", "ended", "inactive")),
    ]:
        assert as_helpdesk(gateway, "POST", "access-keys", body).status == status, body

    assert gateway.admin.api("GET", "access-keys") == {"accessKeys": []}
    assert gateway.admin.request("GET", "/api/v1/users/nobody").status == 404
    assert as_helpdesk(gateway, "POST", "access-keys", {"user": "erin", "groups": [], "lifetime": 60}).status == 200


def test_it_revokes_only_its_own_keys(lab):
    gateway = helpdesk_gateway(lab)
    foreign = issue_key(gateway)
    own = helpdesk_key(gateway, "erin")

    assert [as_helpdesk(gateway, "DELETE", f"access-keys/{key['id']}").status for key in (foreign, own)] == [403, 200]

    for state, key in [("unused", foreign), ("revoked", own)]:
        assert [each["id"] for each in gateway.admin.api("GET", f"access-keys?state={state}")["accessKeys"]] == [
            key["id"]
        ]


def test_everybody_with_console_access_is_protected_in_whatever_way_they_have_it(lab):
    gateway = Site(lab).gateway
    lists = {
        "full": ["group:Admins", "user:olga"],
        "helpdesk": ["group:desk"],
        "read_only": ["user:rita", "group:eyes"],
    }
    gateway.reload(
        admin={
            "tokens": [HELPDESK, admin_token_entry("Robot", "read-only", "robot's")],
            "sign_in": {"url": f"http://127.0.0.1:{gateway.admin.port}", **lists},
            "protected": ["group:finance", "user:ceo"],
        },
        groups={"eyes": ["CONFIGURED", "formerly-configured"]},
        clients={"tokens": [token_entry("its token", "By-Token", "finance")]},
    )
    by_group = {"boss": "admins", "colleague": "DESK", "auditor": "eyes", "clerk": "finance", "temp": "desk"}
    by_name = ["Olga", "rita", "CEO", "hank", "robot", "admin", "configured", "by-token", "formerly-configured"]
    for user, group in by_group.items():
        add_user(gateway, user, group)
    for user in [*by_name, "by-device", "by-key", "ordinary"]:
        add_user(gateway, user, "staff")
    Device(gateway, "by-device", ["finance"])
    issue_key(gateway, "by-key", ["finance"])

    for user in [*by_group, *by_name, "by-device", "by-key", "BOSS"]:
        assert_protected(gateway, user)

    for user in ("rita", "robot", "formerly-configured"):
        gateway.admin.api("PATCH", f"users/{user}", {"name": f"renamed {len(user)}"})
        assert_protected(gateway, f"renamed {len(user)}")

    gateway.admin.api("PATCH", "groups/desk", {"until": "2020-01-01"})
    wait_until(lambda: gateway.admin.api("GET", "users/temp")["groups"] == [], "the group to end")
    assert_protected(gateway, "temp")
    assert helpdesk_key(gateway, "ordinary")["groups"] == ["staff"]


def test_a_protected_users_tunnel_outlasts_a_refused_block(lab):
    origin = Listener(lab)
    gateway = helpdesk_gateway(lab, {"protected": ["user:erin"]}, servers=[rule(origin)])
    device = Device(gateway)
    tunnel = device.tunnel(origin)

    assert as_helpdesk(gateway, "POST", f"devices/{device.id}/block").status == 403

    assert_carries_both_ways(*tunnel)


@pytest.mark.usefixtures("either_database")
def test_its_key_is_refused_once_the_user_has_become_protected(lab):
    gateway = helpdesk_gateway(lab, {"protected": ["group:finance"]})
    add_user(gateway, "erin", "staff")
    first, second = (helpdesk_key(gateway, "erin")["accessKey"] for _ in range(2))
    of_administrator = issue_key(gateway, groups=[])["accessKey"]

    gateway.admin.api("PATCH", "users/erin/groups", {"add": ["finance"]})
    assert try_activation(gateway, first).status == 403
    gateway.process.wait_for_output("is from the helpdesk, and its user is protected by now")

    gateway.admin.api("PATCH", "users/erin/groups", {"remove": ["finance"]})
    assert try_activation(gateway, first).status == 200

    gateway.reload(admin={"tokens": [HELPDESK, admin_token_entry("erin", "full", "erin's")]})
    assert try_activation(gateway, second).status == 403
    assert try_activation(gateway, of_administrator).status == 200


def test_the_commands_work_with_its_token(lab):
    gateway = helpdesk_gateway(lab)
    device = Device(gateway)

    def as_hank(*arguments):
        return run("env", f"SALLYPORT_ADMIN_TOKEN={HELPDESK_TOKEN}", SALLYPORT, *arguments, "--config", gateway.file)

    assert as_hank("access-key", "new", "erin").returncode == 0
    assert as_hank("device", "block", device.id).returncode == 0
    assert "this needs full access" in as_hank("device", "unblock", device.id).stderr
    assert audited(gateway, "hank") == ["device.block", "access-key.new"]


def test_token_new_makes_a_token_for_it(lab):
    gateway = helpdesk_gateway(lab)
    made = json_output(gateway, "token", "new", "hanna", "--admin", "helpdesk")
    assert re.fullmatch(r'- \{name: "hanna", access: helpdesk, sha256: \w{64}}', made["entry"])

    gateway.reload(admin={"tokens": [{key: made[key] for key in ("name", "access", "sha256")}]})

    assert gateway.admin.get("/api/v1/users", made["token"]).headers["sallyport-access"] == "helpdesk"
