"""A device lasts no longer than the one that vouched for it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.assertions import assert_carries_both_ways, assert_refused, assert_revoked
from harness.clock import DAY, HOUR, ShiftedClock
from harness.cluster import start_nodes, via_node, wait_for_state
from harness.configuration import rule
from harness.devices import Device, new_key, registry_gateway, request_for
from harness.origins import Nginx
from harness.registry_sql import sql, write_lock
from harness.restores import audited_gateway, back_up, lose_registry, restore
from harness.scripted import Listener
from harness.sign_in import Login, Site
from harness.vouching import APPS, NOTES, VIEWER, entry_of, states_of, try_vouching, vouched_device

shifts_the_clock = pytest.mark.unsanitized(reason="the sanitizers' library must be loaded first")


def chain_of_three(gateway):
    root = Device(gateway)
    middle = vouched_device(root)
    return root, middle, vouched_device(middle, VIEWER)


def renewal_status(device):
    return device.call("POST", "renew", {"csr": request_for(new_key())}).status


def listed_state(device):
    entry = entry_of(device)
    return entry["effectiveState"], entry.get("refusedBecauseOf")


@pytest.mark.usefixtures("either_database")
def test_a_block_holds_down_the_chain_until_it_is_lifted(lab):
    origin = Listener(lab)
    web = Nginx(lab)
    gateway = registry_gateway(lab, apps=APPS, servers=[rule(origin, web)])
    root, middle, last = chain_of_three(gateway)
    tunnel = last.tunnel(origin)
    views = last.watch()
    assert next(views)["state"] == "active"

    root.apply_action("block")

    cause = f"it depends on the device {root.id}, which is blocked"
    assert_revoked(gateway, *tunnel, cause)
    assert next(views)["state"] == "blocked"
    assert_refused(gateway, middle.client().get(web.url()), "device_blocked")
    assert renewal_status(last) == try_vouching(middle).status == 403
    assert listed_state(last) == ("voucher_blocked", root.id)
    explanation = gateway.admin.api("GET", f"explain?target={web.authority}&user=erin&device={last.id}")
    assert f"The device {last.id} is refused: {cause}." in explanation["notes"]
    assert last.apply_action("unblock")["effectiveState"] == "voucher_blocked"

    root.apply_action("unblock")

    assert next(views)["state"] == "active"
    assert last.client().get(web.url()).status == 200


@pytest.mark.usefixtures("either_database")
@pytest.mark.parametrize("end", ["wipe", "deactivate"])
def test_the_end_of_a_voucher_ends_the_chain_and_wipes_nothing(lab, end):
    origin = Listener(lab)
    gateway = registry_gateway(lab, apps=APPS, servers=[rule(origin)])
    root, middle, last = chain_of_three(gateway)
    tunnel = last.tunnel(origin)

    if end == "wipe":
        root.apply_action("wipe")
    else:
        assert root.call("POST", "deactivate").status == 200

    assert_revoked(gateway, *tunnel, "must be activated again")
    for device in middle, last:
        device.apply_action("unblock")
        assert (device.view()["state"], device.view()["needsActivation"]) == ("not_entitled", True)
        assert listed_state(device) == ("voucher_ended", root.id)
        assert renewal_status(device) == 403
    last.apply_action("wipe")
    assert states_of(last) == ["wiped"]


def test_a_lock_does_not_pass_down_and_nothing_passes_up(lab):
    root, middle, last = chain_of_three(registry_gateway(lab, apps=APPS))

    middle.apply_action("lock")
    assert states_of(root, middle, last) == ["active", "locked", "active"]
    middle.apply_action("block")
    assert states_of(root, middle, last) == ["active", "blocked", "blocked"]
    middle.apply_action("wipe")
    middle.apply_action("unblock")
    assert states_of(root, middle, last) == ["active", "wiped", "not_entitled"]


def test_a_block_that_is_not_saved_yet_holds_down_the_chain(lab):
    gateway = registry_gateway(lab, apps=APPS)
    root, middle, last = chain_of_three(gateway)

    with ThreadPoolExecutor() as pool, write_lock(lab):
        pool.submit(gateway.admin.request, "POST", f"/api/v1/devices/{root.id}/block")
        wait_for_state(last, "blocked")
        assert try_vouching(root).status == try_vouching(middle).status == 403
        assert sql(lab, "SELECT count(*) FROM devices WHERE is_blocked = 1") == 0


@shifts_the_clock
def test_a_device_ends_when_its_voucher_is_past_renewal(lab):
    clock = ShiftedClock(lab)
    origin = Listener(lab)
    settings = {"certificate_lifetime": "4h", "grace": "1h"}
    gateway = registry_gateway(lab, settings, apps=APPS, servers=[rule(origin)], environment=clock.environment)
    root, middle, last = chain_of_three(gateway)
    for hours, renewing in (3, [root, middle, last]), (6, [middle, last]):
        clock.set(hours * HOUR)
        for device in renewing:
            device.renew()
    tunnel = last.tunnel(origin)

    clock.set(7 * HOUR + HOUR // 2)
    assert states_of(root, middle, last) == ["expired", "active", "active"]
    assert try_vouching(root).status == 403
    assert_carries_both_ways(*tunnel)

    clock.set(8 * HOUR + 60)
    assert_revoked(gateway, *tunnel, f"the device {root.id}, which has ended")
    assert renewal_status(root) == renewal_status(middle) == renewal_status(last) == 403
    assert listed_state(last) == ("voucher_ended", root.id)


@shifts_the_clock
def test_vouching_does_not_move_the_deadline_of_a_sign_in(lab):
    clock = ShiftedClock(lab)
    site = Site(lab, apps=APPS, environment=clock.environment, oidc={"reauthenticate": "2h"})
    voucher = Login(site.gateway).enrol()
    clock.set(HOUR)

    device = vouched_device(voucher)

    assert device.view()["signInBy"] == voucher.view()["signInBy"]
    clock.set(DAY)
    assert device.view()["needsSignIn"]
    site.provider.person |= {"iat": time.time() + DAY, "exp": time.time() + DAY + 300}
    again = Login(site.gateway).enrol(certificate=device.name, app=NOTES, appVersion="1.0")
    assert (again.id, *states_of(again, voucher)) == (device.id, "active", "not_entitled")


def test_a_sign_in_after_the_vouchers_end_makes_a_new_device(lab):
    site = Site(lab, apps=APPS)
    voucher = Login(site.gateway).enrol()
    device = vouched_device(voucher, VIEWER)
    voucher.apply_action("block")
    # A voucher can't lift its block by ending itself.
    assert voucher.call("POST", "deactivate").status == 200
    login = Login(site.gateway)
    login.authorize()
    assert login.redeem(certificate=device.name, app=VIEWER).status == 403
    voucher.apply_action("unblock")

    again = Login(site.gateway).enrol(certificate=device.name, app=VIEWER)

    assert states_of(device, again) == ["not_entitled", "active"]


def test_devices_that_have_ended_with_their_vouchers_do_not_keep_their_user_from_signing_in(lab):
    site = Site(lab, apps=APPS)
    root = Login(site.gateway).enrol()
    for _ in range(14):
        top = vouched_device(root)
        for _ in range(19):
            vouched_device(top, VIEWER)
        top.apply_action("wipe")

    assert states_of(Login(site.gateway).enrol()) == ["active"]


@pytest.mark.usefixtures("either_database")
def test_a_restore_keeps_the_chain(lab):
    gateway = audited_gateway(lab, apps=APPS)
    root, middle, last = chain_of_three(gateway)
    backup = back_up(gateway)
    root.apply_action("block")
    assert middle.call("POST", "deactivate").status == 200
    gateway.stop()
    lose_registry(lab)

    restore(gateway, backup)

    audited_gateway(lab, root, middle, last, apps=APPS)
    assert states_of(root, middle, last) == ["blocked", "wiped", "blocked"]
    root.apply_action("unblock")
    assert states_of(root, middle, last) == ["active", "wiped", "not_entitled"]


def test_every_node_follows_the_chain_and_none_vouches_beside_an_older_one(lab, postgres):
    lab.database = postgres.new_database(lab)
    first, second = start_nodes(lab, 2, apps=APPS)
    root, _, last = chain_of_three(first)
    elsewhere = via_node(second, last)
    wait_for_state(elsewhere, "active")

    root.apply_action("block")
    wait_for_state(elsewhere, "blocked")

    root.apply_action("unblock")
    sql(lab, "INSERT INTO nodes VALUES ('older', '0.1.0', '', 0, 4000000000)")
    assert try_vouching(root).status == 503
