"""The commands of the secure store."""

import json
import os
import pty
import random
import select
import signal
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.processes import ENVIRONMENT, SALLYPORT
from harness.stores import FIXTURE, PASSWORD, Decoder, Store
from harness.waiting import WAIT_TIMEOUT


@pytest.fixture
def store(tmp_path):
    return Store.from_fixture(tmp_path / "store")


def test_a_new_store_holds_files_in_the_documented_format_and_shows_nothing(tmp_path):
    store = Store(tmp_path / "new/store")
    content = b"confidential" * 200_000
    store.output("init")
    store.output("put", "payroll/salaries.csv", stdin=content)

    assert store.output("cat", "/payroll/salaries.csv") == content
    decoder = Decoder(store.folder)
    assert (decoder.cost, decoder.files()) == ({"n": 1 << 16, "r": 8, "p": 2}, {"/payroll/salaries.csv": content})
    for path in store.folder, *store.folder.rglob("*"):
        seen = os.fsencode(path) + (path.read_bytes() if path.is_file() else b"")
        assert not any(word in seen for word in (b"confidential", b"payroll", b"salaries", b"SQLite"))
        assert path.stat().st_mode & 0o077 == 0
    assert b"there is a store" in store.run("init").stderr


def test_the_fixture_has_the_documented_format(store):
    files = Decoder(FIXTURE).files()

    assert len(files) == 5
    assert files == {path: store.output("cat", path) for path in files}


def test_listing_and_removing(store):
    store.output("put", "notes/\x1b[2J", stdin=b"abc")

    assert store.output("ls") == b"empty\ngaps\nmail.db\nnotes/\nrewritten\n"
    assert b"\x1b" not in store.output("ls", "notes") + store.output("ls", "notes", "--long")
    items = json.loads(store.output("ls", "notes", "--json"))["items"]
    assert [(item["name"], item["kind"], item["size"]) for item in items] == [
        ("\x1b[2J", "file", 3),
        ("café.txt", "file", 14),
        ("nothing", "directory", 0),
    ]
    assert b"--recursive" in store.run("rm", "notes").stderr
    store.output("rm", "notes", "--recursive")
    store.output("rm", "gaps")
    assert store.output("ls") == b"empty\nmail.db\nrewritten\n"
    assert len(store.file_ids) == 4


@pytest.mark.parametrize(
    ("words", "password", "status", "phrase"),
    [
        (["ls"], "wrong", 1, "the password is wrong"),
        (["ls"], None, 2, "set SALLYPORT_PASSWORD"),
        (["ls"], "", 2, "SALLYPORT_PASSWORD is empty"),
        (["ls"], "\udcff", 2, "not UTF-8"),
        (["put", "\udcff"], PASSWORD, 2, "not UTF-8"),
        (["put", "notes"], PASSWORD, 1, "is a folder"),
        (["put", "new/"], PASSWORD, 2, "must end in"),
        (["put", "../out"], PASSWORD, 1, '".."'),
        (["cat", "missing"], PASSWORD, 1, "does not exist"),
        (["rm", "/", "--recursive"], PASSWORD, 1, "can't be removed"),
        (["password"], PASSWORD, 2, "set SALLYPORT_NEW_PASSWORD"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(store, words, password, status, phrase):
    result = store.run(*words, SALLYPORT_PASSWORD=password)

    assert (result.returncode, result.stdout) == (status, b"")
    assert phrase in result.stderr.decode()
    assert Decoder(store.folder).files() == Decoder(FIXTURE).files()


@pytest.mark.parametrize(("verb", "closing"), [("cat", ">&-"), ("put", "<&-")])
def test_a_closed_stream_is_never_taken_for_a_file_of_the_store(store, verb, closing):
    assert store.run(verb, "rewritten", launcher=["sh", "-c", f'exec "$@" {closing}', "sh"]).returncode == 1
    assert Decoder(store.folder).files() == Decoder(FIXTURE).files()


def test_a_damaged_file_fails_alone_and_can_be_removed(store):
    before = store.file_ids
    store.output("put", "a", stdin=b"abc")
    (store.folder / "files" / (store.file_ids - before).pop()).write_bytes(b"")

    for result in store.run("cat", "a"), store.run("ls", "--long"):
        assert (result.returncode, b'"a" is damaged' in result.stderr) == (1, True)
    assert b"rewritten" in result.stdout
    store.output("rm", "a")


def test_processes_write_at_once(store):
    files = {f"/shared/{number}": random.Random(number).randbytes(100_000) for number in range(12)}

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda path: store.output("put", path, stdin=files[path]), files))

    assert Decoder(store.folder).files() == Decoder(FIXTURE).files() | files


def at_a_terminal(store, words, answers):
    """Runs a command at a terminal. Returns its exit status, its output, and whether echo is on afterwards."""
    keyboard, terminal = pty.openpty()
    # Stdin is not the terminal, as with `store put`.
    command = ["setsid", "--ctty", "sh", "-c", 'exec "$@" </dev/null', "sh", SALLYPORT, "store", *words]
    with (
        os.fdopen(keyboard, "r+b", buffering=0) as screen,
        os.fdopen(terminal, "rb"),
        subprocess.Popen([*command, "--store", store.folder], stdin=terminal, env=ENVIRONMENT) as child,
    ):
        shown = b""
        try:
            for number, answer in enumerate(answers):
                while shown.count(b": ") <= number:
                    assert select.select([screen], [], [], WAIT_TIMEOUT)[0]
                    shown += screen.read(1000)
                screen.write(answer.encode())
            return child.wait(WAIT_TIMEOUT), shown, bool(termios.tcgetattr(terminal)[3] & termios.ECHO)
        finally:
            child.kill()


def test_passwords_are_asked_for_without_echo(store):
    assert at_a_terminal(store, ["password"], [f"{PASSWORD}\n", "one\n", "other\n"])[0] == 1
    assert at_a_terminal(store, ["ls"], ["half\x03"])[::2] == (-signal.SIGINT, True)

    status, shown, echoes = at_a_terminal(store, ["password"], [f"{PASSWORD}\n", "sésame\n", "sésame\n"])

    assert (status, echoes) == (0, True)
    assert PASSWORD.encode() not in shown
    assert "sésame".encode() not in shown
    assert store.output("ls", "empty", SALLYPORT_PASSWORD="se\u0301same") == b"empty\n"
