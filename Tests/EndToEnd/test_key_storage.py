"""The places for a store's saved key: GNOME's keyring, and a TPM in software."""

import itertools
import shutil
from urllib.parse import quote

import pytest

from harness.activated_device import ActivatedDevice
from harness.desktop import SoftwareTPM
from harness.laptop import Laptop
from harness.origins import GREETING
from harness.stores import PASSWORD


def installation(laptop, place, address=None):
    """Returns the command that makes a new key in `place`. It opens the store with the earlier key."""
    options = ["--listen", address or laptop.address, "--no-client-settings"]
    return [f"SALLYPORT_KEY_STORAGE={place}", "sallyport", "agent", "install", *options]


def opens_without_password(laptop, store, *variables):
    return laptop.run(*variables, "sallyport", "status", "--store", store).returncode == 0


def keyring_items(laptop):
    return laptop.run("secret-tool", "search", "--all", "application", "sallyport").stdout.count("secret = ")


def test_an_agent_gets_its_key_from_the_tpm_after_a_restart_and_no_other_tpm_has_it(lab):
    laptop = Laptop(lab)
    tpm = SoftwareTPM(lab)
    laptop.variables |= tpm.variables | {"SALLYPORT_KEY_STORAGE": "tpm"}
    laptop.install().check_returncode()
    assert (keyring_items(laptop), tpm.handles()) == (0, [])

    copy = shutil.copytree(laptop.store, laptop.home / "copy")
    assert opens_without_password(laptop, copy)
    assert not opens_without_password(laptop, copy, f"TPM2TOOLS_TCTI={SoftwareTPM(lab).tcti}")

    tpm.stop()
    # From here on, only the unit names this TPM.
    laptop.variables["TPM2TOOLS_TCTI"] += "-gone"
    agent = laptop.start_unit_by_hand()
    assert laptop.status()["state"] == "password_required"
    tpm.start()
    laptop.wait_for_state("authorized")
    assert (laptop.get(), tpm.handles()) == (GREETING.decode(), [])

    laptop.device.apply_action("wipe")
    assert (agent.wait_for_exit(), list(laptop.store.iterdir())) == (1, [])


def test_the_variable_moves_the_key_and_a_place_that_is_missing_changes_nothing(lab):
    laptop = Laptop(lab)
    laptop.install().check_returncode()

    refused = laptop.run(*installation(laptop, "tpm"))
    assert (refused.returncode, keyring_items(laptop)) == (1, 1)
    assert all(words in refused.stderr for words in ("cannot use the TPM", "tpm2-tools", "key_storage_unavailable"))
    misspelt = laptop.run(*installation(laptop, "tmp"))
    assert (misspelt.returncode, "takes keyring, tpm or automatic" in misspelt.stderr) == (2, True)

    tpm = SoftwareTPM(lab)
    laptop.variables |= tpm.variables
    laptop.output(*installation(laptop, "tpm"))
    assert keyring_items(laptop) == 0
    laptop.output(*installation(laptop, "keyring"))
    tpm.stop()
    assert (keyring_items(laptop), opens_without_password(laptop, laptop.store)) == (1, True)


def test_a_moved_store_keeps_its_key_when_a_copy_and_a_store_at_its_old_path_lose_theirs(lab):
    laptop = Laptop(lab)
    laptop.install().check_returncode()
    moved = laptop.store.rename(laptop.home / "moved")
    shutil.copytree(moved, laptop.store)

    laptop.output(*installation(laptop, "keyring"))
    laptop.output("sallyport", "agent", "uninstall")
    shutil.rmtree(laptop.store)
    ActivatedDevice(laptop.gateway).folder.rename(laptop.store)
    laptop.install().check_returncode()
    laptop.output(f"SALLYPORT_PASSWORD={PASSWORD}", "sallyport", "deactivate")

    assert (keyring_items(laptop), opens_without_password(laptop, moved)) == (1, True)


def test_a_store_without_a_list_of_locations_finds_its_key_by_its_path(lab):
    laptop = Laptop(lab)
    laptop.install().check_returncode()
    key = laptop.saved_key()
    laptop.output("secret-tool", "clear", "application", "sallyport")
    (laptop.store / "key-locations").unlink()
    attributes = ["application", "sallyport", "store", quote(str(laptop.store), safe="")]
    laptop.output("secret-tool", "store", "--label=Sallyport device", *attributes, stdin=key)

    assert opens_without_password(laptop, laptop.store)
    laptop.output("sallyport", "agent", "uninstall")
    assert keyring_items(laptop) == 0


@pytest.mark.parametrize("place", ["keyring", "tpm"])
def test_a_kill_at_any_write_of_a_save_leaves_a_key_that_works(lab, place):
    laptop = Laptop(lab)
    laptop.variables |= SoftwareTPM(lab).variables
    laptop.output(f"SALLYPORT_PASSWORD={PASSWORD}", *installation(laptop, place))
    storage, *command = installation(laptop, place)
    files = [f"--trace-path={laptop.store}/{name}" for name in ("saved-key", "key-locations.new")]

    kills = 0
    for call in ("pwrite64", "fdatasync", "/^rename"):
        for count in itertools.count(1):
            strace = ["strace", "--follow-forks", "--detach-on=execve", f"--inject={call}:signal=KILL:when={count}"]
            result = laptop.run(storage, *strace, f"--trace={call}", *files, *command)
            assert opens_without_password(laptop, laptop.store), f"killed at {call} number {count}"
            if result.returncode == 0:
                break
            assert "killed by SIGKILL" in result.stderr
            kills += 1

    # The list is written, synchronised and renamed twice, and the key's record is written and synchronised once.
    assert kills == 8


def test_processes_that_save_at_once_end_with_one_key_that_works(lab):
    laptop = Laptop(lab)
    commands = [installation(laptop, "keyring", f"127.0.0.1:{lab.reserve_port()}") for _ in range(3)]

    for process in [laptop.start(f"SALLYPORT_PASSWORD={PASSWORD}", *command) for command in commands]:
        process.wait_for_exit()
        assert "key_storage_unavailable" not in process.output

    assert (keyring_items(laptop), opens_without_password(laptop, laptop.store)) == (1, True)
