"""RFC 9218's priorities on a client's connection to the gateway. Tests/Simulation has the scheduler's finer points."""

import socket

import pytest
from h2.errors import ErrorCodes

from harness.client_steps import App, ClosingOrigin
from harness.configuration import rule
from harness.frames import (
    DATA,
    GOAWAY,
    HEADERS,
    WINDOW_UPDATE,
    Frame,
    FramePeer,
    headers_frame,
    request_headers,
    uint32,
)
from harness.gateway import Gateway
from harness.origins import NAME, Nginx
from harness.relay import FailingRelay
from harness.scripted import Listener
from harness.waiting import wait_until

PRIORITY_UPDATE = 0x10
MIB = 1 << 20


class SlowDownlink(FailingRelay):
    """A relay that makes the connection from the gateway the bottleneck, and buffers little itself."""

    RATE = 8 * MIB

    def _forward(self, number, source, destination, rate):
        source.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 << 10)
        super()._forward(number, source, destination, self.RATE)


@pytest.mark.parametrize(("scheme", "http2"), [("http", False), ("https", False), ("https", True)])
def test_an_urgent_download_overtakes_those_that_are_under_way(lab, scheme, http2):
    server = Nginx(lab, scheme, http2=http2)
    (server.files / "bulk").write_bytes(bytes(32 * MIB))
    (server.files / "urgent").write_bytes(bytes(4 * MIB))
    app = App(lab, server)
    link = SlowDownlink(app.gateway)
    session = app.driver.session(link.gateway, plainHTTPHosts=[NAME])
    bulk = [session.make("task", url=server.url("/bulk"), headers=each) for each in ({}, {}, {"Priority": "u=7"})]
    for task in bulk:
        task.response()
        task.start("count")

    def bulk_bytes():
        return sum(task.progress()["received"] for task in bulk)

    wait_until(lambda: bulk_bytes() > MIB, "the downloads to fill the link")
    urgent = session.make("task", url=server.url("/urgent"), headers={"Priority": "u=1"})
    urgent.response()
    before = bulk_bytes()

    assert urgent.count() == 4 * MIB
    # Equal shares would give the others at least as much as the urgent one.
    assert bulk_bytes() - before < 2 * MIB
    assert link.connection_count == 1


def test_room_in_the_connections_window_goes_to_the_more_urgent_response(lab):
    origin = Listener(lab)
    peer = FramePeer(Gateway(lab, servers=[rule(origin)]).client("h2").dial())

    def fetch(stream, size, *headers):
        """Returns once the response's head has come, and so its body is at the gateway too."""
        peer.send(headers_frame(stream, [*request_headers(origin), *headers]))
        server = origin.accept()
        server.receive()
        server.send(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % size + bytes(size))
        peer.next(HEADERS)

    window = 65535
    fetch(1, window)
    while window:
        window -= len(peer.next(DATA).payload)
    fetch(3, 100, ("priority", "u=7"))
    fetch(5, 100)
    fetch(7, 100, ("priority", "u=1"))

    for stream in 7, 5, 3:
        peer.send(Frame(WINDOW_UPDATE, 0, uint32(100)))
        assert peer.next(DATA).stream == stream


def test_a_request_does_not_wait_for_the_connection_of_another_urgency(lab):
    origin = ClosingOrigin(lab)
    session = App(lab, origin, maximumConnectionsPerHost=1).session
    session.start("data", url=origin.url(), headers={"Priority": "u=7"})
    held = origin.begin()
    queued = session.start("data", url=origin.url("/queued"), headers={"Priority": "u=7, i"})

    request, _ = origin.round_trip(session, "/urgent", headers={"Priority": "u=1"})

    assert (request.target, request.headers["priority"], origin.has_pending_connection) == ("/urgent", "u=1", False)
    held.finish()
    assert (origin.answer().target, queued.result()["status"]) == ("/queued", 200)


def test_requests_share_a_tunnel_only_with_those_of_their_urgency(lab):
    server = Nginx(lab, "https", http2=True)
    session = App(lab, server).session

    def connection(**headers):
        return session.data(url=server.url(), headers=headers)["headers"]["x-connection"]

    assert connection() == connection(priority="u=3") == connection(priority="not valid")
    assert connection() != connection(priority="u=1") == connection(priority="u=1, i")


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (Frame(PRIORITY_UPDATE, 1, uint32(1) + b"u=1"), ErrorCodes.PROTOCOL_ERROR),
        (Frame(PRIORITY_UPDATE, 0, uint32(0) + b"u=1"), ErrorCodes.PROTOCOL_ERROR),
        (Frame(PRIORITY_UPDATE, 0, bytes(3)), ErrorCodes.FRAME_SIZE_ERROR),
    ],
)
def test_only_a_priority_update_with_broken_framing_ends_the_connection(lab, frame, code):
    peer = FramePeer(Gateway(lab, servers=[rule(Listener(lab))]).client("h2").dial())
    peer.send(*(Frame(PRIORITY_UPDATE, 0, uint32(0xFFFFFFFF) + value) for value in (b"", b"u=1", b"\xff" * 16000)))
    assert peer.answers_ping()

    peer.send(frame)

    assert peer.next(GOAWAY).error_code == code
