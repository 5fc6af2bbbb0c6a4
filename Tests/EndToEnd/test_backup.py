"""`sallyport backup`."""

import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.commands import command, json_output
from harness.devices import Device, database_of, registry_gateway
from harness.processes import SALLYPORT, run
from harness.waiting import wait_until


def test_a_backup_taken_during_activations_restores(lab):
    gateway = registry_gateway(lab)
    blocked = Device(gateway)
    devices = []
    stop = threading.Event()
    blocked.apply_action("block")

    def activate():
        while not stop.is_set():
            devices.append(Device(gateway))

    with ThreadPoolExecutor() as pool:
        activations = pool.submit(activate)
        try:
            wait_until(lambda: len(devices) > 3, "activations")
            before = list(devices)
            results = [command(gateway.file, "backup", lab.folder / f"copy{n}.db").returncode for n in (1, 2, 3, 3)]
        finally:
            stop.set()
        activations.result()
    assert results == [0, 0, 0, 1]
    later = Device(gateway)

    gateway.stop()
    for suffix in ("", "-wal", "-shm"):
        database_of(lab).with_name(f"sallyport.db{suffix}").unlink(missing_ok=True)
    assert command(gateway.file, "backup", lab.folder / "nothing.db").returncode == 1
    shutil.copy(lab.folder / "copy1.db", database_of(lab))
    restored = registry_gateway(lab)
    blocked.gateway = restored

    ids = {device["id"] for device in json_output(restored, "device", "list")["devices"]}
    assert {device.id for device in before} <= ids
    assert later.id not in ids
    assert blocked.view()["state"] == "blocked"


@pytest.mark.usefixtures("either_database")
def test_a_backup_to_a_full_disk_blames_that_disk_and_leaves_nothing(lab):
    gateway = registry_gateway(lab)
    folder = lab.new_folder("small")
    script = 'mount -t tmpfs -o size=8k small "$0" && "$@"; ls "$0"'
    mount = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, folder]

    result = run(*mount, SALLYPORT, "backup", folder / "copy.db", "--config", gateway.file)

    assert re.search(f"cannot write {folder}/copy.db: .*full", result.stderr)
    assert (result.stdout, "registry's disk" in result.stderr) == ("", False)


@pytest.mark.unsanitized(reason="the leak check does not work under strace")
@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_an_interrupted_backup_leaves_nothing(lab, name):
    gateway = registry_gateway(lab)
    folder = lab.new_folder("backups")
    # A shell's background jobs ignore SIGINT.
    interrupting = ["env", "--default-signal", "strace", "-f", "--trace=fsync", f"--inject=fsync:signal={name}"]

    result = run(*interrupting, SALLYPORT, "backup", folder / "copy.db", "--config", gateway.file)

    assert f"killed by SIG{name}" in result.stderr
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("name", ["file:copy.db", "file:copy.db?mode=memory&x="])
def test_a_backup_goes_to_a_name_that_sqlite_would_read_as_something_else(lab, name):
    gateway = registry_gateway(lab)
    device = Device(gateway)
    assert run(SALLYPORT, "backup", name, "--config", gateway.file, cwd=lab.folder).returncode == 0
    assert device.id.encode() in (lab.folder / name).read_bytes()
