"""Blocking, locking and wiping devices, and disabling users."""

import pytest

from harness.assertions import assert_carries_both_ways, assert_refused, assert_revoked
from harness.configuration import rule, token_entry
from harness.devices import Device, issue_key, new_key, registry_gateway, request_for, try_activation
from harness.origins import Nginx
from harness.scripted import Listener
from harness.sessions import ResumingClient

pytestmark = pytest.mark.usefixtures("either_database")

ACTIONS = [("block", "blocked"), ("lock", "locked"), ("wipe", "wiped")]


@pytest.mark.parametrize(("action", "state"), ACTIONS)
def test_an_action_refuses_one_device_and_tells_it_its_state(lab, protocol, action, state):
    origin = Listener(lab)
    web = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin, web)], workers=2)
    device = Device(gateway)
    other = Device(gateway)
    lost = device.tunnel(origin, protocol)
    kept = other.tunnel(origin)
    connected = device.client()

    device.apply_action(action)

    assert_revoked(gateway, *lost, f"the device is {state}")
    assert_carries_both_ways(*kept)
    assert assert_refused(gateway, connected.get(web.url()), f"device_{state}")["device"] == device.id
    assert device.view()["state"] == state
    for name in "renew", "auth-token":
        response = device.call("POST", name, {"csr": request_for(new_key())})
        assert (response.status, f"device_{state}" in response.headers["proxy-status"]) == (403, True)


def test_a_resumed_session_gets_no_further_than_a_new_one(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    device = Device(gateway)
    client = ResumingClient(gateway, device.name)
    client.get(origin)

    device.apply_action("block")
    assert_refused(gateway, client.get(origin), "device_blocked")
    assert client.has_resumed
    device.apply_action("unblock")
    assert client.get(origin).status == 200


def test_only_its_own_unlock_key_lifts_a_lock_and_only_once(lab):
    gateway = registry_gateway(lab)
    device = Device(gateway)
    other = Device(gateway)
    assert gateway.admin.request("POST", f"/api/v1/devices/{device.id}/unlock-key").status == 409
    gateway.admin.api("POST", "users/erin/devices/lock")
    key, others_key = (each.apply_action("unlock-key")["unlockKey"] for each in (device, other))

    assert device.apply_action("unblock")["state"] == "locked"
    assert device.call("POST", "unlock", {"unlockKey": others_key}).status == 403
    assert device.call("POST", "unlock", {"unlockKey": key.upper()}).status == 200

    assert (device.view()["state"], other.view()["state"]) == ("active", "locked")
    device.apply_action("lock")
    assert device.call("POST", "unlock", {"unlockKey": key}).status == 403


def test_unlocking_lifts_no_block(lab):
    device = Device(registry_gateway(lab))
    device.apply_action("lock")
    device.apply_action("block")

    assert device.call("POST", "unlock", device.apply_action("unlock-key")).status == 200

    assert device.view()["state"] == "blocked"


def test_a_wipe_is_pending_until_the_device_confirms_and_is_final(lab):
    device = Device(registry_gateway(lab))
    assert device.call("POST", "wiped").status == 409

    assert device.apply_action("wipe")["state"] == device.apply_action("unblock")["state"] == "wipe_pending"
    assert device.call("POST", "wiped").status == 200

    assert device.apply_action("wipe")["state"] == "wiped"
    assert device.view()["state"] == "wiped"


def test_disabling_a_user_ends_every_credential_key_and_tunnel(lab):
    origin = Listener(lab)
    user = "alice@corp.example"
    gateway = registry_gateway(lab, servers=[rule(origin)], clients={"tokens": [token_entry("hers", user)]}, workers=2)
    device = Device(gateway, user)
    unused = issue_key(gateway, user)["accessKey"]
    credentials = [{"certificate": device.name}, {"certificate": "alice"}, {"certificate": None, "token": "hers"}]
    clients = [gateway.client("h2", **each) for each in credentials]
    tunnels = [(client.tunnel(origin.authority), origin.accept()) for client in clients]
    kept = Device(gateway, "frank").tunnel(origin)

    assert gateway.admin.api("POST", f"users/{user}/disable") == {"user": user, "devices": 1, "accessKeys": 1}

    assert {tunnel.read_until_closed() for tunnel, _ in tunnels} == {b""}
    assert {(record["outcome"], record["cause"]) for record in gateway.records(3)} == {
        ("revoked", "the user is disabled")
    }
    assert_carries_both_ways(*kept)
    for client in [*clients, *(gateway.client("http/1.1", **each) for each in credentials)]:
        assert_refused(gateway, client.try_tunnel(origin.authority), "user_disabled")
    assert gateway.admin.request("POST", "/api/v1/access-keys", body={"user": user}).status == 409
    assert gateway.admin.api("GET", "disabled-users") == {"users": [user]}

    gateway.admin.api("POST", f"users/{user}/enable")
    assert [client.try_tunnel(origin.authority).status for client in clients] == [200] * 3
    assert try_activation(gateway, unused, user=user).status == 403


def test_a_disabled_users_device_is_still_told_to_wipe(lab):
    gateway = registry_gateway(lab)
    device = Device(gateway)
    gateway.admin.api("POST", "users/erin/disable")
    assert device.view()["state"] == "user_disabled"

    gateway.admin.api("POST", "users/erin/devices/wipe")

    assert device.view()["state"] == "wiped"


def test_a_block_reaches_another_process_on_the_same_registry(lab):
    origin = Listener(lab)
    first = registry_gateway(lab, servers=[rule(origin)])
    device = Device(first)
    tunnel, peer = device.tunnel(origin)

    registry_gateway(lab).admin.api("POST", f"devices/{device.id}/block")

    assert_revoked(first, tunnel, peer, "blocked")


def test_disabling_a_user_revokes_an_unlock_key_and_the_refusal_is_logged(lab):
    gateway = registry_gateway(lab)
    device = Device(gateway)
    device.apply_action("lock")
    key = device.apply_action("unlock-key")

    gateway.admin.api("POST", "users/erin/disable")

    assert device.call("POST", "unlock", key).status == 403
    gateway.process.wait_for_output(f'a call of "unlock" by the device "{device.id}" at 127.0.0.1 got 403')
