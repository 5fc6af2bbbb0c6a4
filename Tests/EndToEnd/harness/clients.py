"""Proxy clients for HTTP/1.1 and HTTP/2 with one interface, so that a scenario runs over both."""

from urllib.parse import urlsplit

from harness.http1 import Http1Exchange
from harness.http2 import Http2Connection
from harness.streams import MiB, SocketStream, TLSStream


class ProxyClient:
    """The base class of proxy clients. A subclass provides `alpn` and `_start`.

    A target is a URL, or `host:port` for CONNECT.
    """

    def __init__(self, gateway, certificate="alice", token=None, port=None):
        self._lab = gateway.lab
        self._port = port or gateway.port
        self._context = self._lab.pki.client_context("gateway-ca", certificate, [self.alpn])
        self._credentials = [("proxy-authorization", f"Bearer {token}")] if token else []
        self.connections_made = 0

    def request(self, method, target, headers=(), body=b""):
        return self.send(method, target, headers, body).whole_response()

    def get(self, url, headers=()):
        return self.request("GET", url, headers)

    def send(self, method, target, headers=(), body=b""):
        """Sends a whole request, and leaves the response to be read."""
        if body:
            exchange = self.begin(method, target, [*headers, ("content-length", str(len(body)))])
            exchange.send(body)
            exchange.finish()
            return exchange
        return self._start(method, target, [*self._credentials, *headers], b"", is_complete=method != "CONNECT")

    def begin(self, method, target, headers=(), payload=b""):
        """Sends a head, with `payload` in the same write, and leaves the request open."""
        return self._start(method, target, [*self._credentials, *headers], payload, is_complete=False)

    def tunnel(self, authority, headers=(), payload=b""):
        exchange = self.begin("CONNECT", authority, headers, payload)
        response = exchange.read_response()
        assert response.status == 200, response
        return exchange

    def try_tunnel(self, authority, headers=()):
        """Sends a CONNECT and returns the response, with its body if it is a refusal."""
        exchange = self.begin("CONNECT", authority, headers)
        response = exchange.read_response()
        if response.status != 200:
            response.body = exchange.read_to_end()
        return response

    def dial(self, source="127.0.0.1"):
        """Returns a new TLS connection to the gateway, on which nothing has been sent."""
        transport = self._lab.own(SocketStream.dial(self._port, source))
        connection = TLSStream(transport, self._context, "localhost")
        assert connection.tls.selected_alpn_protocol() == self.alpn
        self.connections_made += 1
        return connection


class Http1Client(ProxyClient):
    """An HTTP/1.1 proxy client. It reuses its last connection if that is free, and otherwise opens another."""

    alpn = "http/1.1"
    _last = None

    def _start(self, method, target, headers, payload, is_complete):
        is_free = self._last and self._last.leaves_connection_reusable
        self._last = Http1Exchange(self._last.connection if is_free else self.dial())
        if "host" not in dict(headers):
            headers = [("host", target if method == "CONNECT" else urlsplit(target).netloc), *headers]
        self._last.start_request(method, target, headers, payload, is_complete)
        return self._last


class Http2Client(ProxyClient):
    """An HTTP/2 proxy client that uses a single connection."""

    alpn = "h2"

    def __init__(self, gateway, window=MiB, awaits_settings=True, **options):
        super().__init__(gateway, **options)
        self.connection = self._lab.own(Http2Connection(self.dial(), is_client=True, window=window))
        if awaits_settings:
            self.connection.ping()

    def send(self, method, target, headers=(), body=b""):
        # The gateway may refuse the head and reset the stream, which must not be taken in before the body is out.
        with self.connection.locked():
            return super().send(method, target, headers, body)

    def _start(self, method, target, headers, payload, is_complete):
        if method == "CONNECT":
            pseudo_headers = [(":authority", target)]
        else:
            url = urlsplit(target)
            path = target.removeprefix(f"{url.scheme}://{url.netloc}")
            pseudo_headers = [(":scheme", url.scheme), (":authority", url.netloc), (":path", path)]
        return self.connection.start_request([(":method", method), *pseudo_headers, *headers], payload, is_complete)


CLIENTS = {client.alpn: client for client in (Http1Client, Http2Client)}
