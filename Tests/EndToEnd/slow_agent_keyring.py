"""An installed agent that must wait: for its keyring, for an unlock key, or for its gateway."""

import time

from harness.laptop import Laptop
from harness.origins import GREETING
from harness.processes import run
from harness.stores import PASSWORD


def test_the_agent_waits_for_a_locked_keyring_and_outlasts_a_new_password_and_a_lock(lab):
    laptop = Laptop(lab)
    laptop.install().check_returncode()
    laptop.start_keyring(is_unlocked=False)

    laptop.start_unit_by_hand()
    assert "Run `sallyport status`" in laptop.get()
    assert "keyring" in laptop.status()["problem"]
    assert '".test app"' in run("curl", "--silent", f"http://{laptop.address}/proxy.pac").stdout
    laptop.start_keyring()
    laptop.wait_for_state("authorized")

    passwords = [f"SALLYPORT_PASSWORD={PASSWORD}", "SALLYPORT_NEW_PASSWORD=another"]
    laptop.output(*passwords, "sallyport", "store", "password", "--store", laptop.store)
    laptop.device.apply_action("lock")
    laptop.wait_for_state("locked")
    key = laptop.gateway.admin.api("POST", f"devices/{laptop.status()['device']}/unlock-key")["unlockKey"]
    unlock = ["sallyport", "unlock", "--store", laptop.store, "--key", key]
    assert "no terminal to ask for a password" in laptop.run(*unlock).stderr
    laptop.output("SALLYPORT_PASSWORD=another", *unlock)
    laptop.wait_for_state("authorized")
    assert laptop.get() == GREETING.decode()


def test_a_laptop_that_was_off_for_too_long_opens_once_it_has_reached_its_gateway(lab):
    laptop = Laptop(lab, offline_lock="2s")
    laptop.install().check_returncode()
    time.sleep(2.5)

    laptop.start_unit_by_hand()

    laptop.wait_for_state("authorized")
    assert laptop.get() == GREETING.decode()


def test_a_policy_that_arrived_while_the_laptop_was_off_holds_from_the_first_request(lab):
    laptop = Laptop(lab)
    laptop.install().check_returncode()
    laptop.gateway.reload(registry={"idle_lock": "1h"})

    laptop.start_unit_by_hand()

    assert "The agent cannot carry this" in laptop.get()
    assert laptop.status().items() >= {"keyring": False, "passwordRequiredBy": "idle_lock"}.items()
