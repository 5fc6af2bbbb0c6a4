"""The console's devices page. test_console.py runs these scenarios in a network namespace."""

import hashlib

from harness.assertions import assert_carries_both_ways, parse_time
from harness.configuration import rule
from harness.console import MARKUP, assert_is_text, column, confirm_action, sign_in, take_keys, visit
from harness.devices import APP, Device, issue_key, new_key, registry_gateway, request_for, try_activation
from harness.gateway import Gateway
from harness.governed import GovernedDevice
from harness.helpdesk import HELPDESK_TOKEN, helpdesk_gateway
from harness.scripted import Listener
from harness.vouching import APPS, NOTES, VIEWER, entry_of, states_of, vouched_device
from harness.waiting import wait_until

pytest_plugins = ["harness.console"]

USERS = "td.subject a"
BADGES = f"{column('State')} .badge"
RESULT = "#page .notice"


def test_devices_are_paged_and_filtered(lab, tab):
    gateway = registry_gateway(lab)
    csr = request_for(new_key())
    for number in range(52):
        gateway.admin.api("POST", "devices", {"user": f"user{number}", "app": APP, "csr": csr})
    Device(gateway, app="com.example.notes").apply_action("block")
    users = [device["user"] for device in gateway.admin.api("GET", "devices")["devices"]]
    sign_in(tab, gateway, "devices")

    for button, expected in [("next", users[50:]), ("previous", users[:50]), ("next", users[50:])]:
        tab.click(f"[name={button}]:enabled")
        tab.expect(USERS, expected)
    assert tab.texts(".pager :disabled") == ["Next"]

    for name, value, expected in [("user", users[0], users[:1]), ("app", "com.example.notes", ["erin"])]:
        tab.submit(f"[name={name}]", value)
        tab.expect(USERS, expected)
        assert tab.texts(".pager") == []
        tab.submit(f"[name={name}]", "")
        tab.expect(".summary", ["Page 1: 50 devices"])
    visit(tab, gateway, "devices?state=blocked")
    tab.expect(USERS, ["erin"])


