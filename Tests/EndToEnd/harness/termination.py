"""Gateways that terminate tunnels, and clients for the HTTP inside those."""

import types

from harness.clients import Http1Client, Http2Client
from harness.commands import command
from harness.gateway import Gateway
from harness.origins import NAME
from harness.streams import TLSStream

HTML = [("accept", "text/html,application/xhtml+xml,*/*;q=0.8")]


def termination_section(lab, *domains):
    """Makes a CA with the command, and returns the `termination` section. `lab.termination_ca` is its certificate."""
    folder = lab.new_folder("termination")
    command(folder / "sallyport.yaml", "termination-ca", *(domains or [NAME])).check_returncode()
    lab.termination_ca = str(folder / "termination-ca.pem")
    return {"ca": {"certificate": lab.termination_ca, "key": str(folder / "termination-ca.key")}}


def terminating_gateway(lab, *servers, **overrides):
    """Starts a gateway whose entries all have `terminate: true`, unless they say otherwise."""
    entries = [{"terminate": True} | entry for entry in servers]
    return Gateway(lab, servers=entries, termination=termination_section(lab), **overrides)


def device_context(lab, alpn=()):
    """Returns the TLS settings of a device that trusts the termination CA, and the intranet's."""
    context = lab.pki.client_context("intranet-ca", alpn=alpn)
    context.load_verify_locations(lab.termination_ca)
    return context


class _OnStream:
    """Makes a proxy client speak to a server, on a stream that is open already."""

    def __init__(self, lab, stream):
        self.stream = stream
        super().__init__(types.SimpleNamespace(lab=lab, port=None), certificate=None)

    def dial(self, source=None):
        assert self.connections_made == 0, "the connection did not stay open"
        self.connections_made += 1
        return self.stream


class _Http1OnStream(_OnStream, Http1Client):
    """Sends a URL as its path and a Host header."""

    def _start(self, method, target, headers, payload, is_complete):
        if method != "CONNECT":
            authority, _, path = target.partition("://")[2].partition("/")
            target, headers = f"/{path}", [("host", authority), *headers]
        return super()._start(method, target, headers, payload, is_complete)


class _Http2OnStream(_OnStream, Http2Client):
    """Sends a URL as pseudo-headers."""


def client_on(lab, stream, protocol):
    return {"http/1.1": _Http1OnStream, "h2": _Http2OnStream}[protocol](lab, stream)


def client_inside(proxy_client, origin, protocol, host=NAME, has_tls=True):
    """Opens a tunnel, and returns a client that speaks `protocol` in it. Its `tunnel_id` is the tunnel's record's."""
    lab = proxy_client._lab
    stream = proxy_client.begin("CONNECT", f"{host}:{origin.port}")
    response = stream.read_response()
    assert response.status == 200, response
    if has_tls:
        stream = TLSStream(stream, device_context(lab, [protocol]), host)
        assert stream.tls.selected_alpn_protocol() == protocol
    client = client_on(lab, stream, protocol)
    client.tunnel_id = response.headers["sallyport-id"]
    return client


def ask_for_websocket(client, url, headers=()):
    """Sends the request for a WebSocket at an http:// or https:// URL, and returns its exchange."""
    offer = [("sec-websocket-version", "13"), *headers]
    if client.alpn == "http/1.1":
        upgrade = [("connection", "Upgrade"), ("upgrade", "websocket"), ("sec-websocket-key", "A" * 22 + "==")]
        return client.send("GET", url, upgrade + offer)
    scheme, _, authority, path = url.split("/", 3)
    target = [(":scheme", scheme[:-1]), (":authority", authority), (":path", f"/{path}")]
    return client.connection.start_request(
        [(":method", "CONNECT"), (":protocol", "websocket"), *target, *offer], is_complete=False
    )


def open_websocket(client, url, headers=()):
    """Opens a WebSocket to a server that echoes, and returns its stream once a message has come back."""
    exchange = ask_for_websocket(client, url, headers)
    response = exchange.read_response()
    assert response.status == {"http/1.1": 101, "h2": 200}[client.alpn], response
    assert_echoes(exchange)
    return exchange


def assert_echoes(websocket):
    # A text frame whose mask changes nothing.
    websocket.send(b"\x81\x82\0\0\0\0hi")
    assert websocket.read(4) == b"\x81\x02hi"
