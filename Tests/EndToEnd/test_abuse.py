"""Each kind of abuse hits a limit and is counted, while other requests succeed and memory stays bounded."""

import contextlib
import itertools
import resource

import pytest
from h2.errors import ErrorCodes

from harness.assertions import assert_carries_both_ways, assert_refused
from harness.configuration import STAFF_TOKEN, rule
from harness.devices import ENDPOINTS, registry_gateway
from harness.frames import (
    CONTINUATION,
    DATA,
    END_HEADERS,
    GOAWAY,
    HEADERS,
    INITIAL_WINDOW_SIZE,
    PING,
    PRIORITY,
    PUSH_PROMISE,
    RST_STREAM,
    SETTINGS,
    WINDOW_UPDATE,
    Frame,
    FramePeer,
    header_block,
    headers_frame,
    request_headers,
    settings_frame,
    uint32,
)
from harness.gateway import Gateway
from harness.load import Load
from harness.origins import Nginx
from harness.sanitizers import IS_SANITIZED, memory_bound
from harness.scripted import BlackHole, H2cOrigin, Listener
from harness.streams import MiB, SocketStream
from harness.waiting import wait_until

CUT = "sallyport_connections_cut_total"
REFUSED = "sallyport_connections_refused_total"
MAX_MEMORY_GROWTH = 64 * MiB
OTHER_ADDRESS = "127.0.0.2"
ZERO_WINDOW = settings_frame(INITIAL_WINDOW_SIZE, 0)


@contextlib.contextmanager
def gateway_under_load(lab, *rules, start=Gateway, **settings):
    """Yields a gateway with a memory limit, under load from well-behaved clients that must never fail."""
    web = Nginx(lab)
    gateway = start(lab, servers=[rule(web), *rules], **settings)
    gateway.web = web
    with Load(gateway, web) as load:
        load.wait_for_more(20)
        before = gateway.process.peak_memory
        # The allocator reserves its address space at the start, so the kernel's limit alone would allow too much.
        if not IS_SANITIZED:
            gateway.process.limit(resource.RLIMIT_DATA, gateway.process.data_size + MAX_MEMORY_GROWTH)
        yield gateway
        load.wait_for_more(20)
    assert load.failures == []
    assert gateway.process.peak_memory - before < memory_bound(MAX_MEMORY_GROWTH)


def stream_ids():
    return itertools.count(1, 2)


def each_stream(count, frames_of):
    return [frame for stream in itertools.islice(stream_ids(), count) for frame in frames_of(stream)]


def cancel(stream):
    return Frame(RST_STREAM, stream, uint32(ErrorCodes.CANCEL))


def compression_bomb(headers):
    """Returns a HEADERS frame that indexes a header of 4,000 bytes, and then refers to it 12,000 times."""
    return Frame(
        HEADERS, 1, header_block(headers) + b"\x40\x01x\x7f\xa1\x1e" + b"a" * 4000 + b"\xbe" * 12000, END_HEADERS
    )


FLOODS = {
    "rapid resets": (
        "resets",
        lambda get: each_stream(25000, lambda s: [headers_frame(s, get), cancel(s)]),
    ),
    "provoked resets": (
        "resets",
        lambda get: each_stream(25000, lambda s: [headers_frame(s, get, 0), headers_frame(s, get)]),
    ),
    "CONTINUATION": (
        "continuations",
        lambda get: [Frame(HEADERS, 1, header_block(get))] + [Frame(CONTINUATION, 1)] * 100,
    ),
    "PING": ("pings", lambda _: [Frame(PING, 0, bytes(8))] * 3000),
    "SETTINGS": ("settings", lambda _: [Frame(SETTINGS)] * 3000),
    "empty DATA": ("empty_frames", lambda get: [headers_frame(1, get, 0)] + [Frame(DATA, 1)] * 3000),
    "PRIORITY": ("empty_frames", lambda _: each_stream(3000, lambda s: [Frame(PRIORITY, s, bytes(5))])),
    "WINDOW_UPDATE": ("empty_frames", lambda _: [Frame(WINDOW_UPDATE, 0, uint32(1))] * 3000),
    "heads on a closed stream": (
        "empty_frames",
        lambda get: [headers_frame(1, get), cancel(1)] + [headers_frame(1, get)] * 3000,
    ),
    "compression bomb": ("header_bomb", lambda get: [compression_bomb(get)]),
}


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_of_frames_is_cut_off(lab, flood):
    cause, frames = FLOODS[flood]
    with gateway_under_load(lab, log={"transactions": "none"}, limits={"streams": 30000}) as gateway:
        peer = FramePeer(gateway.client("h2", certificate=None).dial(OTHER_ADDRESS))

        peer.send(*frames(request_headers(gateway.web)))

        assert peer.next(GOAWAY).error_code == ErrorCodes.ENHANCE_YOUR_CALM
        assert peer.transport.read_to_end() == b""
    assert (gateway.admin.metric(CUT, cause=cause), gateway.admin.metric(CUT)) == (1, 1)
    gateway.process.wait_for_output(f"cut off a connection from {OTHER_ADDRESS}: {cause}")


