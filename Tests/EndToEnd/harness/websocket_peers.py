"""The websockets package as a server, and as a client over any stream."""

import ssl
import threading

from websockets.client import ClientProtocol
from websockets.protocol import State
from websockets.sync.server import serve
from websockets.uri import parse_uri

from harness.origins import Origin


class EchoServer(Origin):
    """A WebSocket server that echoes each message, and keeps it in `messages`."""

    def __init__(self, lab, scheme="http"):
        self.messages = []
        context = None
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(lab.pki.certificate("server"), lab.pki.key("server"))
        server = serve(self._echo, "127.0.0.1", 0, ssl=context, subprotocols=["echo"], max_size=None)
        super().__init__(server.socket.getsockname()[1], scheme)
        self.websocket_url = self.url("/echo").replace("http", "ws", 1)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        lab.callback(server.shutdown)

    def _echo(self, connection):
        for message in connection:
            self.messages.append(message)
            connection.send(message)


class FramedStream:
    """A WebSocket client on a stream whose handshake is done. The package's own client can't use one."""

    def __init__(self, stream, url):
        self._stream = stream
        self.protocol = ClientProtocol(parse_uri(url), state=State.OPEN, max_size=None)

    def reply_to(self, send, *arguments):
        """Calls one of the protocol's `send_` methods, and returns the frame that comes back."""
        send(*arguments)
        self._stream.send(b"".join(self.protocol.data_to_send()))
        while not (frames := self.protocol.events_received()):
            data = self._stream.receive()
            assert data, "the stream ended before a reply"
            self.protocol.receive_data(data)
        (frame,) = frames
        return frame
