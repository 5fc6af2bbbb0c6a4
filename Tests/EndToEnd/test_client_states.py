"""A device of the client library is activated, and follows its administrator's orders and time limits."""

import json

import pytest

from harness.configuration import rule
from harness.devices import APP, issue_key, registry_gateway
from harness.driver import PASSWORD, Driver, raises_client_error
from harness.observed_device import ObservedDevice, run_on_device
from harness.origins import GREETING, Nginx
from harness.processes import SALLYPORT, Process
from harness.scripted import Http1Origin
from harness.scripted_steps import next_request

PLAIN = {"plainHTTPHosts": ["*"]}
HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\nCache-Control: max-age=60\r\n\r\n"


def start(lab, *origins, **settings):
    gateway = registry_gateway(lab, **({"servers": [rule(*origins)]} if origins else {}) | settings)
    return gateway, ObservedDevice(Driver(lab).activate(gateway))


def half_done(device, origin, host="app.test"):
    """A task that has half of its response, and the server's end of it."""
    call = device.session(**PLAIN).start("data", url=origin.url(host=host))
    peer = origin.accept()
    peer.read_through(b"\r\n\r\n")
    peer.send(HEAD + b"ab")
    return call, peer


def row_of(gateway, device):
    return gateway.admin.api("GET", f"devices/{device['id']}")


def test_activation_spends_its_key_only_when_all_else_is_right(lab):
    gateway = registry_gateway(lab)
    driver = Driver(lab)
    store = lab.folder / "store"
    key = issue_key(gateway)["accessKey"]

    def activate(**changes):
        return driver.activate(gateway, **{"store": store, "accessKey": key} | changes)

    with raises_client_error("refused"):
        activate(accessKey="aaaaa-aaaaa-aaaaa")
    with raises_client_error("gateway_untrusted"):
        activate(gateway=driver.address_of(gateway, trust=None))
    assert not store.exists()
    run_on_device("store", "init", "--store", store).check_returncode()
    with raises_client_error("not_activated"):
        driver.open_device(store)
    with raises_client_error("SecureStoreError", "password"):
        activate(password="another")
    with raises_client_error("bad_request", "https://host:port"):
        activate(gateway=driver.address_of(gateway, urls=[f"http://localhost:{gateway.port}"]))

    device = ObservedDevice(activate(accessKey=key.upper().replace("-", " ")))

    assert (device.first_state, device["user"], device["isReachable"]) == ("authorized", "erin", True)
    assert [row_of(gateway, device)[name] for name in ("state", "app", "appVersion")] == ["active", APP, "1.0"]


