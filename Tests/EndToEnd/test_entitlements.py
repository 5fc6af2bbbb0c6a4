"""Who may use which app, at which version, and what each device is told."""

import json

import pytest

from harness.assertions import assert_carries_both_ways, assert_refused, assert_revoked
from harness.configuration import rule
from harness.devices import APP, Device, call, issue_key, registry_gateway, try_activation
from harness.scripted import Listener

pytestmark = pytest.mark.usefixtures("either_database")

UPDATE_URL = "https://apps.corp.example/mail"


def mail(**settings):
    return {"id": APP, "allow": "group:staff", **settings}


def test_each_device_gets_its_own_view(lab):
    settings = {
        "config": {"sync": {"minutes": 15, "roaming": False}, "code": "007"},
        "overrides": {"allow": "group:hr", "config": {"sync": {"minutes": 5}}},
        "servers": [{"address": "spare.test", "priority": 2}, "mail.test:8443"],
    }
    payroll = {"id": "payroll", "allow": "group:hr", "services": {"id": "pay", "version": "2.0"}, "servers": "pay.test"}
    gateway = registry_gateway(lab, apps=[mail(**settings), payroll], groups={"hr": "frank"})

    erin = Device(gateway).view()
    frank = Device(gateway, "frank").view()

    servers = [{"host": "mail.test", "port": 8443, "priority": 1}, {"host": "spare.test", "priority": 2}]
    assert erin["app"] == {"id": APP, "config": settings["config"], "servers": servers}
    assert (erin["state"], erin["groups"], erin["services"]) == ("active", ["staff"], [])
    assert erin["blockedProtocols"] == ["SSLv3", "TLSv1.0", "TLSv1.1"]
    assert frank["app"]["config"] == {"sync": {"minutes": 5, "roaming": False}, "code": "007"}
    assert frank["services"] == [
        {"id": "pay", "version": "2.0", "app": "payroll", "servers": [{"host": "pay.test", "priority": 1}]}
    ]


def test_a_device_is_notified_of_each_change_that_concerns_it_and_of_no_other(lab, protocol):
    gateway = registry_gateway(lab, apps=mail(config={"theme": "light"}))
    device = Device(gateway)
    views = device.watch(protocol)
    assert next(views)["app"]["config"] == {"theme": "light"}

    gateway.reload(deny="unrelated.test")
    gateway.reload(apps=[mail(config={"theme": "dark"})])
    assert next(views)["app"]["config"] == {"theme": "dark"}
    device.apply_action("block")
    blocked = next(views)
    assert (blocked["state"], "app" in blocked) == ("blocked", False)
    device.apply_action("unblock")
    assert next(views)["state"] == "active"


def test_a_watch_does_not_hold_up_the_exit(lab, protocol):
    gateway = registry_gateway(lab, timeouts={"drain": "10m"})
    views = Device(gateway).watch(protocol)
    next(views)

    gateway.stop()

    with pytest.raises(ConnectionAbortedError):
        next(views)


def test_a_connection_has_only_so_many_watches(lab):
    client = Device(registry_gateway(lab)).client()

    watches = [call(client, "GET", "configuration", headers=[("accept", "text/event-stream")]) for _ in range(5)]

    assert [watch.read_response().status for watch in watches] == [200] * 4 + [429]


def test_losing_the_app_closes_its_tunnels(lab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)], apps=[mail()])
    device = Device(gateway)
    tunnel, peer = device.tunnel(origin)

    gateway.reload(apps=[])

    assert_revoked(gateway, tunnel, peer, "not entitled")
    assert_refused(gateway, device.client().try_tunnel(origin.authority), "not_entitled")
    assert device.view()["state"] == "not_entitled"


def test_a_new_minimum_version_refuses_a_device_until_it_reports_an_update(lab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)], apps=[mail()])
    old = Device(gateway, appVersion="2.9")
    current = Device(gateway, appVersion="2.10")
    lost = old.tunnel(origin)
    kept = current.tunnel(origin)

    gateway.reload(apps=[mail(versions={"minimum": "2.10", "update_url": UPDATE_URL})])

    assert_revoked(gateway, *lost, UPDATE_URL)
    assert_carries_both_ways(*kept)
    client = old.client()
    assert UPDATE_URL in client.try_tunnel(origin.authority).body.decode()
    assert old.view()["updateUrl"] == UPDATE_URL
    assert old.view("?appVersion=3.0")["state"] == "active"
    assert_carries_both_ways(client.tunnel(origin.authority), origin.accept())
    assert gateway.admin.api("GET", f"devices/{old.id}")["appVersion"] == "3.0"


def test_reporting_a_disallowed_library_closes_the_devices_tunnels(lab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, {"library_versions": {"disallowed": "1.4"}}, servers=[rule(origin)])
    device = Device(gateway, libraryVersion="1.3")
    tunnel, peer = device.tunnel(origin)

    assert device.view("?libraryVersion=1.4.0")["state"] == "not_entitled"

    assert_revoked(gateway, tunnel, peer, "this version is not allowed")


def test_an_outdated_app_is_told_to_update_and_keeps_its_key(lab):
    gateway = registry_gateway(lab, apps=[mail(versions={"allowed": ["2.0"], "update_url": UPDATE_URL})])
    key = issue_key(gateway)["accessKey"]

    assert UPDATE_URL in try_activation(gateway, key, appVersion="1.0").body.decode()
    assert "device" in json.loads(try_activation(gateway, key, appVersion="2").body)


def test_a_change_of_groups_reaches_live_tunnels_and_unused_keys(lab):
    staff = Listener(lab)
    ops = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(staff), rule(ops, allow="group:ops")])
    device = Device(gateway, "erin o'neil/uk", groups=["staff", "ops"])
    lost = device.tunnel(staff)
    kept = device.tunnel(ops)
    issue_key(gateway, "erin o'neil/uk")

    effect = gateway.admin.api("PUT", "users/erin%20o'neil%2Fuk/groups", {"groups": ["ops"]})

    assert effect == {"user": "erin o'neil/uk", "devices": 1, "accessKeys": 1}
    assert_revoked(gateway, *lost, "does not allow")
    assert_carries_both_ways(*kept)
