"""A web application that serves its pages and its WebSocket on one port, as a published server must."""

import collections
import http.server
import ssl
import threading
import time
from urllib.parse import urlsplit

from websockets.frames import Opcode
from websockets.protocol import State
from websockets.server import ServerProtocol
from websockets.utils import accept_key

from harness.https_server import HTTPSServer
from harness.origins import Origin

COOKIE = "basket=3"
SLOW_SECONDS = 3

Request = collections.namedtuple("Request", "method target headers body")


class WebApp(Origin):
    """An HTTPS server that is known as `host`, and keeps each request in `requests`.

    Its pages have the method and the target as their heading. Some paths do more:
    /set-cookie sets a Secure cookie, /moved redirects to the absolute URL of /arrived, /slow takes SLOW_SECONDS,
    /echo is a WebSocket that echoes, and /api may be read by a script of whatever origin.
    """

    def __init__(self, lab, host):
        self.host = host
        self.requests = []
        self.websocket_ended = threading.Event()
        super().__init__(lab.reserve_port(), "https")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(lab.pki.certificate("server"), lab.pki.key("server"))
        server = HTTPSServer(self, self.port, _Handler, tls)
        self.authority = f"{host}:{self.port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        lab.callback(server.server_close)
        lab.callback(server.shutdown)

    def url(self, path="/"):
        return f"https://{self.authority}{path}"

    def requests_for(self, target):
        return [request for request in self.requests if request.target == target]

    def request_for(self, target):
        (request,) = self.requests_for(target)
        return request


class _Handler(http.server.BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.owner.requests.append(Request(self.command, self.path, self.headers, body))
        match urlsplit(self.path).path:
            case "/set-cookie":
                self._send_page(200, {"Set-Cookie": f"{COOKIE}; Secure; HttpOnly; Path=/"})
            case "/moved":
                self._send_page(302, {"Location": self.server.owner.url("/arrived")})
            case "/slow":
                time.sleep(SLOW_SECONDS)
                self._send_page(200, {})
            case "/echo":
                self._echo()
            case "/api":
                reader = {"Access-Control-Allow-Origin": self.headers.get("origin", "*")}
                self._send_page(200, reader | {"Access-Control-Allow-Credentials": "true"})
            case _:
                self._send_page(200, {})

    def do_POST(self):
        self.do_GET()

    def do_PUT(self):
        self.do_GET()

    def do_OPTIONS(self):
        self.do_GET()

    def _send_page(self, status, headers):
        # The empty icon keeps browsers from asking for one at a time of their choosing.
        page = f'<!doctype html><link rel="icon" href="data:,"><h1>{self.command} {self.path}</h1>'.encode()
        usual = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(page), "Cache-Control": "no-store"}
        self._send_head(status, usual | headers)
        self.wfile.write(page)

    def _send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _echo(self):
        accept = accept_key(self.headers["sec-websocket-key"])
        self._send_head(101, {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Accept": accept})
        self.close_connection = True
        protocol = ServerProtocol(state=State.OPEN)
        try:
            while protocol.state is State.OPEN and (data := self.rfile.read1()):
                protocol.receive_data(data)
                for frame in protocol.events_received():
                    if frame.opcode is Opcode.TEXT:
                        protocol.send_text(frame.data)
                self.wfile.write(b"".join(protocol.data_to_send()))
        finally:
            self.server.owner.websocket_ended.set()
