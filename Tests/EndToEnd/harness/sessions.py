"""A client that resumes its TLS session whenever it can."""

from harness.http1 import Http1Exchange
from harness.streams import SocketStream, TLSStream


class ResumingClient:
    """An HTTP/1.1 client that offers its last TLS session. `has_resumed` says if the gateway took it."""

    def __init__(self, gateway, certificate):
        self._gateway = gateway
        self._context = gateway.lab.pki.client_context("gateway-ca", certificate)
        self._session = None
        self.has_resumed = False

    def get(self, origin):
        """Sends a GET on a new connection, and returns the response."""
        transport = self._gateway.lab.own(SocketStream.dial(self._gateway.port))
        connection = TLSStream(transport, self._context, "localhost", self._session)
        self.has_resumed = connection.tls.session_reused
        connection.send(f"GET {origin.url()} HTTP/1.1\r\nHost: {origin.authority}\r\n\r\n".encode())
        response = Http1Exchange(connection).whole_response()
        self._session = connection.tls.session
        return response
