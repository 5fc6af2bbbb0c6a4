"""A secure store under SIGKILL, a failing disk and a full one."""

import contextlib
import itertools
import random
import shutil
import signal

import pytest

from harness.small_disk import mount_tmpfs
from harness.stores import FIXTURE, Decoder, Store

NEW = random.Random(1).randbytes(40_000)
TRACING_WRITES = ["strace", "-e", "trace=pwrite64"]
CHANGES = {
    "put": (["put", "rewritten"], lambda files: files | {"/rewritten": NEW}),
    "rm": (["rm", "notes", "--recursive"], lambda files: {path: files[path] for path in files if "notes" not in path}),
}


def injecting(call, fault, number):
    return ["strace", "-o", "/dev/null", "-e", f"trace={call}", "-e", f"inject={call}:{fault}:when={number}"]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    ("call", "fault"),
    [("pwrite64", "signal=KILL"), ("fdatasync", "signal=KILL"), ("unlink", "signal=KILL"), ("fdatasync", "error=EIO")],
)
@pytest.mark.unsanitized(reason="the leak check does not work under strace")
def test_a_fault_at_each_call_leaves_the_old_or_the_new_and_no_stray_file(tmp_path, change, call, fault):
    words, effect = CHANGES[change]
    old = Decoder(FIXTURE).files()
    for number in itertools.count(1):
        store = Store.from_fixture(tmp_path / str(number))

        status = store.run(*words, stdin=NEW, launcher=injecting(call, fault, number)).returncode

        store.output("put", "next")
        files = Decoder(store.folder).files()
        assert len(store.file_ids) == len(files) + 1
        del files["/next"]
        assert files == effect(old) or (files == old and status != 0)
        if status == 0:
            break
        assert status == (-signal.SIGKILL if "KILL" in fault else 1)
    assert number > 1


def test_a_store_whose_making_was_killed_can_be_made_again(tmp_path):
    for number in 1, 4:
        store = Store(tmp_path / str(number))
        assert store.run("init", launcher=injecting("pwrite64", "signal=KILL", number)).returncode == -signal.SIGKILL
        assert b"there is no store" in store.run("ls").stderr
        store.output("init")


@pytest.mark.unsanitized(reason="the leak check does not work under strace")
def test_a_full_disk_is_named_loses_nothing_and_allows_removing(lab):
    folder = lab.new_folder("small")
    disk = mount_tmpfs(lab, folder, mib=4).path_in_namespace(folder)
    store = Store.from_fixture(disk / "store")
    filler = disk / "filler"
    # Its name grows the catalog by chunks that have no second slot yet, so removing it takes room.
    large = "/".join(letter * 4000 for letter in "abcdef")
    store.output("put", large, stdin=bytes(1 << 20))
    before = Decoder(store.folder).files()
    free = shutil.disk_usage(filler.parent).free

    too_large = store.run("put", "rewritten", stdin=bytes(4 << 20))
    assert shutil.disk_usage(filler.parent).free == free
    with contextlib.suppress(OSError):
        filler.write_bytes(bytes(4 << 20))
    no_room = store.run("put", "new", stdin=b"x")

    for result in too_large, no_room:
        assert (result.returncode, b"the disk is full" in result.stderr) == (1, True)
    assert Decoder(store.folder).files() == before
    assert b"ENOSPC" in (removal := store.run("rm", "a" * 4000, "--recursive", launcher=TRACING_WRITES)).stderr
    assert removal.returncode == 0
    store.output("put", "new", stdin=b"x")
    assert store.output("cat", "new") == b"x"
