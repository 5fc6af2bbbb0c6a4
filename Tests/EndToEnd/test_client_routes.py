"""Which way the client library's requests take, and over how many connections."""

import jwt
import pytest

from harness.client_steps import App, ClosingOrigin, entries
from harness.configuration import STAFF_TOKEN, rule
from harness.devices import registry_gateway
from harness.driver import Driver, raises_client_error
from harness.gateway import Gateway
from harness.origins import GREETING, NAME, Nghttpd, Nginx
from harness.pushes import STYLE, assert_cancelled, promise
from harness.scripted import H2cOrigin, Listener
from harness.scripted_steps import next_request
from harness.squid import CREDENTIALS, Squid
from harness.waiting import wait_until
from harness.websocket_peers import EchoServer

LOOPBACK = "127.0.0.1"


def test_all_the_tasks_of_a_device_share_one_connection(lab):
    servers = plain, old, new = Nginx(lab), Nginx(lab, "https"), Nginx(lab, "https", http2=True)
    echo = EchoServer(lab, "https")
    raw = Listener(lab)
    app = App(lab, *servers, echo, raw, on_device=True, cacheCapacity=0, maximumConnectionsPerHost=2)
    app.session.webSocket(url=echo.websocket_url, protocols=["echo"])
    app.new_session().stream(host=NAME, port=raw.port)

    calls = {server: [app.session.start("data", url=server.url()) for _ in range(40)] for server in servers}

    assert {call.result()["body"] for server in servers for call in calls[server]} == {GREETING}
    used = {server: {call.result()["headers"]["x-connection"] for call in calls[server]} for server in servers}
    assert (len(used[plain]) <= 2, len(used[old]) <= 2, len(used[new])) == (True, True, 1)
    records = app.gateway.final_records()
    assert {record["clientProtocol"] for record in records} == {"h2"}
    assert len({record["clientAddress"] for record in records}) == 1
    assert sum(record["kind"] == "request" for record in records) == 40


def test_tasks_beyond_the_limit_for_a_host_wait_in_turn(lab):
    origin = ClosingOrigin(lab)
    other = ClosingOrigin(lab)
    session = App(lab, origin, other, maximumConnectionsPerHost=1).session
    first = session.start("data", url=origin.url("/first"))
    held = origin.begin()
    cancelled, last = (session.start("data", url=origin.url(path)) for path in ("/cancelled", "/last"))

    assert other.round_trip(session)[1]["status"] == 200
    assert not origin.has_pending_connection
    cancelled.cancel()
    with raises_client_error("cancelled"):
        cancelled.result()
    held.finish()

    assert origin.answer().target == "/last"
    assert first.result()["status"] == last.result()["status"] == 200


def test_a_push_inside_a_tunnel_answers_one_later_task(lab):
    server = Nghttpd(lab, options=["--push=/index.html=/style.css"])
    (server.files / "style.css").write_bytes(STYLE)
    app = App(lab, server)
    app.session.data(url=server.url("/index.html"))

    pushed, fetched = (app.session.data(url=server.url("/style.css")) for _ in range(2))

    assert pushed["body"] == fetched["body"] == STYLE
    assert entries(pushed, "resourceFetchType", "networkProtocolName") == [(200, "serverPush", "h2")]
    assert entries(fetched, "resourceFetchType") == [(200, "networkLoad")]
    assert [record["kind"] for record in app.gateway.final_records()] == ["tunnel"]


def test_a_forwarded_push_answers_while_it_arrives_unless_it_is_outdated(lab):
    origin = H2cOrigin(lab)
    session = App(lab, origin, rules={"protocol": "h2c"}).session
    page = session.start("data", url=origin.url("/page"))
    served = next_request(origin)
    style = promise(origin, served)
    draft = promise(origin, served, "/draft")
    style.start_response(200)
    draft.start_response(200)
    served.respond()
    page.result()

    task = session.make("task", url=origin.url("/style.css"))
    assert task.response()["status"] == 200
    style.send(STYLE)
    style.finish()
    result = task.data()
    assert (result["body"], entries(result, "resourceFetchType")) == (STYLE, [(200, "serverPush")])

    change = session.start("data", url=origin.url("/draft"), method="PUT")
    next_request(origin).respond()
    change.result()
    assert_cancelled(draft)


