"""How the client library, the agent and `fetch` report a connection that they can't make themselves."""

import contextlib
import resource

import pytest

from harness.agent import Agent, with_token
from harness.client_steps import ClosingOrigin
from harness.driver import Driver, raises_client_error
from harness.gateway import Gateway
from harness.origins import ClosedPort, Nginx
from harness.processes import Process

LOOPBACK = "127.0.0.1"


@contextlib.contextmanager
def without_descriptors(process_id):
    """Keeps a process from opening any descriptor. Those that it has stay open."""
    limits = resource.prlimit(process_id, resource.RLIMIT_NOFILE)
    resource.prlimit(process_id, resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(process_id, resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("host", [LOOPBACK, "localhost"])
def test_a_lack_of_descriptors_is_not_a_refusal(lab, host):
    server = Nginx(lab)
    driver = Driver(lab)
    session = driver.session(Gateway(lab, direct=[host]), plainHTTPHosts=[host])
    with raises_client_error("connection_refused"):
        session.data(url=ClosedPort(lab).url(host=host))

    with without_descriptors(driver.id), raises_client_error("connection_limit_reached", "Too many open files"):
        session.data(url=server.url(host=host))

    assert session.data(url=server.url(host=host))["status"] == 200


def test_the_agent_answers_a_lack_of_descriptors_as_the_gateway_does(lab):
    url = ClosedPort(lab).url(host=LOOPBACK)
    agent = Agent(with_token(Gateway(lab, direct=[LOOPBACK])))
    client = agent.client()
    assert client.get(url).status == 502

    with without_descriptors(agent.process.id):
        response = client.get(url)

    assert (response.status, "error=connection_limit_reached" in response.headers["proxy-status"]) == (503, True)


def test_fetch_names_a_lack_of_descriptors(lab):
    origin = ClosingOrigin(lab)
    url = origin.url(host=LOOPBACK)
    fetch = Process(lab, *with_token(Gateway(lab, direct=[LOOPBACK])).command_line("fetch", url))
    served = origin.next_exchange()
    served.read_request()

    resource.prlimit(fetch.id, resource.RLIMIT_NOFILE, (0, 0))
    served.respond(302, [("location", ClosedPort(lab).url(host=LOOPBACK))])

    assert fetch.wait_for_exit() != 0
    fetch.wait_for_output("(connection_limit_reached)")
