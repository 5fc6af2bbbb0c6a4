"""What a failed activation leaves behind, and how a device ends itself."""

import pytest

from harness.channels import Channel, channel_gateway, list_channels
from harness.configuration import rule
from harness.devices import APP, Device, issue_key, registry_gateway
from harness.driver import Driver, raises_client_error
from harness.observed_device import ObservedDevice, run_on_device
from harness.origins import Nginx


def state_at(gateway, device_id):
    return gateway.admin.api("GET", f"devices/{device_id}")["state"]


def test_a_mistyped_key_leaves_nothing_in_the_way_of_another_password(lab):
    gateway = registry_gateway(lab)
    store = lab.folder / "store"
    way = "--gateway", gateway.address, "--proxy-cacert", lab.pki.certificate("gateway-ca"), "--store", store

    def activate(key, password):
        return run_on_device(
            "activate", *way, "--user", "erin", "--app", APP, "--key", key, SALLYPORT_PASSWORD=password
        )

    assert (activate("aaaaa-aaaaa-aaaaa", "first").returncode, store.exists()) == (1, False)
    assert activate(issue_key(gateway)["accessKey"], "second").returncode == 0
    assert Driver(lab).call("isActivated", store=store)


def test_a_store_stays_when_the_key_may_have_been_taken(lab):
    gateway = registry_gateway(lab)
    driver = Driver(lab)
    store = lab.folder / "store"
    broken = Nginx(lab, "https", http2=True, certificate="gateway", extra="location /.well-known { return 502; }")

    with raises_client_error("gateway_unreachable"):
        driver.activate(gateway, store=store, gateway=driver.address_of(broken))

    assert ((store / "key").exists(), driver.call("isActivated", store=store)) == (True, False)
    driver.activate(gateway, store=store)
    assert driver.call("isActivated", store=store)


@pytest.mark.usefixtures("either_database")
@pytest.mark.parametrize("order", [None, "block", "lock"])
def test_the_gateway_refuses_a_deactivated_device_for_good(lab, order):
    gateway = channel_gateway(lab)
    device = Device(gateway)
    other = Device(gateway)
    Channel(device)
    if order:
        device.apply_action(order)

    assert [device.call("POST", "deactivate").status for _ in range(2)] == [200, 200]

    device.apply_action("unblock")
    assert (device.view()["state"], state_at(gateway, device.id), other.view()["state"]) == ("wiped", "wiped", "active")
    assert (device.call("POST", "auth-token", {}).status, list_channels(gateway)) == (403, [])
    entries = [
        entry for entry in gateway.admin.api("GET", "audit")["entries"] if entry["action"] == "device.deactivate"
    ]
    assert [(entry["actor"], entry["subject"]) for entry in entries] == [("device", device.id)]


def test_an_app_deactivates_its_device_and_another_process_follows(lab):
    origin = Nginx(lab, "https")
    gateway = registry_gateway(lab, servers=[rule(origin)])
    device = ObservedDevice(Driver(lab).activate(gateway))
    other = ObservedDevice(Driver(lab).open_device(device.store))
    assert other.session().data(url=origin.url())["status"] == 200

    device.device.deactivate()

    assert (device["state"], state_at(gateway, device["id"])) == ("wiped", "wiped")
    assert (list(device.store.iterdir()), other.next("state")) == ([], "wiped")


def test_the_state_follows_the_apps_own_wipe_of_the_store(lab):
    device = ObservedDevice(Driver(lab).activate(registry_gateway(lab)))

    device.device.wipeStore()

    assert (device["state"], device.next("state")) == ("wiped", "wiped")
    with raises_client_error("device_wiped"):
        device.device.authToken()


@pytest.mark.parametrize("is_locked", [False, True])
def test_the_command_deactivates_with_the_password(lab, is_locked):
    gateway = registry_gateway(lab)
    driver = Driver(lab)
    device = ObservedDevice(driver.activate(gateway))
    device_id = device["id"]
    if is_locked:
        device.apply_action(gateway, "lock")
        assert device.next("state") == "locked"
    driver.close()

    wrong = run_on_device("deactivate", "--store", device.store, SALLYPORT_PASSWORD="wrong")
    assert (wrong.returncode, "the password is wrong" in wrong.stderr) == (1, True)

    done = run_on_device("deactivate", "--store", device.store)
    assert done.stdout == f"The device {device_id} is deactivated, and its store is erased.\n"
    assert (state_at(gateway, device_id), list(device.store.iterdir())) == ("wiped", [])


def test_the_command_keeps_the_store_while_the_gateway_is_away(lab):
    gateway = registry_gateway(lab)
    driver = Driver(lab)
    store = driver.activate(gateway).store
    gateway.final_records()

    failed = run_on_device("deactivate", "--store", store)

    assert (failed.returncode, "cannot reach the gateway" in failed.stderr) == (1, True)
    assert driver.call("isActivated", store=store)