def test_a_client_that_transfers_may_ping_and_update_windows_without_end(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    peer = FramePeer(gateway.client("h2").dial())
    peer.send(headers_frame(1, [(":method", "CONNECT"), (":authority", origin.authority)], 0))
    server = origin.accept()

    for _ in range(10):
        peer.send(*[Frame(DATA, 1, b"x"), Frame(PING, 0, bytes(8)), *[Frame(WINDOW_UPDATE, 1, uint32(1))] * 10] * 300)
        assert server.read(300) == b"x" * 300

    assert gateway.admin.metric(CUT) == 0


def silent_connection(gateway, source):
    return gateway.lab.own(SocketStream.dial(gateway.port, source))


def test_one_address_has_few_unauthenticated_connections_but_many_that_are(lab):
    # Only a single worker accepts connections in the order in which they were made.
    with gateway_under_load(lab, limits={"unauthenticated_per_address": 8}, workers=1) as gateway:
        by_token = gateway.client("http/1.1", certificate=None)
        for _ in range(10):
            FramePeer(gateway.client("h2").dial(OTHER_ADDRESS))
            connection = by_token.dial(OTHER_ADDRESS)
            credential = f"Proxy-Authorization: Bearer {STAFF_TOKEN}"
            connection.send(f"GET {gateway.web.url()} HTTP/1.1\r\nHost: a\r\n{credential}\r\n\r\n".encode())
            assert connection.read(12) == b"HTTP/1.1 200"
        unauthenticated = [silent_connection(gateway, OTHER_ADDRESS) for _ in range(8)]

        for _ in range(100):
            with contextlib.suppress(ConnectionError):
                assert silent_connection(gateway, OTHER_ADDRESS).read_until_closed() == b""

        assert gateway.admin.metric(REFUSED, cause="unauthenticated_per_address") == 100
        unauthenticated[0].finish()
        unauthenticated[0].read_until_closed()
        wait_until(lambda: gateway.admin.metric("sallyport_handshake_failures_total") == 1, "its place to be free")
        assert FramePeer(gateway.client("h2").dial(OTHER_ADDRESS)).answers_ping()


def test_unauthenticated_connections_from_many_addresses_cannot_use_up_the_descriptors(lab):
    # Only a single worker accepts connections in the order in which they were made.
    with gateway_under_load(lab, workers=1) as gateway:
        gateway.process.limit(resource.RLIMIT_NOFILE, 512)

        unauthenticated = []
        for host in range(1, 31):
            unauthenticated += [silent_connection(gateway, f"127.0.1.{host}") for _ in range(50)]
            assert gateway.client("h2").get(gateway.web.url()).status == 200

        assert gateway.admin.metric(CUT, cause="unauthenticated") >= 1500 - 224
        assert unauthenticated[0].read_until_closed() == b""
        assert gateway.admin.metric(REFUSED) == 0


def test_connections_leave_descriptors_for_reaching_servers(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    early = gateway.client("h2")
    greedy = gateway.client("http/1.1")
    gateway.process.limit(resource.RLIMIT_NOFILE, 240)

    for _ in range(240):
        with contextlib.suppress(ConnectionError):
            greedy.dial()

    # Traffic may use 189 descriptors, connections seven eighths of those, and one user three quarters of that.
    gateway.admin.expect_metric("sallyport_open_connections", 121)
    assert gateway.admin.metric(CUT, cause="user_share") > 0
    assert_carries_both_ways(early.tunnel(origin.authority), origin.accept())


def test_without_descriptors_open_connections_go_on_and_new_ones_wait_or_are_refused(lab):
    origin = Listener(lab)
    web = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin, web)])
    client = gateway.client("h2")
    tunnel = client.tunnel(origin.authority), origin.accept()
    assert client.get(web.url()).status == 200

    gateway.process.limit(resource.RLIMIT_NOFILE, 3)
    late = silent_connection(gateway, OTHER_ADDRESS)

    gateway.process.wait_for_output("cannot accept connections")
    assert_refused(gateway, client.try_tunnel(origin.authority), "connection_limit_reached")
    assert_carries_both_ways(*tunnel)
    assert client.get(web.url()).status == 200
    gateway.process.limit(resource.RLIMIT_NOFILE, 1024)
    late.send(b"GET / HTTP/1.0\r\n\r\n")
    assert late.read(12) == b"HTTP/1.1 400"
    assert gateway.admin.metric(REFUSED, cause="descriptors") >= 1