def test_the_commands_activate_replace_and_unlock(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    store = ("--store", lab.folder / "store")
    way = "--gateway", f"localhost:{gateway.port}", "--proxy-cacert", lab.pki.certificate("gateway-ca")

    def activate(key, *words):
        return run_on_device("activate", *way, *store, "--user", "erin", "--app", APP, "--key", key, *words)

    first, second = (issue_key(gateway)["accessKey"] for _ in range(2))
    assert activate(first).stdout.startswith("Activated as the device ")
    again = activate(second)
    assert again.returncode == 1
    assert "is activated already; give --replace" in again.stderr
    device = json.loads(activate(second, "--replace", "--json").stdout)
    assert (device["user"], device["state"]) == ("erin", "authorized")

    gateway.admin.api("POST", f"devices/{device['device']}/lock")
    assert "(device_locked)" in run_on_device("fetch", *store, origin.url()).stderr
    key = gateway.admin.api("POST", f"devices/{device['device']}/unlock-key")["unlockKey"]
    wrong = run_on_device("unlock", *store, "--key", "aaaaa-aaaaa-aaaaa")
    assert wrong.returncode == 1
    assert "not an unlock key" in wrong.stderr
    assert run_on_device("unlock", *store, "--key", key).stdout == "Unlocked.\n"
    assert run_on_device("fetch", *store, origin.url()).stdout == GREETING.decode()


def test_only_the_password_opens_a_device_and_locking_ends_its_tasks(lab):
    origin = Http1Origin(lab)
    _, device = start(lab, origin)
    call, _ = half_done(device, origin)

    device.device.lock()

    with raises_client_error("password_required"):
        call.result()
    with raises_client_error("SecureStoreError", "password"):
        device.device.unlock(password="wrong")
    with raises_client_error("password_required"):
        device.session(**PLAIN).data(url=origin.url())
    assert (device.next("state"), device.next("reachability"), device["isStoreUnlocked"]) == (
        "password_required",
        False,
        False,
    )
    device.unlock()
    assert (device.next("state"), device.next("reachability"), device["isStoreUnlocked"]) == ("authorized", True, True)


@pytest.mark.parametrize(
    ("order", "code", "remedy"),
    [
        ("devices/{}/block", "device_blocked", "devices/{}/unblock"),
        ("users/erin/disable", "user_disabled", "users/erin/enable"),
    ],
)
def test_a_block_ends_running_tasks_even_direct_ones_until_it_is_lifted(lab, order, code, remedy):
    origin = Http1Origin(lab)
    direct = Http1Origin(lab)
    gateway, device = start(lab, origin, direct="localhost")
    calls = half_done(device, origin)[0], half_done(device, direct, "localhost")[0]

    gateway.admin.api("POST", order.format(device["id"]))

    for call in *calls, device.session(**PLAIN).start("data", url=direct.url(host="localhost")):
        with raises_client_error(code):
            call.result()
    assert (device.next("state"), device["isStoreUnlocked"]) == ("blocked", True)
    gateway.admin.api("POST", remedy.format(device["id"]))
    assert device.next("state") == "authorized"
    call, peer = half_done(device, origin)
    peer.send(b"cd")
    assert call.result()["body"] == b"abcd"


@pytest.mark.parametrize(("order", "code"), [("block", "device_blocked"), ("wipe", "device_wiped")])
def test_a_task_that_awaits_its_head_names_the_order_that_ended_it(lab, order, code):
    origin = Http1Origin(lab)
    gateway, device = start(lab, origin)
    call = device.session(**PLAIN).start("data", url=origin.url())
    next_request(origin)

    device.apply_action(gateway, order)

    with raises_client_error(code):
        call.result()


def test_a_lock_closes_the_store_and_holds_offline_until_the_unlock_key(lab):
    gateway, device = start(lab)

    device.apply_action(gateway, "lock")

    assert (device.next("state"), device["isStoreUnlocked"]) == ("locked", False)
    gateway.stop()
    later = ObservedDevice(Driver(lab).open_device(device.store, password=None))
    with raises_client_error("device_locked"):
        later.unlock()
    assert (later.next("state"), later["isStoreUnlocked"]) == ("locked", False)

    gateway = registry_gateway(lab, listen=gateway.address)
    with raises_client_error("device_locked"):
        device.unlock()
    with raises_client_error("refused", "not an unlock key"):
        device.unlock(unlockKey="aaaaa-aaaaa-aaaaa")
    assert not device["isStoreUnlocked"]
    device.unlock(**device.apply_action(gateway, "unlock-key"))
    assert (device["state"], device["isStoreUnlocked"]) == ("authorized", True)
    later.unlock()
    assert later["state"] == "authorized"


def test_a_lock_that_is_heard_while_the_store_is_closed_is_not_forgotten(lab):
    gateway, device = start(lab)
    gateway.reload(registry={"idle_lock": "1s"})
    assert device.next("state") == "idle_locked"
    device.apply_action(gateway, "lock")
    assert device.next("state") == "locked"
    gateway.stop()

    device.device.lock()

    with raises_client_error("device_locked"):
        device.unlock()
    with raises_client_error("device_locked"):
        Driver(lab).open_device(device.store)


def test_a_wipe_erases_the_store_for_every_process_and_is_confirmed(lab):
    origin = Http1Origin(lab)
    gateway, device = start(lab, origin)
    other, asleep = (ObservedDevice(Driver(lab).open_device(device.store, password)) for password in (PASSWORD, None))
    call, _ = half_done(device, origin)

    device.apply_action(gateway, "wipe")

    with raises_client_error("device_wiped"):
        call.result()
    assert [each.next("state") for each in (device, other)] == ["wiped"] * 2
    assert (list(device.store.iterdir()), row_of(gateway, device)["state"], device["configuration"]) == (
        [],
        "wiped",
        None,
    )
    for each in device, asleep:
        with raises_client_error("device_wiped"):
            each.unlock()
    assert asleep.next("state") == "wiped"
    assert ObservedDevice(device.driver.activate(gateway, store=device.store)).first_state == "authorized"


@pytest.mark.parametrize("is_running", [False, True])
def test_a_command_carries_out_a_wipe_before_it_exits(lab, is_running):
    origin = Http1Origin(lab)
    gateway, device = start(lab, origin)
    device.device.lock()
    if not is_running:
        device.apply_action(gateway, "wipe")

    fetch = Process(
        lab, SALLYPORT, "fetch", "--store", device.store, origin.url(), environment={"SALLYPORT_PASSWORD": PASSWORD}
    )
    if is_running:
        next_request(origin).connection.send(HEAD + b"ab")
        fetch.wait_for_output("ab")
        device.apply_action(gateway, "wipe")

    assert fetch.wait_for_exit() == 1
    assert "(device_wiped)" in fetch.output
    assert (list(device.store.iterdir()), row_of(gateway, device)["state"]) == ([], "wiped")


def test_a_version_that_may_not_be_used_is_told_where_to_update(lab):
    gateway, device = start(lab)
    versions = {"minimum": "2", "update_url": "https://apps.corp.example/mail"}

    gateway.reload(apps=[{"id": APP, "allow": "everyone", "versions": versions}])

    assert (device.next("state"), device["updateURL"]) == ("not_entitled", versions["update_url"])
    with raises_client_error("not_entitled", versions["update_url"]):
        device.device.authToken()
    Driver(lab).open_device(device.store, appVersion="2.0+1")
    assert (device.next("state"), device["updateURL"], row_of(gateway, device)["appVersion"]) == (
        "authorized",
        None,
        "2.0+1",
    )
    gateway.reload(apps=[{"id": APP, "allow": "group:ops"}])
    assert device.next("state") == "not_entitled"


def test_an_idle_lock_lets_transfers_finish_but_shields_none_from_a_block(lab):
    origin = Http1Origin(lab)
    direct = Http1Origin(lab)
    gateway, device = start(lab, origin, direct="localhost")
    (finishing, peer) = half_done(device, origin)
    (blocked, _) = half_done(device, direct, "localhost")

    gateway.reload(registry={"idle_lock": "1s"})

    assert (device.next("state"), device["isStoreUnlocked"]) == ("idle_locked", False)
    with raises_client_error("password_required", "going unused"):
        device.session(**PLAIN).data(url=origin.url())
    peer.send(b"cd")
    assert finishing.result()["body"] == b"abcd"
    device.apply_action(gateway, "block")
    with raises_client_error("device_blocked"):
        blocked.result()
    device.unlock()
    assert (device.next("state"), device.next("state")) == ("blocked", "idle_locked")
    device.apply_action(gateway, "wipe")
    assert (device.next("state"), list(device.store.iterdir())) == ("wiped", [])


def test_the_offline_lock_holds_in_every_process_until_the_gateway_is_back(lab):
    gateway, device = start(lab, registry={"offline_lock": "1s"})

    gateway.stop()

    assert (device.next("state"), device["isStoreUnlocked"]) == ("offline_locked", False)
    with raises_client_error("offline_too_long"):
        Driver(lab).open_device(device.store)
    registry_gateway(lab, listen=gateway.address)
    device.unlock()
    assert (device["state"], device["isStoreUnlocked"]) == ("authorized", True)
