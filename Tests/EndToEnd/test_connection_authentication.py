"""NTLM and Negotiate authenticate a connection, which must then serve nobody else."""

import pytest

from harness.configuration import STAFF_TOKEN, rule, token_entry
from harness.devices import registry_gateway
from harness.driver import Driver
from harness.gateway import Gateway
from harness.origins import Nghttpd, Nginx
from harness.scripted import Http1Origin
from harness.scripted_steps import assert_answered, gateway_for_origin, next_exchange_on_connection, next_request

pytestmark = pytest.mark.through_agent

OTHER_TOKEN = "another-staff-token-of-the-end-to-end-tests"
NTLM = [("authorization", "NTLM TlRMTVNTUAAB")]


def server_connection(client, origin, headers=()):
    return client.get(origin.url(), headers).headers["x-connection"]


@pytest.mark.parametrize("scheme", ["NTLM", "Negotiate", "negotiate"])
def test_a_handshake_and_what_follows_stay_on_one_connection(lab, protocol, scheme):
    origin = Http1Origin(lab)
    # The clients must share one connection pool, and each worker has its own.
    gateway = gateway_for_origin(lab, origin, workers=1)
    client = gateway.client(protocol)

    exchange = client.send("GET", origin.url(), [("authorization", f"{scheme} aGVsbG8=")])
    served = next_request(origin)
    served.respond(401, [("www-authenticate", f"{scheme} Y2hhbGxlbmdl")])
    challenge = exchange.whole_response()
    assert challenge.headers["www-authenticate"] == f"{scheme} Y2hhbGxlbmdl"
    assert challenge.headers["proxy-support"].lower() == "session-based-authentication"

    # This leaves a more recently used connection in the pool, which the client must not be given.
    assert_answered(gateway.client(protocol, certificate="carol").send("GET", origin.url()), next_request(origin))

    for credentials in ([f"{scheme} cHJvb2Y="], []):
        exchange = client.send("GET", origin.url(), [("authorization", value) for value in credentials])
        served = next_exchange_on_connection(served)
        assert served.read_request().headers.all("authorization") == credentials
        assert_answered(exchange, served)


@pytest.mark.parametrize("other_user", ["alice", "carol"])
def test_no_other_client_gets_the_connection(lab, protocol, other_user):
    origin = Nginx(lab)
    # The clients must share one connection pool, and each worker has its own.
    gateway = Gateway(lab, servers=[rule(origin)], workers=1)
    owner = gateway.client(protocol)
    other = gateway.client(protocol, certificate=other_user)

    pinned = server_connection(owner, origin, NTLM)

    assert server_connection(other, origin) != pinned
    assert server_connection(other, origin, NTLM) != pinned
    assert server_connection(owner, origin) == pinned


@pytest.mark.parametrize("protocol", ["http/1.1", "h2"])
def test_two_users_on_one_client_connection_are_kept_apart(lab, protocol):
    origin = Nginx(lab)
    tokens = [token_entry(STAFF_TOKEN, "tina"), token_entry(OTHER_TOKEN, "omar")]
    client = Gateway(lab, servers=[rule(origin)], clients={"tokens": tokens}).client(protocol, certificate=None)
    tina, omar = ([("proxy-authorization", f"Bearer {token}")] for token in (STAFF_TOKEN, OTHER_TOKEN))

    pinned = server_connection(client, origin, tina + NTLM)

    assert server_connection(client, origin, omar) != pinned
    assert server_connection(client, origin, omar + NTLM) != pinned
    assert server_connection(client, origin, tina) == pinned
    assert client.connections_made == 1


def test_the_connection_closes_with_its_client(lab, protocol):
    origin = Http1Origin(lab)
    client = gateway_for_origin(lab, origin).client(protocol)
    exchange = client.send("GET", origin.url(), NTLM)
    served = next_request(origin)
    assert_answered(exchange, served)

    (exchange.connection.transport if protocol == "h2" else exchange.connection).close()

    assert served.connection.read_until_closed() == b""


def test_a_server_that_offers_http2_is_asked_over_http1(lab, protocol):
    origin = Nginx(lab, "https", http2=True)
    client = Gateway(lab, servers=[rule(origin)]).client(protocol)

    assert client.get(origin.url()).headers["x-protocol"] == "HTTP/2.0"
    assert client.get(origin.url(), NTLM).headers["x-protocol"] == "HTTP/1.1"


def test_basic_authentication_pins_nothing(lab, protocol):
    origin = Nginx(lab)
    # The clients must share one connection pool, and each worker has its own.
    gateway = Gateway(lab, servers=[rule(origin)], workers=1)

    first = server_connection(gateway.client(protocol), origin, [("authorization", "Basic YTpi")])

    assert server_connection(gateway.client(protocol, certificate="carol"), origin) == first


@pytest.mark.parametrize(("scheme", "spoken"), [("http", "h2c"), ("https", "h2")])
def test_a_ticket_reaches_a_server_that_speaks_only_http2(lab, scheme, spoken):
    origin = Nghttpd(lab, scheme)
    client = Gateway(lab, servers=[rule(origin, protocol=spoken)]).client("h2")

    statuses = [client.get(origin.url(), headers).status for headers in ([], [("authorization", "Negotiate YII=")], [])]

    assert statuses == [200, 200, 200]


@pytest.mark.parametrize(("scheme", "host"), [("http", "127.0.0.1"), ("https", "127.0.0.1"), ("https", "app.test")])
def test_the_agents_own_connections_to_a_server_serve_one_caller(lab, scheme, host):
    """The agent makes its own connections to a direct host, and through a tunnel for an https:// URL."""
    origin = Nginx(lab, scheme, http2=scheme == "https")
    gateway = Gateway(lab, servers=[rule(origin)], direct="127.0.0.1")
    owner = gateway.client("agent")
    other = gateway.client("agent")

    def connection(client, headers=()):
        return client.get(origin.url(host=host), headers).headers["x-connection"]

    pinned = connection(owner, NTLM)

    assert pinned not in (connection(other), connection(other, NTLM))
    assert connection(owner) == pinned


def test_two_sessions_of_one_device_are_kept_apart(lab):
    origin = Nginx(lab)
    driver = Driver(lab)
    device = driver.activate(registry_gateway(lab, servers=[rule(origin)]))
    owner, other = (driver.session(device, plainHTTPHosts=["*"]) for _ in range(2))

    def connection(session, headers=()):
        return session.data(url=origin.url(), headers=dict(headers))["headers"]["x-connection"]

    pinned = connection(owner, NTLM)

    assert connection(other) != pinned
    assert connection(owner) == pinned