def test_a_device_is_blocked_unblocked_locked_and_unlocked(lab, tab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    device = Device(gateway)
    _, peer = device.tunnel(origin)
    sign_in(tab, gateway, "devices")

    for label, state in [("Block", "blocked"), ("Unblock", "active"), ("Lock", "locked")]:
        confirm_action(tab, label)
        tab.expect(BADGES, [state])
        assert device.view()["state"] == state
    assert peer.read_until_closed() == b""

    confirm_action(tab, "Issue unlock key")
    (key,) = take_keys(tab)
    assert device.call("POST", "unlock", {"unlockKey": key}).status == 200
    tab.expect(BADGES, ["active"])


def test_a_password_is_recovered_and_expired_under_a_policy(lab, tab):
    gateway = registry_gateway(lab, registry={"store_password": {"recovery": True}})
    device = GovernedDevice.activated(gateway)
    sign_in(tab, gateway, "devices")

    confirm_action(tab, "Issue unlock key")
    (key,) = take_keys(tab)
    device.recover(key, "battery staple").check_returncode()

    confirm_action(tab, "Expire the password")
    wait_until(lambda: "device.expire-password" in device.audited_actions, "the order")
    assert "has expired the password" in device.run("status", SALLYPORT_PASSWORD="battery staple").stdout


def test_a_wipe_is_asked_about_and_is_pending_until_the_device_confirms(lab, tab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    device = Device(gateway)
    tunnel = device.tunnel(origin)
    sign_in(tab, gateway, "devices")

    tab.click("button[aria-label^=Wipe]")
    tab.expect_part("dialog", "cannot be undone")
    tab.press("Enter")
    tab.expect("dialog", [])
    assert_carries_both_ways(*tunnel)

    confirm_action(tab, "Wipe")
    tab.expect(BADGES, ["wipe pending"])
    assert tab.texts("td button") == []
    device.call("POST", "wiped")
    tab.expect(BADGES, ["wiped"])


def test_actions_apply_to_all_of_one_users_devices(lab, tab):
    gateway = registry_gateway(lab)
    user = "corp/Zoë #1?"
    own = [Device(gateway, user), Device(gateway, user)]
    other = Device(gateway)
    issue_key(gateway, user)
    sign_in(tab, gateway, "devices")
    tab.submit("[name=user]", user)

    confirm_action(tab, "Disable")
    tab.expect(RESULT, [f"Disabled {user}, who has 2 devices, and revoked 1 access key."])
    tab.expect(BADGES, ["user disabled"] * 2)
    for label, state in [("Enable", "active"), ("Block all", "blocked"), ("Unblock all", "active")]:
        confirm_action(tab, label)
        tab.expect(BADGES, [state] * 2)

    confirm_action(tab, "Lock all")
    tab.expect(BADGES, ["locked"] * 2)
    confirm_action(tab, "Issue unlock keys")
    for device, key in zip(sorted(own, key=lambda each: each.id), take_keys(tab), strict=True):
        assert device.call("POST", "unlock", {"unlockKey": key}).status == 200
    tab.expect(BADGES, ["active"] * 2)

    confirm_action(tab, "Wipe all")
    tab.expect(BADGES, ["wipe pending"] * 2)
    assert other.view()["state"] == "active"


def test_an_access_key_is_shown_once_and_activates_a_device(lab, tab):
    gateway = registry_gateway(lab)
    sign_in(tab, gateway, "devices")
    tab.click(".access-key summary")

    for name, value in {"groups": "staff, sales,", "tiedApp": APP, "days": "2", "holder": "erin"}.items():
        tab.submit(f"[name={name}]", value)

    (key,) = take_keys(tab)
    tab.expect(RESULT, ["Issued an access key for erin."])
    assert key.replace("-", "") not in tab.evaluate("document.body.outerHTML").replace("-", "")
    (entry,) = gateway.admin.api("GET", "access-keys")["accessKeys"]
    assert (entry["groups"], entry["app"]) == (["sales", "staff"], APP)
    assert (parse_time(entry["expires"]) - parse_time(entry["created"])).days == 2
    assert try_activation(gateway, key).status == 200
    tab.expect(USERS, ["erin"])


def test_the_widest_row_fits_the_narrowest_table(lab, tab):
    gateway = registry_gateway(lab)
    device = Device(gateway)
    for action in ("block", "lock"):
        device.apply_action(action)
    gateway.admin.api("POST", "users/erin/disable")
    tab.emulate(960, 700)

    sign_in(tab, gateway, "devices")

    tab.expect(BADGES, ["blocked", "locked", "user disabled"])
    assert tab.box("table")["right"] <= tab.box(".listing")["right"]


def test_a_read_only_token_gets_no_button_that_cannot_work(lab, tab):
    reader = {"name": "helpdesk", "access": "read-only", "sha256": hashlib.sha256(b"reader").hexdigest()}
    gateway = registry_gateway(lab, admin={"tokens": [reader]})
    origin = Listener(lab)
    gateway.reload(servers=[rule(origin)])
    Device(gateway).tunnel(origin)

    sign_in(tab, gateway, "devices?user=erin", "reader")
    tab.expect(USERS, ["erin"])
    assert tab.texts("#page :is(.buttons button, details)") == []

    visit(tab, gateway, "tunnels")
    tab.expect(".summary", ["1 open tunnel"])
    assert tab.texts("tbody button") == []


def test_a_gateway_without_a_registry_says_so(lab, tab):
    sign_in(tab, Gateway(lab), "devices")

    tab.expect_part(RESULT, "Add a registry")
    assert tab.texts("#page :is(table, form, details), #problem") == []


def test_markup_from_a_device_stays_text(lab, tab):
    gateway = registry_gateway(lab)
    Device(gateway, MARKUP, [MARKUP], app=MARKUP, appVersion=MARKUP)

    sign_in(tab, gateway, f"devices?user={MARKUP}")
    for selector in (USERS, "td.subject small", column("App"), ".user h2"):
        assert_is_text(tab, selector)
    tab.click("button[aria-label^='Block all']")
    assert_is_text(tab, "dialog h2")
    tab.click("dialog [value=perform]")
    assert_is_text(tab, RESULT)


def test_a_certificate_that_runs_out_soon_is_warned_of(lab, tab):
    gateway = registry_gateway(lab)
    Device(gateway, user="renewing")
    Device.exported(gateway, lifetime=86400)
    sign_in(tab, gateway, "devices")

    tab.expect_part(".expiring", "1 device will stop working within 30 days")
    tab.click(".expiring a")

    tab.expect(USERS, ["erin"])
    tab.expect(BADGES, ["active", "expires soon"])


def test_a_machines_apps_are_shown_together_and_blocked_and_wiped_together(lab, tab):
    gateway = registry_gateway(lab, apps=APPS)
    mail = Device(gateway, machineId="one", name=MARKUP)
    apps = {APP: mail, NOTES: vouched_device(mail), VIEWER: Device(gateway, machineId="one", app=VIEWER)}
    others = [Device(gateway, machineId="two"), Device(gateway, "frank", machineId="one")]
    mail.apply_action("block")
    sign_in(tab, gateway, f"devices?app={NOTES}")

    tab.expect(BADGES, ["voucher blocked"])
    tab.expect_part(column("State"), f"because of {mail.id}")
    tab.expect_part(column("App"), f"vouched for by {mail.id}")
    assert sorted(tab.texts(".machines .badge")) == ["active", "blocked", "voucher blocked"]
    tab.click(f"{column('Device')} a")
    tab.expect(".summary", ["3 devices"])
    assert tab.each("[name=machine]", "node.value") == [entry_of(mail)["machine"]]

    for label, state in [("Block", "blocked"), ("Unblock", "active")]:
        confirm_action(tab, f"{label} all apps")
        tab.expect(".machines .badge", [state] * 3)
    tab.click("button[aria-label^='Wipe all apps']")
    assert_is_text(tab, "dialog")
    assert sorted(tab.texts("dialog li")) == [f"{app} ({device.id})" for app, device in apps.items()]
    tab.click("dialog [value=perform]")
    tab.expect(BADGES, ["wipe pending"] * 3)
    assert states_of(*apps.values(), *others) == ["wiped"] * 3 + ["active"] * 2


def test_a_wipe_names_the_apps_that_depend_on_the_device(lab, tab):
    gateway = registry_gateway(lab, apps=APPS)
    notes = vouched_device(Device(gateway))
    viewer = vouched_device(notes, VIEWER)
    sign_in(tab, gateway, f"devices?app={APP}")

    tab.click("button[aria-label^='Wipe the device']")

    ending = "depends on it, and loses its access too. It keeps its data."
    tab.expect("dialog li", [f"{NOTES} ({notes.id}) {ending}", f"{VIEWER} ({viewer.id}) {ending}"])


def test_the_helpdesk_blocks_a_machine_on_its_users_page(lab, tab):
    gateway = helpdesk_gateway(lab)
    devices = [Device(gateway, machineId=machine) for machine in ("one", "one", "two")]
    sign_in(tab, gateway, "person?user=erin", HELPDESK_TOKEN)

    tab.expect(".machines button", ["Block machine"])
    confirm_action(tab, "Block all apps")

    tab.expect(".machines .badge", ["blocked"] * 2)
    assert states_of(*devices) == ["blocked", "blocked", "active"]
    assert tab.texts(".machines button") == []
