"""Easy Activation: by `sallyport activate --with`, and between two processes of the library."""

import os
import pty
import select
import subprocess

import pytest

from harness.desktop import SoftwareTPM
from harness.driver import DRIVER, raises_client_error
from harness.governed import NOTE, set_policy
from harness.local_apps import MAIL, NOTES, PAYROLL, VIEWER, VOUCHES, App, Machine, assert_fails
from harness.processes import ENVIRONMENT
from harness.stores import PASSWORD, Store
from harness.waiting import WAIT_TIMEOUT, wait_until

OWN_PASSWORD = "a password of its own"


@pytest.fixture
def machine(lab):
    return Machine(lab, apps={MAIL: VOUCHES})


@pytest.fixture
def mail(machine):
    return machine.activate(MAIL)


def test_the_command_needs_no_key_and_the_new_app_lasts_no_longer_than_the_voucher(machine, mail):
    notes = App(machine, NOTES)

    notes.activate_with(mail, "--name", "desk", SALLYPORT_NEW_PASSWORD=OWN_PASSWORD).check_returncode()

    status = notes.json("status", password=OWN_PASSWORD)
    assert (status["state"], status["user"], status["app"]) == ("authorized", "erin", NOTES)
    assert (notes.entry["name"], notes.device_id != mail.device_id) == ("desk", True)
    assert_fails(notes.run("status"), "password")
    assert list(machine.runtime.iterdir()) == []
    mail.run("deactivate").check_returncode()
    assert notes.run("status", password=OWN_PASSWORD).returncode == 1


def test_a_store_with_an_identity_needs_replace_and_keeps_its_files(machine, mail):
    notes = machine.activate(NOTES)
    first = notes.device_id

    assert_fails(notes.activate_with(mail), "give --replace")
    notes.activate_with(mail, "--replace").check_returncode()

    assert (notes.device_id != first, notes.read_note().stdout) == (True, NOTE)


@pytest.mark.parametrize("order", ["block", "lock", "wipe"])
def test_a_voucher_cannot_free_a_store_from_an_order(machine, mail, order):
    notes = machine.activate(NOTES)
    notes.apply_action(order)

    assert_fails(notes.activate_with(mail, "--replace"), "no app can vouch for its replacement")


def test_a_refusal_leaves_no_store(machine, mail):
    notes, payroll = App(machine, NOTES), App(machine, PAYROLL)

    assert_fails(payroll.activate_with(mail), "not_entitled")
    assert_fails(notes.activate_with(mail, password="wrong"), "password")
    assert_fails(notes.activate_with(machine.activate(VIEWER)), "easy_activation", "not_entitled")
    mail.apply_action("block")
    assert_fails(notes.activate_with(mail), "device_blocked")

    assert (notes.folder.exists(), payroll.folder.exists()) == (False, False)
    assert len(machine.gateway.admin.api("GET", "devices")["devices"]) == 2


def test_the_new_password_must_meet_the_policy(machine, mail):
    notes = App(machine, NOTES)
    set_policy(machine.gateway, min_length=12)

    assert_fails(notes.activate_with(mail, SALLYPORT_NEW_PASSWORD="too short"), "password_refused")
    assert not notes.folder.exists()
    notes.activate_with(mail, SALLYPORT_NEW_PASSWORD=OWN_PASSWORD).check_returncode()


def test_under_a_policy_of_no_password_neither_store_needs_one(lab, machine):
    set_policy(machine.gateway, required=False)
    machine.variables |= SoftwareTPM(lab).variables | {"SALLYPORT_KEY_STORAGE": "tpm"}
    mail, notes = App(machine, MAIL), App(machine, NOTES)
    mail.activate(password=None)

    notes.activate_with(mail, password=None).check_returncode()

    assert notes.json("status", password=None)["keyring"]


