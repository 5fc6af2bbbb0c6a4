"""The gateway judges devices' claims by `registry.compliance`, and reports on them."""

import csv

import pytest

from harness.assertions import assert_refused, assert_revoked
from harness.clock import DAY, ShiftedClock
from harness.commands import command, json_output
from harness.compliance import LIBRARY, audited, claiming_device, claims, os_rule, report
from harness.configuration import rule
from harness.devices import Device, issue_key, registry_gateway, try_activation
from harness.origins import Nginx
from harness.scripted import Listener


def statuses(gateway):
    return {each["user"]: each["status"] for each in gateway.admin.api("GET", "compliance")["devices"]}


def test_a_new_rule_ends_tunnels_and_an_upgrade_lifts_its_block(lab, either_database):
    quiet = Listener(lab)
    web = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(quiet, web)])
    device = claiming_device(gateway, "11")
    tunnel, peer = device.tunnel(quiet)
    views = device.watch()
    assert "compliance" not in next(views)

    gateway.reload(registry={"compliance": os_rule("block", reason="Call 555.")})

    assert_revoked(gateway, tunnel, peer, "not compliant: Call 555 (os_version)")
    view = next(views)
    assert view["state"] == "blocked"
    assert view["compliance"]["violations"] == [{"rule": "os_version", "action": "block", "reason": "Call 555."}]
    refusal = device.client().get(web.url())
    assert "os_version" in assert_refused(gateway, refusal, "device_blocked")["cause"]
    assert b"Call 555" in refusal.body
    assert gateway.admin.api("GET", f"devices/{device.id}")["effectiveState"] == "noncompliant"

    assert report(device, "12")["state"] == next(views)["state"] == "active"
    assert device.client().get(web.url()).status == 200


def test_an_activation_is_judged_by_its_claims_and_keeps_its_key(lab):
    gateway = registry_gateway(lab, {"compliance": os_rule("wipe")})
    key = issue_key(gateway)["accessKey"]

    refusal = try_activation(gateway, key, **claims("11"))

    assert refusal.status == 403
    assert b"must be upgraded to 12" in refusal.body
    assert try_activation(gateway, key, libraryVersion=LIBRARY).status == 403
    assert try_activation(gateway, key, **claims("1 2")).status == 400
    assert try_activation(gateway, key, **claims("12")).status == 200


def test_only_fresh_claims_wipe_and_the_audit_log_names_the_rule(lab, either_database):
    gateway = registry_gateway(lab)
    upgraded = claiming_device(gateway, "11")
    old = claiming_device(gateway, "11")

    gateway.reload(registry={"compliance": os_rule("wipe")})

    assert upgraded.view()["state"] == old.view()["state"] == "blocked"
    assert [report(upgraded, "12")["state"], report(old, "11")["state"]] == ["active", "wiped"]
    assert report(old, "12")["state"] == "wiped"
    assert gateway.admin.api("GET", f"devices/{old.id}")["state"] == "wipe_pending"
    assert old.call("POST", "wiped").status == 200
    assert audited(gateway) == [("registry.compliance.os_version", "device.wipe")]
    assert [each["id"] for each in gateway.admin.api("GET", "compliance")["devices"]] == [upgraded.id]


@pytest.mark.parametrize("action", ["block", "wipe"])
def test_a_released_library_is_told_to_update_and_an_exported_device_is_exempt(lab, action):
    web = Nginx(lab)
    gateway = registry_gateway(lab, {"compliance": os_rule("report")}, servers=[rule(web)])
    released = Device(gateway, "frank", libraryVersion="0.1.0")
    exported = Device.exported(gateway, DAY)
    assert released.client().get(web.url()).status == 200
    assert statuses(gateway) == {"frank": "unknown", "erin": "exempt"}

    gateway.reload(registry={"compliance": os_rule(action)})

    assert released.view("?libraryVersion=0.1.0")["state"] == "not_entitled"
    record = assert_refused(gateway, released.client().get(web.url()), "not_entitled")
    assert "library must be updated" in record["cause"]
    assert exported.client().get(web.url()).status == 200
    assert report(released, "12")["state"] == "active"


@pytest.mark.parametrize("query", ["osId=" + "a" * 65, "osId=a%0Ab", "osId=a&osVersion=%3D1"])
def test_malformed_claims_are_refused(lab, query):
    device = claiming_device(registry_gateway(lab), "12")

    assert device.call("GET", f"configuration?{query}").status == 400


def test_the_gateways_clock_only_lists_a_device_as_away(lab):
    clock = ShiftedClock(lab)
    rules = {"last_contact": {"within": "7d", "action": "wipe"}}
    gateway = registry_gateway(lab, {"compliance": rules, "certificate_lifetime": "30d"}, environment=clock.environment)
    device = claiming_device(gateway, "12")
    gateway.stop()
    clock.set(8 * DAY)
    gateway = registry_gateway(lab, {"compliance": rules}, environment=clock.environment)
    device.gateway = gateway
    assert statuses(gateway) == {"erin": "violating"}

    assert report(device, "12")["state"] == "active"

    assert statuses(gateway) == {"erin": "compliant"}


def test_the_report_is_a_table_json_and_csv(lab):
    gateway = registry_gateway(lab, {"compliance": os_rule("report")})
    device = claiming_device(gateway, "12", name="=cmd|' /C calc'!A0")
    for _ in range(3):
        claiming_device(gateway, "12", "frank")
    assert report(device, "-1+1")["state"] == "active"

    (listed,) = json_output(gateway, "compliance", "--status", "violating")["devices"]
    table = command(gateway.file, "compliance").stdout
    (row,) = csv.DictReader(command(gateway.file, "compliance", "--user", "erin", "--csv").stdout.splitlines())

    assert (listed["id"], listed["violations"][0]["rule"]) == (device.id, "os_version")
    assert (len(table.splitlines()), table.count("os_version (report)")) == (5, 1)
    assert (row["name"], row["osVersion"], row["status"]) == ("'=cmd|' /C calc'!A0", "'-1+1", "violating")
    assert audited(gateway) == [("registry.compliance.os_version", "device.violation")]
    first = gateway.admin.api("GET", "compliance?status=compliant&limit=2")
    rest = gateway.admin.api("GET", f"compliance?status=compliant&limit=2&after={first['next']}")
    assert (len(first["devices"]), len(rest["devices"]), "next" in rest) == (2, 1, False)
    assert command(gateway.file, "compliance", "--status", "odd").returncode == 2
