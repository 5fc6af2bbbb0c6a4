"""The standard library's HTTP server, with TLS."""

import contextlib
import http.server
import socket


class HTTPSServer(http.server.ThreadingHTTPServer):
    """A server on loopback. Its handlers find `owner` at `self.server.owner`."""

    request_queue_size = 512

    def __init__(self, owner, port, handler, tls):
        super().__init__(("127.0.0.1", port), handler)
        self.owner = owner
        self._tls = tls

    def server_bind(self):
        # HTTPServer's own would look up the machine's name.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)

    def finish_request(self, request, client_address):
        # A client may refuse the certificate, or leave before the end of an answer.
        with contextlib.suppress(OSError), self._tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)
