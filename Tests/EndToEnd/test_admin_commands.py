"""`reload`, `upgrade` and `tail`, and how they reach the running gateway."""

import json
import os
import re
import signal

import pytest

from harness.commands import command
from harness.configuration import change_configuration, rule, token_entry, write_configuration
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.processes import SALLYPORT, Process, is_listening
from harness.waiting import wait_until


def tls_of(lab, name):
    return {"tls": {"certificate": lab.pki.certificate(name), "key": lab.pki.key(name)}}


def test_reload_puts_the_file_in_force_and_names_what_must_wait(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab)
    change_configuration(gateway.file, servers=[rule(origin)], workers=3)

    result = command(gateway.file, "reload", "--json")

    assert json.loads(result.stdout) == {"warnings": [], "needsRestart": ["workers"]}
    assert "workers needs a restart" in result.stderr
    assert gateway.client("h2").get(origin.url()).status == 200


@pytest.mark.parametrize("rest", ["wokers: 2", "servers: [{host: ", "tls: {certificate: gone.pem, key: gone.key}"])
def test_the_rest_of_the_file_may_be_invalid(lab, rest):
    gateway = Gateway(lab)
    admin = f"admin:\r\n  listen: 0.0.0.0:{gateway.admin.port}\r\n  token_file: admin.token\r\n"
    gateway.file.write_text(f"\ufeff{admin}{rest}\r\n")

    assert command(gateway.file, "tail", "--no-follow").returncode == 0
    result = command(gateway.file, "reload")
    assert result.returncode == 2
    assert result.stderr.startswith(f"{gateway.file}:")
    assert "keeps serving" in result.stderr


@pytest.mark.parametrize(
    ("admin", "status", "phrase"),
    [({}, 1, "nothing listens"), (None, 2, "API is off"), ({"token_file": None}, 2, "API is off")],
)
def test_without_an_api_the_error_says_why(lab, admin, status, phrase):
    result = command(write_configuration(lab, admin=admin), "reload")
    assert result.returncode == status
    assert phrase in result.stderr


@pytest.mark.parametrize("change", ["key", "token", "plaintext"])
def test_only_the_configured_key_is_taken_and_an_older_file_is_named(lab, change):
    gateway = Gateway(lab, admin=tls_of(lab, "misnamed-server"))
    assert command(gateway.file, "reload").stdout == "Reloaded.\n"
    if change == "token":
        (gateway.file.parent / "admin.token").write_text("another")
    else:
        change_configuration(gateway.file, admin=tls_of(lab, "server") if change == "key" else {"tls": None})

    result = command(gateway.file, "reload")

    assert result.returncode == 1
    assert "SIGHUP" in result.stderr
    gateway.process.signal(signal.SIGHUP)
    wait_until(lambda: command(gateway.file, "reload").returncode == 0, "the new file to be in force")


def test_tail_prints_filters_and_finds(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    gateway.client("h2").get(origin.url('/a"}{'))
    gateway.client("h2", certificate="bob").get(origin.url())
    records = gateway.records(2)

    def tail(*options):
        return command(gateway.file, "tail", "--no-follow", *options).stdout.splitlines()

    passed, refused = tail()
    assert re.search(r"alice@corp.example  GET .*  ok  404  [\d.]+m?s \(dns .*connect .*wait ", passed)
    assert "not_allowed (the rule does not allow the identity)  403" in refused
    assert [json.loads(line) for line in tail("--json")] == records
    assert tail("--user", "alice@corp.example") == [passed]
    assert tail("--outcome", "refused") == tail("--limit", "1") == [refused]
    assert tail("--server", "other.test") == []
    assert command(gateway.file, "tail", "--id", records[1]["id"]).stdout == refused + "\n"
    assert command(gateway.file, "tail", "--id", "0" * 16).returncode == 1
    assert command(gateway.file, "tail", "--outcome", "fine").returncode == 2


def test_tail_shows_clients_text_as_text(lab):
    user = "eve\x1b[2J\x9b\u202e\nforged"
    gateway = Gateway(lab, clients={"tokens": [token_entry("secret", user)]})
    gateway.client("h2", certificate=None, token="secret").get("http://other.test/")
    gateway.record()

    line, record = (command(gateway.file, "tail", "--no-follow", *form).stdout for form in ([], ["--json"]))

    assert line[:-1].isprintable()
    assert "eve\\u001B[2J" in line
    assert record[:-1].isprintable()
    assert json.loads(record)["user"] == user


def test_tail_follows_and_says_what_it_missed_across_an_upgrade_and_a_restart(lab):
    gateway = Gateway(lab, limits={"recent_transactions": 2})
    gateway.client("h2").get("http://first.test/")
    tail = Process(lab, SALLYPORT, "tail", "--config", gateway.file)
    tail.wait_for_output("first.test")
    tail.freeze()
    for number in range(5):
        gateway.client("h2").get(f"http://burst{number}.test/")
    tail.thaw()
    tail.wait_for_output("records were missed")

    successor = json.loads(command(gateway.file, "upgrade", "--json").stdout)["pid"]
    try:
        assert gateway.process.wait_for_exit() == 0
        gateway.client("h2").get("http://upgraded.test/")
        tail.wait_for_output("upgraded.test")
        tail.wait_for_output("a new process serves")
    finally:
        os.kill(successor, signal.SIGTERM)
    tail.wait_for_output("nothing listens")
    wait_until(lambda: not is_listening(gateway.port), "the successor to leave")
    (gateway.file.parent / "admin.token").write_text("another")
    Process(lab, SALLYPORT, "serve", "--config", gateway.file).wait_for_output("listening on")
    gateway.client("h2").get("http://restarted.test/")
    tail.wait_for_output("restarted.test")
    assert tail.output.count("first.test") == tail.output.count("upgraded.test") == 1


def test_an_upgrade_that_fails_says_so(lab):
    gateway = Gateway(lab)
    change_configuration(gateway.file, wokers=2)
    result = command(gateway.file, "upgrade")
    assert result.returncode == 1
    assert "status 2" in result.stderr
