"""`POST vouch`, with which an active device has another app activated, and the view that tells apps of each other."""

import json
from pathlib import Path

import pytest
from cryptography.x509.oid import NameOID

from harness.assertions import parse_time
from harness.commands import json_output
from harness.compliance import claims, os_rule
from harness.configuration import rule
from harness.devices import APP, Device, authority, call, new_key, registry_gateway, request_for
from harness.origins import Nginx
from harness.users import user_command
from harness.vouching import APPS, NOTES, PAYROLL, VIEWER, entry_of, try_vouching, vouched_device


def refusal(response):
    return response.status, response.headers["proxy-status"].partition("details=")[2].strip('"')


def device_count(gateway):
    return len(gateway.admin.api("GET", "devices")["devices"])


@pytest.mark.usefixtures("either_database")
def test_the_new_device_has_its_vouchers_user_groups_machine_and_name(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, apps=APPS, servers=[rule(origin)])
    voucher = Device(gateway, name="laptop", machineId="one")

    device = vouched_device(voucher)

    assert device.client().get(origin.url()).status == 200
    assert (device.view()["app"]["id"], device.view()["user"]) == (NOTES, "erin")
    inherited = {key: entry_of(voucher)[key] for key in ("user", "groups", "ownGroups", "machine", "name")}
    assert (inherited | {"vouchedBy": voucher.id}).items() <= entry_of(device).items()
    assert json_output(gateway, "device", "list", "--app", NOTES)["devices"][0]["vouchedBy"] == voucher.id
    assert entry_of(vouched_device(voucher, VIEWER, name="other"))["name"] == "other"
    for subject in "erin", device.id, voucher.id:
        entries = gateway.admin.api("GET", f"audit?subject={subject}")["entries"]
        (entry,) = [each for each in entries if each["subject"] == device.id]
        assert entry["action"] == "device.activate"
        assert entry["detail"] == f"for erin with {NOTES}, vouched for by {voucher.id}, from 127.0.0.1"
    device.renew()


def test_the_new_device_gets_the_groups_that_only_its_voucher_has(lab):
    gateway = registry_gateway(lab, apps=APPS)
    plain = Device(gateway)
    in_hr = Device(gateway, groups=["staff", "hr"])

    assert refusal(try_vouching(plain, PAYROLL)) == (403, "not_entitled")
    assert "hr" in vouched_device(in_hr, PAYROLL).view()["groups"]


def test_the_gateway_decides_who_may_vouch_for_what(lab):
    gateway = registry_gateway(lab, apps=APPS)
    voucher = Device(gateway)
    viewer = Device(gateway, app=VIEWER)
    exported = Device.exported(gateway, lifetime=3600)
    body = {"app": NOTES, "appVersion": "1.0", "csr": request_for(new_key())}

    for changes in {"app": PAYROLL}, {"app": "unlisted"}, {"appVersion": "0.9"}:
        assert refusal(try_vouching(voucher, **changes)) == (403, "not_entitled")
    for changes in {"csr": "no request"}, {"app": "a\nb"}, {"appVersion": "1" * 65}, {"app": None}:
        assert try_vouching(voucher, **changes).status == 400
    assert refusal(try_vouching(viewer)) == refusal(try_vouching(exported)) == (403, "not_allowed")
    for certificate in None, "alice":
        response = call(gateway.client("http/1.1", certificate=certificate), "POST", "vouch", body).whole_response()
        assert refusal(response) == (403, "unauthenticated")
    gateway.reload(apps=[app | {"easy_activation": False} for app in APPS])
    assert refusal(try_vouching(voucher)) == (403, "not_allowed")
    assert device_count(gateway) == 3


def test_the_new_device_must_comply(lab):
    gateway = registry_gateway(lab, apps=APPS, registry={"compliance": os_rule("block")})
    voucher = Device(gateway, **claims("13"))

    assert refusal(try_vouching(voucher, **claims("11"))) == (403, "device_blocked")
    assert try_vouching(voucher, **claims("13")).status == 200


