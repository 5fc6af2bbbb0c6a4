"""What `sallyport agent` carries, and how it answers when it can't."""

import signal

import pytest
from websockets.frames import Opcode

from harness.activated_device import ActivatedDevice
from harness.agent import Agent, with_certificate, with_token
from harness.assertions import assert_carries_both_ways, assert_delivered, assert_ends_cleanly, assert_refused
from harness.configuration import rule
from harness.devices import ENDPOINTS, registry_gateway
from harness.gateway import Gateway
from harness.http1 import Http1Exchange
from harness.origins import GREETING, ClosedPort, Nginx
from harness.processes import is_listening, run
from harness.sanitizers import memory_bound
from harness.scripted import Http1Origin
from harness.streams import KiB, MiB
from harness.traffic import BackgroundWriter, flood, random_bytes
from harness.waiting import wait_until
from harness.websocket_peers import EchoServer, FramedStream


def agent_before(lab, *origins, **overrides):
    gateway = Gateway(lab, servers=[rule(*origins)], **overrides)
    return gateway, Agent(with_token(gateway))


def assert_agent_refused(response, status, outcome):
    assert (response.status, response.reason.partition(" (")[2]) == (status, f"{outcome})")
    assert response.headers["proxy-status"].startswith("sallyport-agent; error=")
    assert response.headers["proxy-status"].endswith(f'details="{outcome}"')
    assert response.body.endswith(b".\n")


@pytest.mark.parametrize(
    ("login", "user"), [(with_token, "tina"), (with_certificate, "alice@corp.example"), (ActivatedDevice, "erin")]
)
def test_requests_and_tunnels_share_one_connection_to_the_gateway(lab, login, user):
    plain = Nginx(lab)
    secure = Nginx(lab, "https", http2=True)
    gateway = registry_gateway(lab, servers=[rule(plain, secure)])
    agent = Agent(login(gateway))
    client = agent.client()

    assert [client.get(origin.url()).body for origin in (plain, secure, plain)] == [GREETING] * 3
    assert agent.curl("--cacert", lab.pki.certificate("intranet-ca"), secure.url()).stdout == GREETING.decode()

    assert client.connections_made == 1
    assert run("ss", "-Htn", "state", "established", f"dport = :{gateway.port}").stdout.count("\n") == 1
    assert agent.stop() == 0
    assert {(record["user"], record["clientProtocol"]) for record in gateway.records(4)} == {(user, "h2")}


def test_messages_pass_as_they_are_with_no_redirect_cookie_cache_or_decoding(lab):
    origin = Http1Origin(lab)
    client = Agent(ActivatedDevice(registry_gateway(lab, servers=[rule(origin)]))).client()
    fields = [("location", "/next"), ("set-cookie", "a=1"), ("cache-control", "max-age=99")]
    fields += [("content-encoding", "gzip"), ("connection", "close")]

    for _ in range(2):
        exchange = client.send("GET", origin.url("/a?b"), [("x-own", "1"), ("proxy-authorization", "Basic eDp5")])
        served = origin.next_exchange()
        request = served.read_request()
        served.respond(301, fields, b"not gzip")
        response = exchange.whole_response()

        assert (request.target, [name for name, _ in request.headers.pairs]) == ("/a?b", ["host", "x-own", "via"])
        assert (response.status, response.body) == (301, b"not gzip")
        added = [("date", response.headers["date"]), ("via", "1.1 sallyport"), ("content-length", "8")]
        assert response.headers.pairs == [*fields[:-1], *added]


def test_bodies_stream_both_ways_at_once_with_interim_responses_and_trailers(lab):
    origin = Http1Origin(lab)
    _, agent = agent_before(lab, origin)

    exchange = agent.client().begin("POST", origin.url(), [("expect", "100-continue")])
    served = origin.next_exchange()
    served.read_request()
    served.start_response(100)
    assert exchange.read_response().status == 100
    assert_delivered(exchange, served, b"first")
    served.start_response(200)
    assert exchange.read_response().status == 200
    assert_carries_both_ways(exchange, served)
    served.finish([("x-sum", "down")])
    assert (exchange.read_to_end(), exchange.trailers["x-sum"]) == (b"", "down")
    assert_delivered(exchange, served, b"after the response")
    exchange.finish([("x-sum", "up")])
    assert (served.read_to_end(), served.trailers["x-sum"]) == (b"", "up")


