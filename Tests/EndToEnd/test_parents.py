"""`via`: servers that are reached through another proxy."""

import base64
import contextlib
import ssl

import pytest

from harness import hellos
from harness.assertions import (
    assert_carries_both_ways,
    assert_delivered,
    assert_ends_cleanly,
    assert_refused,
    assert_revoked,
    assert_stopped_by_alert,
    last_attempt,
)
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import GREETING, NAME, ClosedPort, Nghttpd, Nginx
from harness.scripted import Http1Origin, Listener
from harness.scripted_steps import assert_answered, next_request
from harness.squid import CREDENTIALS, Squid
from harness.streams import TLSStream
from harness.tools import curl
from harness.traffic import fill_until_unread

ESTABLISHED = b"HTTP/1.1 200 OK\r\n\r\n"


def gateway_via(lab, url, *origins, credentials=CREDENTIALS, host=NAME, **overrides):
    """Starts a gateway that uses a parent proxy, and can resolve no name itself."""
    file = lab.new_folder("parent") / "credentials"
    file.write_text(credentials + "\n")
    via = {"url": url, "credentials_file": str(file)}
    return Gateway(lab, servers=[rule(*origins, host=host, via=via)], dns={"hosts": None}, **overrides)


def gateway_via_script(lab):
    parent = Http1Origin(lab)
    origin = ClosedPort(lab)
    return gateway_via(lab, f"http://127.0.0.1:{parent.port}", origin), parent, origin


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_squid_carries_requests_and_tunnels(lab, protocol, scheme):
    plain = Nginx(lab)
    secure = Nghttpd(lab)
    raw = Listener(lab)
    squid = Squid(lab, scheme)
    gateway = gateway_via(lab, squid.url, plain, secure, raw)
    client = gateway.client(protocol)

    assert [client.get(origin.url()).body for origin in (plain, plain, secure, secure)] == [GREETING] * 4
    tunnel = client.tunnel(raw.authority)
    peer = raw.accept()
    assert_carries_both_ways(tunnel, peer)

    attempts = [last_attempt(record) for record in gateway.records(4)]
    assert {(attempt["isProxyConnection"], attempt["remotePort"]) for attempt in attempts} == {(True, squid.port)}
    assert [attempt["isReusedConnection"] for attempt in attempts] == [False, True, False, True]
    assert attempts[2]["networkProtocolName"] == "h2"
    assert lab.dns.queries == []


def test_the_tls_blocks_hold_behind_squid(lab):
    old = Nginx(lab, "https", versions="TLSv1")
    gateway = gateway_via(lab, Squid(lab).url, old)

    assert_refused(gateway, gateway.client("h2").get(old.url()), "tls_protocol_blocked")
    assert curl(gateway, "--tlsv1.0", "--ciphers", "DEFAULT:@SECLEVEL=0", old.url()).returncode != 0
    assert gateway.records(2)[1]["outcome"] == "tls_protocol_blocked"


def test_a_wrong_password_for_squid_is_not_the_clients_fault(lab, protocol):
    origin = Nginx(lab)
    gateway = gateway_via(lab, Squid(lab).url, origin, credentials="gateway:guess")
    client = gateway.client(protocol)

    for response in (client.get(origin.url()), client.try_tunnel(origin.authority)):
        assert "407" in assert_refused(gateway, response, "parent_refused")["cause"]
        assert "proxy-authenticate" not in response.headers


def test_any_host_but_those_in_a_deny_file_goes_out_through_squid(lab, protocol):
    origin = Nginx(lab)
    listed = lab.folder / "blocked.txt"
    listed.write_text("# From Squid's dstdomain list\n.sub.app.test\n")
    gateway = gateway_via(lab, Squid(lab).url, origin, host="*", deny=[{"file": str(listed)}])
    client = gateway.client(protocol)

    assert client.get(origin.url()).body == GREETING
    assert_refused(gateway, client.get(origin.url(host="sub.app.test")), "not_allowed")
    assert_refused(gateway, client.get(origin.url(host="a.sub.app.test")), "not_allowed")
    assert_refused(gateway, client.get(origin.url(host="127.0.0.1")), "address_prohibited")


def test_a_parent_with_a_bad_certificate_gets_no_credentials(lab):
    parent = Nginx(lab, "https", certificate="unknown-server")
    origin = ClosedPort(lab)
    gateway = gateway_via(lab, f"https://127.0.0.1:{parent.port}", origin)

    assert_refused(gateway, gateway.client("h2").get(origin.url()), "tls_certificate_error")


