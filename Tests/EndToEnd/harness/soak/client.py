"""The client's side of one transaction."""

import base64
import contextlib

from harness.http1 import Http1Exchange
from harness.soak.transfer_specs import TransferSpec, traceparent
from harness.soak.workload import user_of
from harness.streams import TLSStream

WEBSOCKET_KEY = base64.b64encode(bytes(16)).decode()


class PlannedDisconnectError(Exception):
    """Raised at the point where the client has planned to abandon its transaction."""

    pass


class TransactionClient:
    """A client for one transaction.

    It raises ConnectionError if the transaction fails, and AssertionError for a fault that no disruption explains.
    """

    def __init__(self, transaction, client, server, tunnel_context, credentials):
        # The exchange with the gateway, as opposed to one that runs inside a tunnel.
        self.exchange = None
        self._transaction = transaction
        self._spec = transaction.spec
        self._client = client
        self._server = server
        self._tunnel_context = tunnel_context
        self._credentials = credentials
        self._authority = f"{transaction.host}:{server.port}"
        self._url = server.url(self._spec.path, transaction.host)
        self._headers = [traceparent(self._spec.name)]

    def run(self):
        {"tunnel": self._tunnel, "upgrade": self._upgrade}.get(self._spec.operation, self._forward)()

    def read_push(self, exchange):
        self.exchange = exchange
        self._download(exchange, self._read_head(200))

    def _forward(self):
        spec = self._spec
        if spec.upload_size:
            self.exchange = self._client.begin("POST", self._url, self._headers + spec.length_header(spec.upload_size))
            self._on_progress(0)
            spec.upload().send(self.exchange, spec.is_slow, self._on_progress)
            self._transaction.bytes_moved = spec.upload_size
        else:
            self.exchange = self._client.send("GET", self._url, self._headers)
            self._on_progress(0)
        self._download(self.exchange, self._read_head(200))

    def _tunnel(self):
        spec = self._spec
        connection = self._client.begin("CONNECT", self._authority, self._headers)
        self.exchange = connection
        self._on_progress(0)
        self._read_head(200)
        if self._server.scheme == "https":
            connection = TLSStream(connection, self._tunnel_context, self._transaction.host)
        inner = Http1Exchange(connection)
        headers = [("host", self._authority), *self._headers]
        if spec.upload_size:
            inner.start_request("POST", spec.path, headers + spec.length_header(spec.upload_size), b"", False)
            spec.upload().send(inner, spec.is_slow, self._on_progress)
            self._transaction.bytes_moved = spec.upload_size
        else:
            inner.start_request("GET", spec.path, headers, b"", True)
        self._download(inner, inner.read_response())
        connection.finish()
        assert connection.read_to_end() == self.exchange.read_to_end() == b"", "the tunnel had more to say"

    def _upgrade(self):
        spec = self._spec
        headers = [*self._headers, ("sec-websocket-version", "13")]
        if self._client.alpn == "h2":
            target = [(":scheme", self._server.scheme), (":authority", self._authority), (":path", spec.path)]
            head = [(":method", "CONNECT"), (":protocol", "websocket"), *target, *self._credentials, *headers]
            self.exchange = self._client.connection.start_request(head, is_complete=False)
        else:
            offer = [("connection", "upgrade"), ("upgrade", "websocket"), ("sec-websocket-key", WEBSOCKET_KEY)]
            self.exchange = self._client.send("GET", self._url, headers + offer)
        self._on_progress(0)
        self._check_name(self._read_head(200 if self._client.alpn == "h2" else 101))
        spec.upload().send(self.exchange, spec.is_slow, self._on_progress, ends_stream=False)
        self._transaction.bytes_moved = spec.upload_size
        spec.download().expect_unframed(self.exchange, self._on_progress)
        assert self.exchange.read_to_end() == b"", "the upgraded connection had more to say"
        with contextlib.suppress(ConnectionError):
            self.exchange.finish()

    def _read_head(self, status):
        response = self.exchange.read_response()
        self._transaction.status = response.status
        if response.status != status:
            assert "proxy-status" in response.headers, f"neither the answer nor a refusal: {response}"
            self.exchange.read_to_end()
            raise ConnectionRefusedError(response.headers["proxy-status"])
        return response

    def _download(self, exchange, response):
        self._check_name(response).download().expect(exchange, self._on_progress)

    def _check_name(self, response):
        """Checks that the response belongs to this request, and returns the spec of its body."""
        name = response.headers["x-name"]
        transaction = self._transaction
        if self._spec.operation == "asset" and transaction.kind == "request":
            assert user_of(name) == transaction.user, f"it got what was pushed to {user_of(name)}"
            transaction.answered_as = name
            return TransferSpec.for_asset(name)
        assert name == self._spec.name, f"it got the response to {name}"
        return self._spec

    def _on_progress(self, count):
        transaction = self._transaction
        transaction.bytes_moved += count
        if transaction.exit and transaction.bytes_moved >= transaction.exit_after:
            raise PlannedDisconnectError