def test_each_prompt_names_its_store(machine, mail):
    notes = App(machine, NOTES)
    words = notes.credentials(password=None).command_line("activate", "--with", mail.folder, "--app", NOTES)
    dialogue = [
        (f"Password for {mail.folder}: ", PASSWORD),
        (f"New password for {notes.folder}: ", OWN_PASSWORD),
        ("The same again: ", OWN_PASSWORD),
    ]
    keyboard, terminal = (machine.lab.enter_context(os.fdopen(end, "r+b", buffering=0)) for end in pty.openpty())
    child = subprocess.Popen(["setsid", "--ctty", *words], stdin=terminal, env=ENVIRONMENT)
    machine.lab.callback(child.kill)

    for question, answer in dialogue:
        shown = b""
        while not shown.endswith(b": "):
            assert select.select([keyboard], [], [], WAIT_TIMEOUT)[0]
            shown += keyboard.read(1000)
        assert shown.decode().lstrip() == question
        keyboard.write(f"{answer}\n".encode())

    assert child.wait(WAIT_TIMEOUT) == 0
    assert notes.json("status", password=OWN_PASSWORD)["app"] == NOTES


def test_an_unlocked_delegate_is_no_consent_and_a_delegate_that_vouches_is_linked(lab):
    machine = Machine(lab, apps={MAIL: VOUCHES, NOTES: VOUCHES}, delegates=[MAIL])
    mail, notes = machine.activate(MAIL), App(machine, NOTES)
    Store.from_fixture(notes.folder)

    notes.activate_with(mail).check_returncode()
    mail.delegate()

    assert notes.read_note(password=None).stdout == NOTE
    refused = App(machine, VIEWER).activate_with(notes, password=None, SALLYPORT_NEW_PASSWORD=OWN_PASSWORD)
    assert_fails(refused, "no terminal", status=2)


def activation(driver, app, voucher):
    """Starts the activation of `app` in a process of the library."""
    arguments = {"store": app.folder, "password": OWN_PASSWORD, "app": app.app, "voucher": voucher["voucher"]}
    return driver.start("activateWithVoucher", **arguments)


def test_one_process_vouches_for_another_only_with_the_users_consent(machine, mail):
    old, new, notes = mail.open(), machine.driver(), App(machine, NOTES)
    assert new.call("vouchers", store=notes.folder) == []
    old.device.offerActivation()
    (voucher,) = new.call("vouchers", store=notes.folder)
    assert (voucher["app"], voucher["user"]) == (MAIL, "erin")

    declined = activation(new, notes, voucher)
    question, answer = old.driver.question("consent")
    assert question == {"app": NOTES, "processID": new.id, "executable": str(DRIVER.resolve())}
    answer(False)
    with raises_client_error("consent_denied"):
        declined.result()
    assert not notes.folder.exists()

    given = activation(new, notes, voucher)
    old.driver.question("consent")[1](True)
    device = new.call("describeDevice", target=given.result())
    assert (device["state"], device["user"]) == ("authorized", "erin")

    with raises_client_error("not_entitled"):
        activation(new, App(machine, PAYROLL), voucher).result()
    assert not old.driver.has_event("consent")


def test_a_voucher_that_is_blocked_or_killed_while_it_asks_activates_nothing(machine, mail):
    old, new, notes = mail.open(), machine.driver(), App(machine, NOTES)
    old.device.offerActivation()
    (voucher,) = new.call("vouchers", store=notes.folder)

    blocked = activation(new, notes, voucher)
    _, answer = old.driver.question("consent")
    mail.apply_action("block")
    assert old.next("state") == "blocked"
    answer(True)
    with raises_client_error("provider_locked", "blocked"):
        blocked.result()

    mail.apply_action("unblock")
    assert old.next("state") == "authorized"
    killed = activation(new, notes, voucher)
    old.driver.question("consent")
    old.driver.kill()
    with raises_client_error("provider_died"):
        killed.result()
    assert (notes.folder.exists(), len(machine.gateway.admin.api("GET", "devices")["devices"])) == (False, 1)


def test_it_is_off_until_a_reload_turns_it_on_in_a_running_app(lab):
    machine = Machine(lab)
    machine.activate(MAIL).open().device.offerActivation()
    new, notes = machine.driver(), App(machine, NOTES)
    assert new.call("vouchers", store=notes.folder) == []

    machine.set_apps({MAIL: VOUCHES})
    (voucher,) = wait_until(lambda: new.call("vouchers", store=notes.folder), "the offer")

    machine.set_apps()
    wait_until(lambda: not new.call("vouchers", store=notes.folder), "the offer's end")
    with raises_client_error("not_entitled", "easy_activation"):
        activation(new, notes, voucher).result()
