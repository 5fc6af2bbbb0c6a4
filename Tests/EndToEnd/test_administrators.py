"""Named admin tokens, the audit log, and paged lists."""

import hashlib

import pytest

from harness.configuration import rule
from harness.devices import APP, Device, new_key, registry_gateway, request_for
from harness.gateway import Gateway
from harness.scripted import Listener

pytestmark = pytest.mark.usefixtures("either_database")

TOKENS = [
    {"name": name, "access": access, "sha256": hashlib.sha256(f"token of {name}".encode()).hexdigest()}
    for name, access in [("olga", "full"), ("helpdesk", "read-only")]
]


def all_pages(gateway, path, name):
    entries = []
    after = ""
    while after is not None:
        page = gateway.admin.api("GET", f"{path}&after={after}")
        entries += page[name]
        after = page.get("next")
    return entries


def test_a_read_only_token_looks_and_changes_nothing(lab):
    gateway = registry_gateway(lab, admin={"tokens": TOKENS})
    device = Device(gateway)

    def status(method, path):
        return gateway.admin.request(method, f"/api/v1/{path}", "token of helpdesk").status

    assert {status("GET", path) for path in ("devices", "audit", "access-keys", "tunnels")} == {200}
    assert {status("POST", path) for path in (f"devices/{device.id}/block", "reload", "access-keys")} == {403}
    assert status("DELETE", "tunnels/0") == 403
    assert device.view()["state"] == "active"


def test_each_action_is_audited_under_its_tokens_name(lab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, admin={"tokens": TOKENS}, servers=[rule(origin)])
    device = Device(gateway)
    gateway.client("h2").tunnel(origin.authority)
    (tunnel,) = gateway.admin.api("GET", "tunnels")["tunnels"]
    key = gateway.admin.api("POST", "access-keys", {"user": "frank"})
    actions = {
        "access-key.new": ("POST", "access-keys", {"user": "gina"}),
        "access-key.revoke": ("DELETE", f"access-keys/{key['id']}", None),
        "device.enrol": ("POST", "devices", {"user": "hal", "app": APP, "csr": request_for(new_key())}),
        "device.block": ("POST", f"devices/{device.id}/block", None),
        "device.lock": ("POST", "users/erin/devices/lock", None),
        "device.unlock-key": ("POST", f"devices/{device.id}/unlock-key", None),
        "user.groups": ("PUT", "users/erin/groups", {"groups": []}),
        "user.disable": ("POST", "users/erin/disable", None),
        "user.enable": ("POST", "users/erin/enable", None),
        "tunnel.close": ("DELETE", f"tunnels/{tunnel['id']}", None),
        "signing-key.new": ("POST", "signing-keys", None),
        "reload": ("POST", "reload", None),
    }

    for method, path, body in actions.values():
        assert gateway.admin.request(method, f"/api/v1/{path}", "token of olga", body).status == 200

    entries = all_pages(gateway, "audit?actor=olga&limit=5", "entries")
    assert [entry["action"] for entry in reversed(entries)] == list(actions)
    history = gateway.admin.api("GET", f"audit?subject={device.id}")["entries"]
    assert [entry["actor"] for entry in history] == ["olga", "olga", "olga", "device"]


def test_without_a_registry_actions_are_audited_on_standard_error(lab):
    gateway = Gateway(lab)

    gateway.reload()

    gateway.process.wait_for_output("audit: reload by admin")
    response = gateway.admin.request("POST", "/api/v1/users/erin/disable")
    assert (response.status, b"without a registry" in response.body) == (404, True)


def test_lists_are_paged_and_filtered(lab):
    gateway = registry_gateway(lab)
    holders = [{"user": f"user{number}", "groups": ["sales"]} for number in range(250)]
    keys = gateway.admin.api("POST", "access-keys", {"users": holders, "groups": ["staff"]})["accessKeys"]
    devices = [Device(gateway, user) for user in ("erin", "erin", "erin", "frank")]
    devices[0].apply_action("block")

    assert [(key["user"], key["groups"]) for key in keys] == [(each["user"], ["sales", "staff"]) for each in holders]
    assert len(gateway.admin.api("GET", "access-keys")["accessKeys"]) == 100
    assert len({key["id"] for key in all_pages(gateway, "access-keys?limit=127", "accessKeys")}) == 254

    def found(query):
        return {entry["id"] for entry in all_pages(gateway, f"devices?limit=2&{query}", "devices")}

    assert found("user=erin") == {device.id for device in devices[:3]}
    assert found("state=blocked") == {devices[0].id}
    assert found("app=other") == set()


def test_keys_for_many_users_are_issued_all_or_none(lab):
    gateway = registry_gateway(lab)
    gateway.admin.api("POST", "users/frank/disable")

    response = gateway.admin.request(
        "POST", "/api/v1/access-keys", body={"users": [{"user": "erin"}, {"user": "frank"}]}
    )

    assert (response.status, b"frank" in response.body) == (409, True)
    assert gateway.admin.api("GET", "access-keys") == {"accessKeys": []}


@pytest.mark.parametrize("path", ["devices/nosuch/block", "devices/nosuch/explode", "users/nobody/devices/wipe"])
def test_an_unknown_device_user_or_action_gets_404(lab, path):
    assert registry_gateway(lab).admin.request("POST", f"/api/v1/{path}").status == 404