def test_a_voucher_must_be_in_good_standing(lab):
    gateway = registry_gateway(lab, apps=APPS)
    for action, outcome in ("block", "device_blocked"), ("lock", "device_locked"), ("wipe", "device_wiped"):
        voucher = Device(gateway)
        voucher.apply_action(action)
        assert refusal(try_vouching(voucher)) == (403, outcome)
    voucher = Device(gateway)
    gateway.admin.api("POST", "users/erin/disable")

    assert refusal(try_vouching(voucher)) == (403, "user_disabled")
    assert device_count(gateway) == 4


@pytest.mark.usefixtures("either_database")
def test_a_repeat_gives_the_same_device_unless_that_is_shut_out(lab):
    gateway = registry_gateway(lab, apps=APPS)
    voucher = Device(gateway)
    key = new_key()
    device = vouched_device(voucher, key=key)

    assert json.loads(try_vouching(voucher, key=key).body)["device"] == device.id
    assert try_vouching(voucher, VIEWER, key).status == 409
    device.apply_action("block")
    assert refusal(try_vouching(voucher, key=key)) == (403, "device_blocked")
    assert device_count(gateway) == 2


def test_the_rate_and_the_number_of_devices_from_one_activation_are_limited(lab):
    gateway = registry_gateway(lab, apps=APPS)
    root = Device(gateway)
    siblings = [vouched_device(root) for _ in range(20)]
    assert try_vouching(root).status == 429

    chain = [siblings[0]]
    for _ in range(30):
        chain.append(vouched_device(chain[-1]))

    assert try_vouching(siblings[1]).status == try_vouching(chain[-1]).status == 409
    assert try_vouching(Device(gateway)).status == 200
    assert chain[-2].call("POST", "deactivate").status == 200
    assert [try_vouching(siblings[1]).status for _ in range(3)] == [200, 200, 409]


def test_the_view_has_the_users_apps_once_something_is_turned_on(lab):
    plain = [{"id": app["id"], "allow": app["allow"]} for app in APPS]
    gateway = registry_gateway(lab, apps=plain)
    device = Device(gateway)
    views = device.watch()
    assert "localApps" not in next(views)

    provider = plain[2] | {"local_services": ["print", {"id": "open", "version": "1.0"}]}
    settings = {"authentication_delegates": [PAYROLL, VIEWER, APP], "grace": "1h"}
    settings |= {"ca": authority(lab, "next-device-ca"), "previous_ca": lab.pki.certificate("device-ca")}
    gateway.reload(apps=[APPS[0], provider, plain[3]], registry=settings)

    assert next(views)["localApps"] == {
        "apps": [
            {"id": APP, "mayVouch": True, "services": []},
            {"id": VIEWER, "mayVouch": False, "services": [{"id": "print"}, {"id": "open", "version": "1.0"}]},
        ],
        "delegates": [VIEWER, APP],
        "authorities": [Path(lab.pki.certificate(name)).read_text() for name in ("next-device-ca", "device-ca")],
        "grace": 3600,
    }
    gateway.admin.api("PATCH", "users/erin/groups", {"add": ["hr"]})
    assert next(views)["localApps"]["delegates"] == [PAYROLL, VIEWER, APP]
    device.apply_action("block")
    assert "localApps" not in next(views)


@pytest.mark.usefixtures("either_database")
def test_a_rename_makes_a_certificate_due_while_apps_know_each_other_by_it(lab):
    gateway = registry_gateway(lab)
    device = Device(gateway)

    def is_due():
        return parse_time(device.view()["renewAfter"]) <= parse_time(entry_of(device)["activated"])

    user_command(gateway, "rename", "erin", "erin.new")
    assert not is_due()
    gateway.reload(apps=APPS)
    assert is_due()

    device.renew()

    assert not is_due()
    assert device.certificate.subject.get_attributes_for_oid(NameOID.USER_ID)[0].value == "erin.new"
