"""The agent's SOCKS5 and `--forward`, and `tunnel` through a running agent."""

import subprocess

import pytest

from harness.activated_device import ActivatedDevice
from harness.agent import AS_NOBODY, Agent, CommandCredentials, with_token
from harness.assertions import assert_carries_both_ways, assert_ends_cleanly
from harness.configuration import rule
from harness.devices import registry_gateway
from harness.gateway import Gateway
from harness.origins import GREETING, NAME, ClosedPort, Nginx
from harness.processes import ENVIRONMENT, SALLYPORT, Process, run
from harness.scripted import Listener
from harness.streams import MiB, SocketStream
from harness.traffic import flood, random_bytes
from harness.waiting import WAIT_TIMEOUT

HELLO = b"\x05\x01\x00"
ACCEPTED = b"\x05\x00"


def connect_to(port, command=1):
    return bytes([5, command, 0, 3, len(NAME)]) + NAME.encode() + port.to_bytes(2, "big")


def reply(code):
    return bytes([5, code, 0, 1, 0, 0, 0, 0, 0, 0])


def curl(*arguments, launcher=()):
    return run(*launcher, "curl", "--disable", "--silent", "--show-error", *arguments)


def test_curl_is_served_by_socks_and_a_forward_for_the_agents_own_user_only(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    port = lab.reserve_port()
    agent = Agent(with_token(gateway), f"--forward={port}={origin.authority}")

    for words in (["--proxy", f"socks5h://{agent.address}", origin.url()], [f"http://127.0.0.1:{port}/"]):
        assert curl(*words).stdout == GREETING.decode()
        assert curl(*words, launcher=AS_NOBODY).returncode != 0

    assert [(record["kind"], record["user"]) for record in gateway.final_records()] == [("tunnel", "tina")] * 2


def test_socks_keeps_early_bytes_and_says_why_it_refuses(lab):
    origin, closed, unlisted = Listener(lab), ClosedPort(lab), ClosedPort(lab)
    port = lab.reserve_port()
    agent = Agent(with_token(Gateway(lab, servers=[rule(origin, closed)])), f"--forward={port}={unlisted.authority}")

    caller = agent.dial()
    caller.send(HELLO + connect_to(origin.port) + b"early")
    peer = origin.accept()
    assert (caller.read(12), peer.read(5)) == (ACCEPTED + reply(0), b"early")
    assert_carries_both_ways(caller, peer)
    assert_ends_cleanly(caller, peer)

    for sent, answer in [
        (HELLO + connect_to(unlisted.port), ACCEPTED + reply(2)),
        (HELLO + connect_to(closed.port), ACCEPTED + reply(5)),
        (HELLO + connect_to(origin.port, command=3), ACCEPTED + reply(7)),
        (HELLO + connect_to(origin.port)[:-1], ACCEPTED + reply(1)),
        (b"\x05\x01\x02", b"\x05\xff"),
    ]:
        caller = agent.dial()
        caller.finish_with(sent)
        assert caller.read_to_end() == answer

    assert curl(f"http://127.0.0.1:{port}/").returncode != 0
    assert agent.process.output.count(f"sallyport: {unlisted.authority}: You are not allowed") == 2


def test_a_forward_has_back_pressure_and_ends_with_a_block(lab):
    origin = Listener(lab)
    device = ActivatedDevice(registry_gateway(lab, servers=[rule(origin)]))
    port = lab.reserve_port()
    agent = Agent(device, f"--forward={port}={origin.authority}")
    stalled = lab.own(SocketStream.dial(port))
    origin.accept()
    assert flood(stalled).wait_until_stalled() < 64 * MiB
    caller = lab.own(SocketStream.dial(port))
    assert_carries_both_ways(caller, origin.accept())

    device.apply_action("block")

    with pytest.raises(ConnectionResetError):
        caller.read_to_end()
    agent.process.wait_for_output("the device is blocked")
    caller = agent.dial()
    caller.send(HELLO + connect_to(origin.port))
    assert caller.read_to_end() == ACCEPTED + reply(2)


@pytest.mark.parametrize(
    ("forwards", "phrase"),
    [
        (["5432"], "LOCALPORT=HOST:PORT"),
        (["0.0.0.0:5432=db.test:5432"], "LOCALPORT=HOST:PORT"),
        (["5432=db.test"], "is not HOST:PORT"),
        (["5432=a.test:1", "5432=b.test:1"], "given twice"),
        (["3128=a.test:1"], "given twice"),
    ],
)
def test_a_wrong_forward_is_wrong_usage(forwards, phrase):
    result = run(SALLYPORT, "agent", *(f"--forward={each}" for each in forwards))

    assert (result.returncode, phrase in result.stderr) == (2, True)


def test_tunnel_needs_no_password_while_an_agent_runs(lab):
    origin, unlisted = Listener(lab), ClosedPort(lab)
    device = ActivatedDevice(registry_gateway(lab, servers=[rule(origin)]))
    agent = Agent(device)
    file = lab.folder / "input"
    file.write_bytes(random_bytes(4 * MiB))

    def tunnel(server, *options):
        words = CommandCredentials(lab, options).command_line("tunnel", server.authority, launcher=["setsid", "--wait"])
        return [str(word) for word in words]

    streams = {"stdin": lab.enter_context(file.open("rb")), "stdout": subprocess.PIPE}
    child = lab.enter_context(subprocess.Popen(tunnel(origin, "--store", device.folder), env=ENVIRONMENT, **streams))
    lab.callback(child.kill)
    peer = origin.accept()
    peer.finish_with(b"bye")
    assert child.stdout.read() == b"bye"
    assert peer.read_to_end() == file.read_bytes()
    assert child.wait(WAIT_TIMEOUT) == 0

    refused = run(*tunnel(unlisted, "--agent", agent.address))
    assert (refused.returncode, "(not_allowed, id " in refused.stderr) == (1, True)

    agent.process.close()
    assert "no terminal to ask for a password" in run(*tunnel(origin, "--store", device.folder)).stderr


def test_tunnel_sends_nothing_to_another_users_port(lab):
    port = lab.reserve_port()
    listener = f"TCP-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork"
    reply = {"REPLY": "HTTP/1.1 200 OK\r\n\r"}
    Process(
        lab, *AS_NOBODY, "socat", listener, "SYSTEM:read line; printenv REPLY; cat", environment=reply
    ).wait_for_port(port)

    result = run(SALLYPORT, "tunnel", "--agent", port, "build.test:22", stdin="secret")

    assert (result.returncode, result.stdout, "another user listens" in result.stderr) == (1, "", True)
