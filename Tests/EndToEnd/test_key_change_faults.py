"""kill -9 at each write of each change of a store's keys, and a disk that is full or can't be written."""

import contextlib
import itertools
import shutil
import signal
from pathlib import Path

import pytest

from harness.desktop import SoftwareTPM
from harness.devices import registry_gateway
from harness.governed import GovernedDevice, set_policy
from harness.processes import run
from harness.small_disk import mount_tmpfs

NEW = "battery staple"
POLICY = {"min_length": 10, "max_attempts": 50, "recovery": True, "lock_removes_key": True}

pytestmark = pytest.mark.unsanitized(reason="a sanitizer's library must be the first that is loaded")


@pytest.fixture
def killed_runs(lab):
    """Returns a function that yields a copy of a device after `change` was killed at each write, and after it ended."""
    library = lab.new_folder("killer") / "kill_at_write.so"
    source = Path(__file__).with_name("harness") / "kill_at_write.c"
    run("clang", "-shared", "-fPIC", "-O", source, "-o", library).check_returncode()

    def runs(original, change):
        for number in itertools.count(1):
            device = original.copy()
            status = change(device, LD_PRELOAD=library, KILL_AT_WRITE=number).returncode
            yield device
            if status != -signal.SIGKILL:
                assert number > 2
                return

    return runs


def governed(lab, policy=POLICY, **options):
    return GovernedDevice.activated(registry_gateway(lab, registry={"store_password": policy}), **options)


def status(device, **variables):
    return device.run("status", **variables)


@pytest.mark.parametrize(("before", "after"), [({}, POLICY), (POLICY, {})], ids=["to-format-2", "to-format-1"])
def test_a_change_of_format(lab, killed_runs, before, after):
    original = governed(lab, before)
    set_policy(original.gateway, **after)
    for device in killed_runs(original, status):
        assert (device.has_note(), device.is_authorized()) == (True, True)
        assert (device.folder / "key").read_bytes()[12] == (2 if after else 1)


def test_a_change_of_password(lab, killed_runs):
    def change(device, **variables):
        return device.run("store", "password", SALLYPORT_NEW_PASSWORD=NEW, **variables)

    outcomes = [(device.has_note(), device.has_note(NEW)) for device in killed_runs(governed(lab), change)]
    assert set(outcomes) == {(True, False), (False, True)}


def test_a_recovery_can_be_repeated_with_the_same_key(lab, killed_runs):
    original = governed(lab)
    keys = []

    def recover(device, **variables):
        keys.append(device.unlock_key())
        return device.recover(keys[-1], NEW, **variables)

    for device in killed_runs(original, recover):
        if not device.has_note(NEW):
            device.recover(keys[-1], NEW).check_returncode()
            assert device.has_note(NEW)


def test_a_lock_that_takes_the_key(lab, killed_runs):
    original = governed(lab)
    original.apply_action("lock")
    for device in killed_runs(original, status):
        device.run("unlock", "--key", device.unlock_key()).check_returncode()
        assert device.has_note()
        device.apply_action("lock")


def test_the_end_of_a_lock_on_a_store_that_has_only_a_saved_key(lab, killed_runs):
    variables = {"SALLYPORT_PASSWORD": None} | SoftwareTPM(lab).variables
    original = governed(lab, {"required": False, "lock_removes_key": True}, is_new=True, **variables)
    original.apply_action("lock")
    assert not original.is_authorized()
    keys = []

    def unlock(device, **variables):
        device.apply_action("lock")
        keys.append(device.unlock_key())
        return device.run("unlock", "--key", keys[-1], **variables)

    for device in killed_runs(original, unlock):
        assert device.is_authorized() or device.run("unlock", "--key", keys[-1]).returncode == 0


def test_a_full_disk_counts_tries_and_a_read_only_one_allows_none(lab):
    device = governed(lab, POLICY | {"max_attempts": 2})
    disk = lab.new_folder("disk")
    holder = mount_tmpfs(lab, disk, mib=4)
    shutil.copytree(device.folder, holder.path_in_namespace(disk) / "store")
    with contextlib.suppress(OSError):
        (holder.path_in_namespace(disk) / "filler").write_bytes(bytes(5 << 20))
    device.folder = disk / "store"
    inside = ["nsenter", f"--target={holder.id}", "--mount", "--user", "--preserve-credentials"]

    def attempt(**variables):
        return device.run("store", "ls", launcher=inside, **variables)

    run(*inside, "mount", "-o", "remount,bind,ro", disk).check_returncode()
    assert "Read-only" in attempt().stderr
    run(*inside, "mount", "-o", "remount,bind,rw", disk).check_returncode()

    assert "after 1 more" in attempt(SALLYPORT_PASSWORD="no").stderr
    assert attempt().returncode == 0
    assert ["needs an unlock key" in attempt(SALLYPORT_PASSWORD="no").stderr for _ in range(2)] == [False, True]