def test_a_user_who_reads_nothing_loses_the_connection_that_holds_most(lab):
    # Each worker applies this limit to its own connections.
    with gateway_under_load(lab, limits={"stalled_per_identity": 100}, workers=1) as gateway:
        get = [*request_headers(gateway.web), ("proxy-authorization", f"Bearer {STAFF_TOKEN}")]
        client = gateway.client("h2", certificate=None)
        small, large = (FramePeer(client.dial(), settings=ZERO_WINDOW) for _ in range(2))
        of_another = FramePeer(gateway.client("h2").dial(), settings=ZERO_WINDOW)

        for peer, count in (of_another, 80), (small, 40), (large, 70):
            peer.send(*each_stream(count, lambda stream: [headers_frame(stream, get)]))

        large.transport.read_until_closed()
        assert (small.answers_ping(), of_another.answers_ping()) == (True, True)
    assert (gateway.admin.metric(CUT, cause="stalled"), gateway.admin.metric(CUT)) == (1, 1)


def test_an_upload_that_no_server_takes_counts_as_stalled(lab):
    hole = BlackHole(lab)
    with gateway_under_load(lab, rule(hole), limits={"stalled_per_identity": 50}) as gateway:
        post = [*request_headers(hole, "POST"), ("proxy-authorization", f"Bearer {STAFF_TOKEN}")]
        peer = FramePeer(gateway.client("h2", certificate=None).dial())

        peer.send(*each_stream(60, lambda stream: [headers_frame(stream, post, 0), Frame(DATA, stream, bytes(1000))]))

        gateway.admin.expect_metric(CUT, 1, cause="stalled")


@pytest.mark.parametrize("path", ["/", f"{ENDPOINTS}/activate"], ids=["unread refusals", "endless activations"])
def test_unauthenticated_clients_share_one_users_stall_limit(lab, path):
    # Each worker applies this limit to its own connections.
    with gateway_under_load(lab, start=registry_gateway, limits={"stalled_per_identity": 100}, workers=1) as gateway:
        post = [(":method", "POST"), (":scheme", "https"), (":authority", "localhost"), (":path", path)]

        for host in range(1, 6):
            connection = gateway.client("h2", certificate=None).dial(f"127.0.1.{host}")
            FramePeer(connection, settings=ZERO_WINDOW).send(
                *each_stream(40, lambda stream: [headers_frame(stream, post, 0)])
            )

        gateway.admin.expect_metric(CUT, 3, cause="stalled")


def promises(origin):
    get = header_block(request_headers(origin))
    return [Frame(PUSH_PROMISE, 1, uint32(2 * count) + get, END_HEADERS) for count in range(1, 25000)]


ENDLESS_SERVERS = {
    "promises": (promises, "flood"),
    "interim responses": (
        lambda _: [headers_frame(1, [(":status", "103")], 0)] * 2000,
        "interim responses without end",
    ),
    "pings": (lambda _: [Frame(PING, 0, bytes(8))] * 3000, "flood"),
    "compression bomb": (lambda _: [compression_bomb([(":status", "200")])], "bomb"),
}


@pytest.mark.parametrize("abuse", ENDLESS_SERVERS)
def test_a_server_that_never_ends_costs_its_request(lab, abuse):
    frames, cause = ENDLESS_SERVERS[abuse]
    origin = H2cOrigin(lab)
    with gateway_under_load(lab, rule(origin, protocol="h2c")) as gateway:
        exchange = gateway.client("http/1.1").send("GET", origin.url())
        server = FramePeer(origin.accept(), is_client=False)
        server.next(HEADERS)

        # The gateway may have had enough before the last frame.
        with contextlib.suppress(ConnectionError):
            server.send(*frames(origin))

        while (response := exchange.read_response()).status == 103:
            pass
        assert (response.status, cause in gateway.record_of(response)["cause"]) == (502, True)
    assert gateway.admin.metric("sallyport_transactions_total", kind="request", outcome="http_protocol_error") == 1