def test_the_parent_sees_the_gateways_credentials_and_not_the_clients(lab, protocol):
    gateway, parent, origin = gateway_via_script(lab)
    exchange = gateway.client(protocol).send("GET", origin.url("/a?b"), [("proxy-authorization", "Bearer mine")])

    served = parent.next_exchange()
    request = served.read_request()
    assert request.target == origin.url("/a?b")
    assert request.headers["proxy-authorization"] == "Basic " + base64.b64encode(CREDENTIALS.encode()).decode()
    assert_answered(exchange, served)


def test_a_refused_target_never_reaches_the_parent(lab, protocol):
    gateway, parent, origin = gateway_via_script(lab)

    assert_refused(gateway, gateway.client(protocol, certificate="bob").try_tunnel(origin.authority), "not_allowed")
    assert_refused(gateway, gateway.client(protocol).try_tunnel(f"other.test:{origin.port}"), "not_allowed")
    assert not parent.has_pending_connection


@pytest.mark.parametrize("field", [b"Content-Length: 0", b"Content-Length: 2", b"Transfer-Encoding: chunked"])
def test_a_parents_200_may_have_framing_headers_and_payload_in_the_same_write(lab, protocol, field):
    gateway, parent, origin = gateway_via_script(lab)
    tunnel = gateway.client(protocol).begin("CONNECT", origin.authority)
    served = parent.next_exchange()
    assert served.read_request().target == origin.authority

    served.connection.send(b"HTTP/1.1 200 OK\r\n%s\r\n\r\nSSH-2.0-banner\r\n" % field)

    assert tunnel.read_response().status == 200
    assert tunnel.read(16) == b"SSH-2.0-banner\r\n"
    assert_carries_both_ways(tunnel, served.connection)
    assert_ends_cleanly(tunnel, served.connection)


def test_a_blocked_hello_in_the_same_write_as_the_200_is_caught(lab, protocol):
    gateway, parent, origin = gateway_via_script(lab)
    tunnel = gateway.client(protocol).begin("CONNECT", origin.authority)

    next_request(parent).connection.send(ESTABLISHED + hellos.records(hellos.server_hello(hellos.TLS10)))

    assert tunnel.read_response().status == 200
    assert_stopped_by_alert(gateway, tunnel, "tls_protocol_blocked")


def test_a_half_close_is_passed_through_the_parent(lab, protocol):
    gateway, parent, origin = gateway_via_script(lab)
    tunnel = gateway.client(protocol).begin("CONNECT", origin.authority)
    peer = next_request(parent).connection
    peer.send(ESTABLISHED)
    tunnel.read_response()

    tunnel.finish()

    assert peer.read_to_end() == b""
    assert_delivered(peer, tunnel, b"the answer")


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n", "parent_refused"),
        (b"SSH-2.0-banner\r\n", "http_protocol_error"),
    ],
)
def test_a_parent_that_opens_no_tunnel_is_a_named_outcome(lab, protocol, answer, outcome):
    gateway, parent, origin = gateway_via_script(lab)
    tunnel = gateway.client(protocol).begin("CONNECT", origin.authority)

    next_request(parent).connection.send(answer)

    assert_refused(gateway, tunnel.whole_response(), outcome)


def test_a_tunnel_ends_when_both_ends_have_left_behind_a_slow_reader(lab, protocol):
    gateway, parent, origin = gateway_via_script(lab)
    tunnel = gateway.client(protocol).begin("CONNECT", origin.authority)
    peer = next_request(parent).connection
    peer.send(ESTABLISHED)
    tunnel.read_response()
    fill_until_unread(peer)
    peer.socket.close()

    for _ in range(2):
        gateway.wait_for_pending_reads()
        with contextlib.suppress(OSError):
            tunnel.send(b"anybody?")
    tunnel.read_until_closed()

    gateway.admin.expect_metric("sallyport_open_tunnels", 0)


@pytest.mark.parametrize("change", ["authority", "version"])
def test_a_reload_checks_the_tls_to_a_parent_again(lab, change):
    parent = Listener(lab)
    origin = ClosedPort(lab)
    gateway = gateway_via(lab, f"https://127.0.0.1:{parent.port}", origin)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.load_cert_chain(lab.pki.certificate("server"), lab.pki.key("server"))
    tunnel = gateway.client("h2").begin("CONNECT", origin.authority)
    peer = TLSStream(parent.accept(), context, None)
    peer.read_through(b"\r\n\r\n")
    peer.send(ESTABLISHED)
    assert tunnel.read_response().status == 200
    gateway.reload()
    assert_carries_both_ways(tunnel, peer)

    if change == "authority":
        gateway.reload(upstream={"ca": lab.pki.certificate("unknown-ca")})
    else:
        gateway.reload(upstream={"blocked_protocols": ["SSLv3", "TLSv1.0", "TLSv1.1", "TLSv1.2"]})

    assert_revoked(gateway, tunnel, peer, "parent's authority" if change == "authority" else "TLSv1.2 is blocked")
