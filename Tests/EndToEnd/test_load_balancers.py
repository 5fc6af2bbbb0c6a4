"""The PROXY protocol, by which a load balancer names its client."""

import ssl

import pytest

from harness.configuration import rule
from harness.gateway import Gateway
from harness.http1 import Http1Exchange
from harness.origins import Nginx
from harness.processes import Process
from harness.streams import SocketStream, TLSStream

CLIENT = "127.0.0.77"


def start_haproxy(lab, gateway, keyword):
    port = lab.reserve_port()
    (lab.folder / "haproxy.cfg").write_text(
        f"""
        defaults
            timeout connect 10s
            timeout client 60s
            timeout server 60s
        listen balancer
            bind 127.0.0.1:{port}
            server gateway {gateway.address} {keyword} check inter 50ms
    """.strip()
        + "\n"
    )
    Process(lab, "haproxy", "-db", "-f", lab.folder / "haproxy.cfg").wait_for_port(port)
    return port


class ProxyHeaderStream(SocketStream):
    """A socket that sends `header` in the same write as the ClientHello."""

    header = b""

    def send(self, data):
        header = self.header
        self.header = b""
        super().send(header + data)


def dial(gateway, header=b"", port=None, source="127.0.0.1"):
    transport = gateway.lab.own(ProxyHeaderStream.dial(port or gateway.port, source))
    transport.header = header
    return TLSStream(transport, gateway.lab.pki.client_context("gateway-ca", "alice"), "localhost")


def get(connection, origin):
    connection.send(f"GET {origin.url()} HTTP/1.1\r\nHost: {origin.authority}\r\n\r\n".encode())
    return Http1Exchange(connection).whole_response()


def proxy_header_for(address):
    return f"PROXY TCP4 {address} 127.0.0.1 40000 8443\r\n".encode()


@pytest.mark.parametrize("keyword", ["send-proxy", "send-proxy-v2", "send-proxy-v2 proxy-v2-options crc32c"])
def test_the_record_has_the_address_that_haproxy_saw(lab, keyword):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], proxy_protocol="127.0.0.1")

    assert get(dial(gateway, port=start_haproxy(lab, gateway, keyword), source=CLIENT), origin).status == 200

    assert gateway.record()["clientAddress"] == CLIENT
    assert "failed" not in gateway.process.output


def test_nobody_else_may_send_a_header_or_needs_to(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], proxy_protocol="127.0.0.1")

    with pytest.raises((ConnectionError, ssl.SSLError)):
        dial(gateway, proxy_header_for("192.0.2.1"), source=CLIENT)
    assert get(dial(gateway, source=CLIENT), origin).status == 200
    assert gateway.record()["clientAddress"] == CLIENT


@pytest.mark.parametrize("header", [b"", b"PROXY TCP4 nonsense\r\n"], ids=["none", "malformed"])
def test_a_balancer_must_send_a_valid_header(lab, header):
    gateway = Gateway(lab, proxy_protocol="127.0.0.0/24")

    with pytest.raises((ConnectionError, ssl.SSLError)):
        dial(gateway, header)

    gateway.admin.expect_metric("sallyport_handshake_failures_total", 1, cause="proxy_header")
    gateway.admin.expect_metric("sallyport_open_connections", 0)


def test_the_limit_for_one_address_goes_by_the_client(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], proxy_protocol="127.0.0.1", limits={"connections_per_address": 1})

    assert get(dial(gateway, proxy_header_for("192.0.2.1")), origin).status == 200
    assert get(dial(gateway, proxy_header_for("192.0.2.2")), origin).status == 200
    with pytest.raises((ConnectionError, ssl.SSLError)):
        dial(gateway, proxy_header_for("192.0.2.1"))
    assert gateway.admin.metric("sallyport_connections_refused_total", cause="connections_per_address") == 1


@pytest.mark.parametrize(
    "header",
    [b"", b"PROXY TCP4 127.0.0.77 127.0.0.1 1 2\r\n", b"\r\n\r\n\0\r\nQUIT\n\x20\x00\x00\x00"],
    ids=["none", "version 1", "version 2"],
)
def test_a_listed_balancer_may_send_its_header_to_the_admin_listener(lab, header):
    gateway = Gateway(lab, proxy_protocol=["127.0.0.1"])

    def status(source, method="GET"):
        connection = lab.own(SocketStream.dial(gateway.admin.port, source))
        connection.send(header + f"{method} /readyz HTTP/1.1\r\nHost: gateway\r\n\r\n".encode())
        return Http1Exchange(connection).whole_response().status

    assert (status("127.0.0.1"), status("127.0.0.1", "POST")) == (200, 405)
    assert status("127.0.0.2") == (400 if header else 200)
