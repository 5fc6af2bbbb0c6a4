"""Whom an app serves at the broker, and what it makes of bad input. Taking another user's id needs root."""

import contextlib
import json
import random
import signal
import socket
import struct
import subprocess

import pytest

from harness.agent import AS_NOBODY
from harness.governed import NOTE
from harness.local_apps import MAIL, NOTES, PROVIDES, Machine, assert_fails
from harness.processes import ENVIRONMENT, Process
from harness.waiting import WAIT_TIMEOUT, wait_until

CONNECTION_LIMIT = 64


def framed(content):
    return struct.pack(">I", len(content)) + content


AUTHENTICATE = framed(b'{"authenticate":{}}')


@pytest.fixture
def machine(lab):
    return Machine(lab, apps={NOTES: PROVIDES})


@pytest.fixture
def mail(machine):
    return machine.activate(MAIL)


@pytest.fixture
def provider(machine):
    return machine.activate(NOTES).provide()


def connect(machine):
    (path,) = machine.sockets
    connection = machine.lab.own(socket.socket(socket.AF_UNIX))
    connection.settimeout(WAIT_TIMEOUT)
    connection.connect(str(path))
    return connection


def read_to_end(connection):
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while piece := connection.recv(65536):
            received += piece
    return received


def test_another_users_process_gets_no_answer_even_if_it_can_reach_the_socket(machine, provider):
    (path,) = machine.sockets
    for each in (machine.runtime, machine.broker, path):
        each.chmod(0o777)

    def exchange(*launcher):
        client = [*launcher, "socat", "-d", "-d", f"-t{WAIT_TIMEOUT}", "-", f"UNIX-CONNECT:{path}"]
        result = subprocess.run(client, input=AUTHENTICATE, capture_output=True, env=ENVIRONMENT, check=False)
        assert b"successfully connected" in result.stderr
        return result.stdout

    assert exchange(*AS_NOBODY) == b""
    assert b"success" in exchange()


def test_another_users_process_is_sent_nothing_even_if_its_socket_is_in_the_folder(lab, machine, mail, provider):
    (path,) = machine.sockets
    provider.signal(signal.SIGKILL)
    provider.wait_for_exit()
    machine.runtime.chmod(0o777)
    foreign = machine.runtime / "foreign"
    listener = Process(lab, *AS_NOBODY, "socat", "-d", "-d", "-u", f"UNIX-LISTEN:{foreign},fork,unlink-close=0", "-")
    listener.wait_for_output("listening on")
    foreign.rename(path)

    assert_fails(mail.call(), "another user's process", "broker_unavailable")

    listener.wait_for_output("is at EOF")
    assert "authenticate" not in listener.output


def test_a_folder_that_is_open_to_others_is_refused(machine, mail):
    machine.set_delegates(MAIL)
    mail.delegate()
    notes = machine.activate(NOTES)

    machine.broker.chmod(0o750)

    for result in (mail.call(), mail.run("delegate"), notes.run("service", "provide", "any")):
        assert_fails(result, "mode 700", "broker_unavailable")
    assert_fails(notes.read_note(password=None), "mode 700", "no terminal", status=2)
    assert (notes.read_note().stdout, notes.json("status")["state"]) == (NOTE, "authorized")


def test_garbage_and_oversized_messages_are_refused_and_leave_a_provider_working(machine, mail, provider):
    noise = random.Random(1).randbytes(1000)
    cases = [
        (b"\xff\xff\xff\xff", "tooLarge"),
        (struct.pack(">I", 32 * 1024 + 1), "tooLarge"),
        (framed(b""), "malformed"),
        (framed(noise), "malformed"),
        (framed(b"[" * 32_000), "malformed"),
        (framed(b'{"unknown":{}}'), "malformed"),
    ]
    for message, reason in cases:
        connection = connect(machine)
        connection.sendall(message)
        assert json.loads(read_to_end(connection)[4:])["refusal"]["_0"]["reason"] == reason
    for message in (AUTHENTICATE + noise, AUTHENTICATE[:9]):
        connection = connect(machine)
        connection.sendall(message)
        connection.shutdown(socket.SHUT_WR)
        read_to_end(connection)

    assert (mail.call().returncode, provider.is_running) == (0, True)


def test_silent_connections_hold_up_nobody_and_their_number_is_bounded(machine, mail, provider):
    silent = [connect(machine) for _ in range(CONNECTION_LIMIT // 2)]
    assert mail.call().returncode == 0

    silent += [connect(machine) for _ in range(CONNECTION_LIMIT)]
    assert b"busy" in read_to_end(silent[-1])

    for connection in silent:
        connection.close()
    wait_until(lambda: mail.call().returncode == 0, "an answer")
    assert provider.is_running