def test_large_bodies_and_responses_without_one_keep_the_connection(lab):
    origin = Nginx(lab)
    content = random_bytes(8 * MiB)
    client = agent_before(lab, origin)[1].client()

    assert client.request("PUT", origin.url("/large"), body=content).status == 201
    assert client.request("HEAD", origin.url("/large")).headers["content-length"] == str(len(content))
    assert client.request("PUT", origin.url("/small"), body=b"1").status == 201
    assert client.request("PUT", origin.url("/small"), body=b"2").status == 204
    assert client.get(origin.url("/large")).body == content
    assert client.connections_made == 1


def test_http_1_0_clients_get_neither_chunks_nor_a_demand_for_host(lab):
    origin = Http1Origin(lab)
    _, agent = agent_before(lab, origin)
    fetching = agent.dial()
    tunnelling = agent.dial()

    fetching.send(f"GET {origin.url()} HTTP/1.0\r\n\r\n".encode())
    served = origin.next_exchange()
    served.read_request()
    served.start_response(200)
    served.send(b"unframed")
    served.finish()
    assert fetching.read_to_end().endswith(b"Connection: close\r\n\r\nunframed")

    tunnelling.send(f"CONNECT {origin.authority} HTTP/1.0\r\n\r\nearly".encode())
    peer = origin.accept()
    assert tunnelling.read_through(b"\r\n\r\n").startswith(b"HTTP/1.1 200 ")
    assert peer.read(5) == b"early"
    assert_ends_cleanly(tunnelling, peer)


def test_either_side_of_a_tunnel_may_finish_first(lab):
    origin = Http1Origin(lab)
    content = random_bytes(2 * MiB)
    _, agent = agent_before(lab, origin)

    for order in (1, -1):
        first, second = (agent.client().tunnel(origin.authority), origin.accept())[::order]
        first.finish()
        assert second.read_to_end() == b""
        BackgroundWriter(second, [content])
        assert first.read_to_end() == content


def test_a_break_on_either_side_is_not_taken_for_an_end(lab):
    origin = Http1Origin(lab)
    _, agent = agent_before(lab, origin)

    for order in (1, -1):
        first, second = (agent.client().tunnel(origin.authority), origin.accept())[::order]
        first.abort()
        with pytest.raises(ConnectionError):
            second.read_to_end()

    exchange = agent.client().send("GET", origin.url())
    served = origin.next_exchange()
    served.read_request()
    served.start_response(200)
    exchange.read_response()
    assert_delivered(served, exchange, b"half")
    served.abort()
    with pytest.raises(ConnectionError):
        exchange.read_to_end()


def test_a_side_that_does_not_read_holds_back_the_other_and_nobody_else(lab):
    origin = Http1Origin(lab)
    _, agent = agent_before(lab, origin)
    tunnel = agent.client().tunnel(origin.authority)
    peer = origin.accept()
    exchange = agent.client().begin("POST", origin.url())
    served = origin.next_exchange()
    served.start_response(200)
    before = agent.process.peak_memory

    senders = [flood(side) for side in (tunnel, peer, exchange, served)]

    assert max(sender.wait_until_stalled() for sender in senders) < 64 * MiB
    assert agent.process.peak_memory - before < memory_bound(32 * MiB)
    assert_carries_both_ways(agent.client().tunnel(origin.authority), origin.accept())


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_websocket_is_upgraded(lab, scheme):
    server = EchoServer(lab, scheme)
    _, agent = agent_before(lab, server)
    # The example of RFC 6455, section 1.3.
    key = [("sec-websocket-key", "dGhlIHNhbXBsZSBub25jZQ=="), ("sec-websocket-version", "13")]
    offer = [("connection", "Upgrade"), ("upgrade", "websocket"), ("sec-websocket-protocol", "echo"), *key]

    exchange = agent.client().send("GET", server.url("/echo"), offer)

    response = exchange.read_response()
    assert (response.status, response.headers["upgrade"]) == (101, "websocket")
    assert response.headers["sec-websocket-accept"] == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="
    framed = FramedStream(exchange, server.websocket_url)
    reply = framed.reply_to(framed.protocol.send_text, b"hello")
    assert (reply.opcode, reply.data) == (Opcode.TEXT, b"hello")


def test_the_gateways_refusals_pass_with_their_reasons(lab):
    closed = ClosedPort(lab)
    down = ClosedPort(lab)
    gateway, agent = agent_before(lab, down)
    cases = [(closed, "not_allowed", "Forbidden"), (down, "connection_refused", "Bad Gateway")]

    for origin, outcome, phrase in cases:
        client = agent.client()
        upload = client.request("PUT", origin.url(), body=bytes(300 * KiB))
        for response in (upload, client.get(origin.url()), client.try_tunnel(origin.authority)):
            assert_refused(gateway, response, outcome)
            assert response.reason == f"{phrase} ({outcome})"


