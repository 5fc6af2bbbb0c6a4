"""The gateway reads from one side only as fast as the other takes it."""

from harness.assertions import assert_carries_both_ways
from harness.configuration import rule
from harness.gateway import Gateway
from harness.http2 import LARGEST_WINDOW
from harness.relay import DelayingRelay
from harness.sanitizers import memory_bound
from harness.scripted import Listener
from harness.streams import MiB
from harness.traffic import FLOOD_PIECE, BackgroundWriter, flood, random_bytes

# The kernel's socket buffers along the way take tens of MiB by themselves.
MAX_IN_FLIGHT = 128 * MiB
MAX_MEMORY_GROWTH = 24 * MiB


def assert_flood_is_held_back(gateway, sender):
    """Floods the stream, checks that it stalls in bounded memory, and returns the writer."""
    memory_before = gateway.process.peak_memory
    writer = flood(sender)
    assert writer.wait_until_stalled() < MAX_IN_FLIGHT
    assert gateway.process.peak_memory - memory_before < memory_bound(MAX_MEMORY_GROWTH)
    return writer


def assert_flood_resumes(writer, receiver):
    beyond_the_stall = writer.sent + MiB
    assert receiver.read(beyond_the_stall) == FLOOD_PIECE * (beyond_the_stall // len(FLOOD_PIECE))


def test_a_tunnel_waits_for_a_client_that_reads_nothing(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    assert_flood_resumes(assert_flood_is_held_back(gateway, peer), tunnel)


def test_a_tunnel_waits_for_a_server_that_reads_nothing(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    assert_flood_resumes(assert_flood_is_held_back(gateway, tunnel), peer)


def test_a_download_waits_for_its_client(lab, protocol, scripted_origin):
    gateway = Gateway(lab, servers=[rule(scripted_origin, protocol=scripted_origin.protocol)])
    download = gateway.client(protocol).send("GET", scripted_origin.url())
    served = scripted_origin.next_exchange()
    served.read_request()
    served.start_response(200)
    download.read_response()

    assert_flood_resumes(assert_flood_is_held_back(gateway, served), download)


def test_an_upload_waits_for_its_server(lab, protocol, scripted_origin):
    gateway = Gateway(lab, servers=[rule(scripted_origin, protocol=scripted_origin.protocol)])
    upload = gateway.client(protocol).begin("PUT", scripted_origin.url())
    served = scripted_origin.next_exchange()
    served.read_request()

    assert_flood_resumes(assert_flood_is_held_back(gateway, upload), served)


def test_a_huge_window_is_no_reason_to_outrun_the_socket(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client("h2", window=LARGEST_WINDOW)
    client.tunnel(origin.authority)

    client.connection.may_read.clear()

    assert_flood_is_held_back(gateway, origin.accept())


def test_stalled_streams_leave_the_others_flowing(lab, protocol):
    origin = Listener(lab)
    client = Gateway(lab, servers=[rule(origin)]).client(protocol)
    (unread_upload, _), (_, unread_download), (tunnel, peer) = [
        (client.tunnel(origin.authority), origin.accept()) for _ in range(3)
    ]
    for writer in [flood(unread_upload), flood(unread_download)]:
        writer.wait_until_stalled()

    assert_carries_both_ways(tunnel, peer)
    for sender, receiver in ((tunnel, peer), (peer, tunnel)):
        BackgroundWriter(sender, [random_bytes(8 * MiB)])
        assert receiver.read_to_end() == random_bytes(8 * MiB)


def test_a_10_mb_upload_over_http2_takes_no_more_round_trips_than_tcp_would(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client("h2", port=DelayingRelay(lab, gateway.port, round_trip=0.05).port)
    tunnel = client.tunnel(origin.authority)
    peer = origin.accept()

    unsent = 10_000_000
    round_trips = 0
    while unsent:
        flight = bytes(min(unsent, tunnel.send_window))
        tunnel.send(flight)
        assert peer.read(len(flight)) == flight
        client.connection.ping()
        unsent -= len(flight)
        round_trips += 1
        # TCP's slow start alone needs about ten, doubling from 14 KB.
        assert round_trips <= 14


def test_a_10_mb_download_over_http2_needs_no_round_trip_beyond_the_clients_window(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client("h2", window=16 * MiB, port=DelayingRelay(lab, gateway.port, round_trip=0.05).port)
    tunnel = client.tunnel(origin.authority)

    BackgroundWriter(origin.accept(), [random_bytes(10_000_000)])
    client.connection.wait_for(lambda: tunnel.has_ended, "the whole download, with the client silent")

    assert tunnel.read_to_end() == random_bytes(10_000_000)
