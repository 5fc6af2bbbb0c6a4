"""A client for connect-udp (RFC 9298), and a UDP server that the test scripts."""

import socket
from urllib.parse import quote

from harness.http1 import Http1Exchange
from harness.origins import NAME
from harness.waiting import WAIT_TIMEOUT


def udp_rule(*servers, host=NAME, allow="group:staff", **settings):
    return {"host": host, "udp_ports": [server.port for server in servers], "allow": allow, **settings}


def capsule(payload):
    return b"\0" + (len(payload) + 1 | 2 << 30).to_bytes(4, "big") + b"\0" + payload


class UdpServer:
    def __init__(self, lab, address="127.0.0.1", port=0):
        self.socket = lab.own(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM))
        self.socket.bind((address, port))
        self.socket.settimeout(WAIT_TIMEOUT)
        self.port = self.socket.getsockname()[1]
        self.peer = None

    def receive(self):
        datagram, self.peer = self.socket.recvfrom(1 << 16)
        return datagram

    def send(self, datagram):
        """Sends to whoever sent the last datagram."""
        self.socket.sendto(datagram, self.peer)


class Flow:
    """One request for a UDP flow, and its datagrams. `early` is sent without waiting for the response."""

    def __init__(self, client, port, host=NAME, authority="localhost", headers=(), early=b""):
        path = f"/.well-known/masque/udp/{quote(host, safe='')}/{port}/"
        headers = [("capsule-protocol", "?1"), *headers]
        if client.alpn == "h2":
            target = [(":scheme", "https"), (":authority", authority), (":path", path)]
            request = [(":method", "CONNECT"), (":protocol", "connect-udp"), *target, *headers]
            self.stream = client.connection.start_request(request, early, is_complete=False)
            self.finish = self.stream.finish
        else:
            self.stream = Http1Exchange(client.dial())
            upgrade = [("host", authority), ("connection", "Upgrade"), ("upgrade", "connect-udp")]
            self.stream.start_request("GET", path, [*upgrade, *headers], early, is_complete=True)
            self.finish = self.stream.connection.finish
        self.response = self.stream.read_response()
        if self.response.status >= 300:
            self.response.body = self.stream.read_to_end()

    def send(self, payload):
        self.stream.send(capsule(payload))

    def receive(self):
        assert self._read_integer() == 0, "the capsule is no datagram"
        value = self.stream.read(self._read_integer())
        assert value[0] == 0, "the context is not that of UDP"
        return value[1:]

    def _read_integer(self):
        (first,) = self.stream.read(1)
        return int.from_bytes(bytes([first & 0x3F]) + self.stream.read((1 << (first >> 6)) - 1), "big")