def test_the_gateways_407_is_not_passed_on_as_the_agents(lab):
    origin = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    agent = Agent(with_token(gateway, "no such token"))

    for response in (agent.client().get(origin.url()), agent.client().try_tunnel(origin.authority)):
        assert (response.status, response.reason) == (502, "Bad Gateway (unauthenticated)")
        assert "proxy-authenticate" not in response.headers
        assert gateway.record_of(response)["outcome"] == "unauthenticated"
    assert agent.process.output.count("does not take the credential") == 1


def test_a_direct_host_gets_no_password_and_cannot_ask_for_one(lab):
    origin = Http1Origin(lab)
    gateway, agent = agent_before(lab, ClosedPort(lab), direct="127.0.0.1")

    exchange = agent.client().send("GET", origin.url(host="127.0.0.1"), [("proxy-authorization", "Basic eDp5")])
    served = origin.next_exchange()
    assert "proxy-authorization" not in served.read_request().headers
    served.respond(407, [("proxy-authenticate", "Basic")])
    response = exchange.whole_response()

    assert (response.status, "proxy-authenticate" in response.headers) == (502, False)
    assert_ends_cleanly(agent.client().tunnel(f"127.0.0.1:{origin.port}"), origin.accept())
    assert gateway.final_records() == []


def test_the_gateways_own_endpoints_are_out_of_reach(lab):
    origin = Nginx(lab)
    # What is for this entry goes to the gateway as a request, which its host would make one for the gateway itself.
    signed_on = rule(origin, host="127.0.0.1", identity="assertion", tls="optional")
    gateway = registry_gateway(lab, servers=[rule(origin), signed_on])
    client = Agent(ActivatedDevice(gateway)).client()
    path = f"{ENDPOINTS}/configuration"

    for site in (f"https://{gateway.address}", f"http://{gateway.address}", f"https://[::ffff:7f00:1]:{origin.port}"):
        assert_agent_refused(client.get(site + path), 403, "not_allowed")
    assert_agent_refused(client.get(path, [("host", gateway.address)]), 400, "bad_request")
    assert client.get(origin.url(path)).status == 404


def test_what_is_no_request_gets_a_reason_and_harms_nothing(lab):
    origin = Nginx(lab)
    _, agent = agent_before(lab, origin)
    start = f"PUT {origin.url('/file')} HTTP/1.1\r\n".encode()
    cases = [
        (b"\x16\x03\x01\x02\x00", 400, "bad_request"),
        (b"CONNECT app.test HTTP/1.1\r\n\r\n", 400, "bad_request"),
        (b"GET ftp://app.test/ HTTP/1.1\r\n\r\n", 400, "bad_request"),
        (start + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "bad_request"),
        (start + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400, "bad_request"),
        (start + b"X: " + b"x" * (300 * KiB), 431, "head_too_large"),
    ]

    for text, status, outcome in cases:
        exchange = Http1Exchange(agent.dial())
        exchange.connection.send(text)
        assert_agent_refused(exchange.whole_response(), status, outcome)
    assert agent.client().get(origin.url()).body == GREETING


@pytest.mark.parametrize("head_size", ["1KiB", "64KiB"])
def test_a_head_that_is_too_large_costs_no_other_caller_its_tunnel(lab, head_size):
    origin = Http1Origin(lab)
    gateway, agent = agent_before(lab, origin, limits={"head_size": head_size})
    tunnel = agent.client().tunnel(origin.authority)
    peer = origin.accept()
    # HPACK can't make these any shorter.
    longest = "|" * (64 * KiB)

    for path, fields in [("/", [("x", f"{longest}|")]), ("/", [(f"{longest}|", "x")]), (f"/{longest}", [])]:
        assert_agent_refused(agent.client().get(origin.url(path), fields), 431, "head_too_large")
    for fields in ([("x", longest), ("y", longest[:-200])], [(f"x{n}", longest[:120]) for n in range(990)]):
        assert_refused(gateway, agent.client().get(origin.url(), fields), "head_too_large")

    assert_carries_both_ways(tunnel, peer)