@pytest.mark.parametrize("on_device", [False, True])
def test_a_server_with_identity_is_forwarded_to_so_that_it_learns_the_user(lab, on_device):
    server = Nginx(lab, "https", extra="add_header x-assertion $http_sallyport_assertion;")
    gateway = registry_gateway(lab, servers=[rule(server, identity="assertion", tls="required")])
    driver = Driver(lab)
    session = driver.session(driver.activate(gateway) if on_device else gateway)

    assertion = session.data(url=server.url())["headers"]["x-assertion"]

    user = jwt.decode(assertion, options={"verify_signature": False})["sub"]
    assert (user, gateway.record()["kind"]) == ("erin" if on_device else "alice@corp.example", "request")


def test_only_a_host_that_is_marked_goes_around_the_gateway(lab):
    server = Nginx(lab, "https")
    raw = Listener(lab)
    driver = Driver(lab)
    session = driver.session(gateway := Gateway(lab, direct=[LOOPBACK]))

    result = session.data(url=server.url(host=LOOPBACK))
    session.make("stream", host=LOOPBACK, port=raw.port).write(content=b"hello")

    assert (result["body"], entries(result, "isProxyConnection", "remotePort")) == (
        GREETING,
        [(200, False, server.port)],
    )
    assert raw.accept().read(5) == b"hello"
    assert gateway.final_records() == []


@pytest.mark.parametrize("on_device", [False, True])
def test_nothing_goes_around_a_gateway_that_refuses_or_is_gone(lab, on_device):
    within_reach = Listener(lab)
    app = App(lab, Listener(lab), on_device=on_device, plainHTTPHosts=["*"])

    def assert_all_fail(code):
        for scheme in "http", "https":
            with raises_client_error(code):
                app.session.data(url=f"{scheme}://{LOOPBACK}:{within_reach.port}/")
        with raises_client_error(code):
            app.session.stream(host=LOOPBACK, port=within_reach.port)

    assert_all_fail("not_allowed")
    app.gateway.stop()
    assert_all_fail("gateway_unreachable")
    assert not within_reach.has_pending_connection


def test_a_task_can_wait_for_the_gateway_to_come_back(lab):
    server = Nginx(lab, "https")
    app = App(lab, server, waitsForConnectivity=True)
    app.session.data(url=server.url())
    app.gateway.stop()

    call = app.session.start("data", url=server.url())
    with pytest.raises(TimeoutError):
        call.result(timeout=0.2)
    Gateway(lab, listen=app.gateway.address, servers=[rule(server)])

    assert call.result()["body"] == GREETING


def test_the_gateway_is_reached_through_a_local_proxy(lab):
    server = Nginx(lab, "https")
    squid = Squid(lab)
    driver = Driver(lab)
    gateway = Gateway(lab, servers=[rule(server)])

    def fetch(credentials):
        proxy = squid.url.replace("//", f"//{credentials.replace(' ', '%20')}@")
        address = driver.address_of(gateway, urls=[f"https://{gateway.address}"], proxy=proxy)
        return driver.session(address, token=STAFF_TOKEN).data(url=server.url())

    with raises_client_error("gateway_unreachable", "the local proxy answered 407"):
        fetch("gateway:wrong")
    assert fetch(CREDENTIALS)["body"] == GREETING
    assert [record["user"] for record in gateway.final_records()] == ["tina"]
    wait_until(lambda: f"CONNECT {gateway.address} gateway HIER_DIRECT" in squid.log.read_text(), "Squid's log")
