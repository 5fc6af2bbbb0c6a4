"""Whom `sallyport agent` serves, and where it listens. Taking another user's id needs root."""

import socket
import sys

import pytest

from harness.agent import AS_NOBODY, Agent, CommandCredentials, with_token
from harness.configuration import rule
from harness.gateway import Gateway
from harness.http1 import Http1Exchange
from harness.origins import GREETING, Nginx
from harness.processes import Process, run
from harness.scripted import Http1Origin, Listener
from harness.streams import SocketStream
from harness.waiting import wait_until

PASSWORD = "open: sésame"
# Still able to read the checkout and the test's files.
AS_READING_NOBODY = [*AS_NOBODY, "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]


@pytest.fixture
def origin(lab):
    return Nginx(lab)


@pytest.fixture
def gateway(lab, origin):
    return Gateway(lab, servers=[rule(origin)])


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "::1"])
def test_only_its_own_user_is_served(gateway, origin, host):
    agent = Agent(with_token(gateway), host=host)

    assert "only the user who runs it" in agent.curl(origin.url(), launcher=AS_NOBODY).stdout
    assert "403" in agent.curl("--proxytunnel", origin.url(), launcher=AS_NOBODY).stderr
    assert agent.curl(origin.url()).stdout == GREETING.decode()
    assert len(gateway.final_records()) == 1


def test_root_is_another_user_too(gateway, origin):
    agent = Agent(with_token(gateway), launcher=AS_READING_NOBODY)

    assert agent.client().get(origin.url()).reason == "Forbidden (other_user)"
    assert agent.curl(origin.url(), launcher=AS_NOBODY).stdout == GREETING.decode()


def test_an_ipv6_socket_that_dials_an_ipv4_address_is_recognised(lab, gateway, origin):
    agent = Agent(with_token(gateway))
    exchange = Http1Exchange(lab.own(SocketStream(socket.create_connection(("::ffff:127.0.0.1", agent.port)))))

    exchange.start_request("GET", origin.url(), [], b"", is_complete=True)

    assert exchange.whole_response().body == GREETING


def test_a_socket_that_its_user_has_closed_is_not_taken_for_roots(lab):
    origin = Http1Origin(lab)
    agent = Agent(with_token(Gateway(lab, servers=[rule(origin)])))
    agent.process.freeze()
    request = f"GET {origin.url('/stranger')} HTTP/1.1\r\n\r\n"
    run(*AS_NOBODY, "socat", "-u", "-t0", "-", f"TCP:{agent.address}", stdin=request).check_returncode()
    wait_until(lambda: run("ss", "-Htn", "state", "fin-wait-2", f"dport = :{agent.port}").stdout, "the close")

    agent.process.thaw()
    agent.client().send("GET", origin.url("/owner"))

    assert origin.next_exchange().read_request().target == "/owner"
    assert not origin.has_pending_connection


@pytest.mark.parametrize("source", ["variable", "file"])
def test_another_user_is_served_with_the_password(lab, gateway, origin, source):
    file = lab.folder / "password"
    file.write_text(f"\ufeff{PASSWORD}\r\n")
    if source == "file":
        agent = Agent(with_token(gateway), "--password-file", file)
    else:
        agent = Agent(with_token(gateway), environment={"SALLYPORT_AGENT_PASSWORD": PASSWORD})

    def fetch(password, *options):
        return agent.curl("--proxy-user", f"any:{password}", *options, origin.url(), launcher=AS_NOBODY).stdout

    assert fetch(PASSWORD) == fetch(PASSWORD, "--proxytunnel", "--proxy-anyauth") == GREETING.decode()
    for wrong in ("", PASSWORD[:-1], PASSWORD + "x"):
        assert fetch(wrong, "--include").startswith("HTTP/1.1 407 ")
    assert agent.curl(origin.url()).stdout == GREETING.decode()
    assert len(gateway.final_records()) == 3


def test_other_users_connections_are_bounded_apart_from_the_owners(lab, gateway, origin):
    agent = Agent(with_token(gateway))
    before = agent.process.descriptor_count
    script = f"""
import contextlib, signal, socket
held = []
for _ in range(600):
    with contextlib.suppress(ConnectionResetError):
        held.append(socket.create_connection(("127.0.0.1", {agent.port})))
print("all dialled", flush=True)
signal.pause()"""
    Process(lab, *AS_READING_NOBODY, sys.executable, "-c", script).wait_for_output("all dialled")

    assert agent.client().get(origin.url()).body == GREETING
    assert agent.process.descriptor_count - before < 256 + 10


def attempt(lab, *options, **variables):
    """Runs the agent in a namespace without a network and with no gateway named, so that nothing can come to listen."""
    words = CommandCredentials(lab, options, **variables).command_line(
        "agent", launcher=["unshare", "--net", "--map-root-user"]
    )
    return run(*words)


@pytest.mark.parametrize(
    "address", ["0.0.0.0:3128", "[::]:3128", "192.0.2.1:3128", "[64:ff9b::7f00:1]:3128", "app.test:3128"]
)
def test_an_address_off_loopback_is_wrong_usage(lab, address):
    result = attempt(lab, "--listen", address)

    assert (result.returncode, "loopback only" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "variables", "phrase"),
    [
        (["--listen", "127.0.0.1"], {}, "an address and a port"),
        (["--listen", "0"], {}, "an address and a port"),
        (["--listen", "3128"], {}, "either --store or --proxy"),
        (["--listen", "localhost:3128"], {"SALLYPORT_AGENT_PASSWORD": ""}, "is empty"),
        (["--listen", "3128", "--password-file", "/dev/null"], {}, "must be a password"),
    ],
)
def test_wrong_usage_names_its_cause(lab, options, variables, phrase):
    result = attempt(lab, *options, **variables)

    assert (result.returncode, phrase in result.stderr) == (2, True)


def test_a_port_that_is_taken_is_not_shared(lab, gateway):
    for port in (Listener(lab).port, Agent(with_token(gateway)).port):
        result = run(*with_token(gateway).command_line("agent", "--listen", port))

        assert (result.returncode, f"cannot listen on 127.0.0.1:{port}" in result.stderr) == (1, True)