@pytest.mark.parametrize("login", [with_token, ActivatedDevice])
def test_it_outlives_its_gateway(lab, login):
    origin = Nginx(lab)
    listener = Http1Origin(lab)
    gateway = registry_gateway(lab, servers=[rule(origin, listener)])
    agent = Agent(login(gateway))
    client = agent.client()
    tunnel = agent.client().tunnel(listener.authority)

    gateway.kill()
    with pytest.raises(ConnectionError):
        tunnel.read_to_end()
    assert_agent_refused(client.get(origin.url()), 502, "gateway_unreachable")
    assert "cannot reach the gateway" in agent.process.output

    registry_gateway(lab, servers=[rule(origin)], listen=gateway.address)
    assert client.get(origin.url()).body == GREETING
    assert client.connections_made == 1


def test_a_block_ends_connections_until_it_is_lifted(lab):
    origin = Http1Origin(lab)
    device = ActivatedDevice(registry_gateway(lab, servers=[rule(origin)], direct="127.0.0.1"))
    agent = Agent(device)
    tunnels = [agent.client().tunnel(f"{host}:{origin.port}") for host in ("app.test", "127.0.0.1")]

    device.apply_action("block")

    for tunnel in tunnels:
        with pytest.raises(ConnectionError):
            tunnel.read_to_end()
    agent.process.wait_for_output("the device is blocked")
    assert_agent_refused(agent.client().get(origin.url()), 403, "device_blocked")
    device.apply_action("unblock")
    agent.process.wait_for_output("authorised again")
    agent.client().tunnel(origin.authority)


def test_an_idle_lock_spares_open_tunnels_and_a_wipe_stops_the_agent(lab):
    origin = Http1Origin(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    device = ActivatedDevice(gateway)
    agent = Agent(device)
    tunnel = agent.client().tunnel(origin.authority)
    peer = origin.accept()

    gateway.reload(registry={"idle_lock": "1s"})
    agent.process.wait_for_output("locked itself after going unused")
    response = agent.client().get(origin.url())
    assert_agent_refused(response, 403, "password_required")
    assert b"started again" in response.body
    assert_carries_both_ways(tunnel, peer)

    device.apply_action("wipe")
    assert agent.process.wait_for_exit() == 1
    assert "wiped the device" in agent.process.output
    assert not (device.folder / "key").exists()


def test_sigterm_lets_a_response_finish_and_then_cuts_off_the_rest(lab):
    origin = Http1Origin(lab)
    _, agent = agent_before(lab, origin)
    tunnel = agent.client().tunnel(origin.authority)
    _ = origin.accept()
    exchange = agent.client().send("GET", origin.url())
    served = origin.next_exchange()
    served.read_request()

    agent.process.signal(signal.SIGTERM)
    wait_until(lambda: not is_listening(agent.port), "the agent to stop listening")
    served.respond(body=GREETING)

    assert exchange.whole_response().body == GREETING
    assert agent.process.wait_for_exit() == 0
    with pytest.raises(ConnectionError):
        tunnel.read_to_end()


def test_connections_are_bounded_and_their_places_come_back(lab):
    origin = Nginx(lab)
    _, agent = agent_before(lab, origin)
    idle = [agent.dial() for _ in range(4096)]

    assert_agent_refused(agent.client().get(origin.url()), 503, "connection_limit_reached")

    for connection in idle:
        connection.close()
    wait_until(lambda: agent.process.descriptor_count < 100, "the connections to close")
    assert agent.client().get(origin.url()).body == GREETING


@pytest.mark.parametrize("host", ["app.test", "127.0.0.1"], ids=["through the gateway", "direct"])
def test_a_user_and_password_in_the_url_go_no_further(lab, host):
    origin = Http1Origin(lab)
    gateway, agent = agent_before(lab, origin, direct="127.0.0.1")

    exchange = agent.client().send("GET", origin.url("/a@b", host=f"pat:s3cret@x@{host}"))

    served = origin.accept()
    head = served.read_through(b"\r\n\r\n")
    assert head.startswith(f"GET /a@b HTTP/1.1\r\nHost: {host}:{origin.port}\r\n".encode())
    Http1Exchange(served).respond()
    assert exchange.whole_response().status == 200
    assert "s3cret" not in f"{head}{gateway.final_records()}{gateway.process.output}{agent.process.output}"


def test_connect_takes_an_ipv6_address_without_brackets(lab):
    origin = Http1Origin(lab, "::1")
    agent = Agent(with_token(Gateway(lab, servers=[rule(origin, host="::1")])))

    assert_carries_both_ways(agent.client().tunnel(f"::1:{origin.port}"), origin.accept())
