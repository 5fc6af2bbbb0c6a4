"""`sallyport tunnel`. The recipe for ssh is among the clients'."""

import os
import pty
import select
import subprocess

import pytest

from harness.activated_device import ActivatedDevice
from harness.agent import with_token
from harness.assertions import assert_carries_both_ways, assert_ends_cleanly
from harness.configuration import rule
from harness.devices import registry_gateway
from harness.gateway import Gateway
from harness.origins import ClosedPort
from harness.processes import ENVIRONMENT, run
from harness.scripted import Listener
from harness.stores import PASSWORD
from harness.streams import MiB, SocketStream
from harness.traffic import BackgroundWriter, flood, random_bytes
from harness.waiting import WAIT_TIMEOUT


def start(login, target, launcher=(), **streams):
    words = [str(word) for word in login.command_line("tunnel", target, launcher=launcher)]
    child = login.lab.enter_context(subprocess.Popen(words, env=ENVIRONMENT, stderr=subprocess.PIPE, **streams))
    login.lab.callback(child.kill)
    return child


def start_on_socket(login, target, is_blocking=True, **options):
    """Starts the command with one socket as both stdin and stdout, as socat and inetd do."""
    listener = Listener(login.lab)
    near = login.lab.own(SocketStream.dial(listener.port))
    with listener.accept().socket as far:
        far.setblocking(is_blocking)
        return start(login, target, stdin=far, stdout=far, **options), near


@pytest.fixture
def origin(lab):
    return Listener(lab)


@pytest.fixture
def login(lab, origin):
    return with_token(Gateway(lab, servers=[rule(origin)], direct="127.0.0.1"))


@pytest.mark.parametrize("is_blocking", [True, False])
def test_the_server_may_answer_at_length_after_stdin_has_ended(login, origin, is_blocking):
    child, near = start_on_socket(login, origin.authority, is_blocking)
    peer = origin.accept()
    content = random_bytes(8 * MiB)

    assert_carries_both_ways(near, peer)
    near.finish()
    assert peer.read_to_end() == b""
    BackgroundWriter(peer, [content])

    assert near.read_to_end() == content
    assert (child.wait(WAIT_TIMEOUT), child.stderr.read()) == (0, b"")


@pytest.mark.parametrize("host", ["app.test", "127.0.0.1"], ids=["gateway", "direct"])
def test_all_of_a_file_arrives_at_a_server_that_finished_first(lab, login, origin, host):
    file = lab.folder / "input"
    file.write_bytes(random_bytes(16 * MiB))
    child = start(login, f"{host}:{origin.port}", stdin=lab.enter_context(file.open("rb")), stdout=subprocess.PIPE)
    peer = origin.accept()

    peer.send(b"bye")
    peer.finish()

    assert child.stdout.read() == b"bye"
    assert peer.read_to_end() == file.read_bytes()
    assert child.wait(WAIT_TIMEOUT) == 0


def test_a_side_that_does_not_read_holds_back_the_other(login, origin):
    _, near = start_on_socket(login, origin.authority)
    peer = origin.accept()

    assert max(sender.wait_until_stalled() for sender in [flood(near), flood(peer)]) < 64 * MiB


def test_a_reset_is_a_failure_though_stdin_is_open(login, origin):
    child, near = start_on_socket(login, origin.authority)
    peer = origin.accept()
    assert_carries_both_ways(near, peer)

    peer.abort()

    assert (child.wait(WAIT_TIMEOUT), b"connection_terminated" in child.stderr.read()) == (1, True)


def test_a_reader_that_leaves_ends_it(login, origin):
    child = start(login, origin.authority, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    child.stdout.close()

    origin.accept().send(b"unwanted")

    assert (child.wait(WAIT_TIMEOUT), b"cannot write stdout" in child.stderr.read()) == (1, True)


def test_at_a_terminal_it_ends_with_the_server(lab, login, origin):
    keyboard, terminal = (lab.enter_context(os.fdopen(end, "r+b", buffering=0)) for end in pty.openpty())
    child = start(login, origin.authority, stdin=terminal, stdout=subprocess.PIPE)
    peer = origin.accept()

    keyboard.write(b"quit\n")
    assert peer.read(5) == b"quit\n"
    peer.close()

    assert child.wait(WAIT_TIMEOUT) == 0


def test_the_password_is_asked_for_on_the_terminal_and_stdin_is_left_alone(lab, origin):
    device = ActivatedDevice(registry_gateway(lab, servers=[rule(origin)]))
    device.variables = {}
    keyboard, terminal = (lab.enter_context(os.fdopen(end, "r+b", buffering=0)) for end in pty.openpty())
    # The leader of a session gets the first terminal that it opens.
    launcher = ["setsid", "sh", "-c", ': <"$0" && exec "$@"', os.ttyname(terminal.fileno())]
    child, near = start_on_socket(device, origin.authority, launcher=launcher)

    near.send(b"early\n")
    assert select.select([keyboard], [], [], WAIT_TIMEOUT)[0]
    assert keyboard.read(1000).startswith(b"Password for ")
    keyboard.write(f"{PASSWORD}\n".encode())

    peer = origin.accept()
    assert peer.read(6) == b"early\n"
    assert_ends_cleanly(near, peer)
    assert child.wait(WAIT_TIMEOUT) == 0


def test_a_refusal_goes_to_stderr_with_its_id(lab):
    gateway = Gateway(lab)
    port = ClosedPort(lab).port

    result = run(*with_token(gateway).command_line("tunnel", f"::1:{port}"))

    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"sallyport: [::1]:{port}: You are not allowed")
    assert f"(not_allowed, id {gateway.record()['id']})" in result.stderr


@pytest.mark.parametrize(("target", "phrase"), [("app.test", "is not HOST:PORT"), ("app.test:22", "must be open")])
def test_wrong_usage(login, target, phrase):
    result = run(*login.command_line("tunnel", target, launcher=["sh", "-c", 'exec "$@" <&-', "sh"]))

    assert (result.returncode, phrase in result.stderr) == (2, True)
