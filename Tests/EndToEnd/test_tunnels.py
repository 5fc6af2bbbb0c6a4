"""CONNECT: opening, carrying and ending."""

import pytest

from harness.assertions import assert_carries_both_ways, assert_delivered, assert_ends_cleanly
from harness.configuration import rule
from harness.gateway import Gateway
from harness.http1 import Http1Exchange
from harness.origins import ClosedPort
from harness.scripted import BlackHole, Listener
from harness.streams import KiB, MiB
from harness.traffic import BackgroundWriter, random_bytes
from harness.waiting import wait_until


def test_success_has_an_id_and_no_framing_header(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])

    tunnel = gateway.client(protocol).begin("CONNECT", origin.authority)
    response = tunnel.read_response()

    assert response.status == 200
    assert origin.has_pending_connection
    assert "content-length" not in response.headers
    assert "transfer-encoding" not in response.headers
    assert_ends_cleanly(tunnel, origin.accept())
    assert gateway.record_of(response)["outcome"] == "ok"


def test_http_1_0_without_headers_is_accepted(lab):
    origin = Listener(lab)
    connection = Gateway(lab, servers=[rule(origin)]).client("http/1.1").dial()

    connection.send(f"CONNECT {origin.authority} HTTP/1.0\r\n\r\n".encode())

    assert connection.read_through(b"\r\n\r\n").split()[1] == b"200"
    assert_carries_both_ways(connection, origin.accept())


def test_a_server_may_speak_first(lab, protocol):
    origin = Listener(lab)
    tunnel = Gateway(lab, servers=[rule(origin)]).client(protocol).tunnel(origin.authority)

    assert_delivered(origin.accept(), tunnel, b"SSH-2.0-OpenSSH_9.2\r\n")


def test_a_single_byte_passes_at_once(lab, protocol):
    origin = Listener(lab)
    tunnel = Gateway(lab, servers=[rule(origin)]).client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    assert_delivered(tunnel, peer, b"?")
    assert_delivered(peer, tunnel, b"!")


def test_payload_in_the_same_write_as_the_head_arrives_exactly(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    payload = b"GET / HTTP/1.1\r\n\r\n" + random_bytes(8 * KiB)

    gateway.client(protocol).tunnel(origin.authority, payload=payload).finish()

    assert origin.accept().read_to_end() == payload


@pytest.mark.parametrize("status", [403, 502])
def test_payload_behind_a_refused_connect_is_never_read_as_a_request(lab, protocol, status):
    origin = Listener(lab)
    unreachable = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(origin, unreachable)])
    target = unreachable.authority if status == 502 else "unlisted.test:443"
    payload = f"GET {origin.url()} HTTP/1.1\r\nHost: {origin.authority}\r\n\r\n".encode()

    response = gateway.client(protocol).begin("CONNECT", target, payload=payload).whole_response()
    gateway.stop()

    assert response.status == status
    assert gateway.record()["kind"] == "tunnel"
    assert not origin.has_pending_connection


def test_payload_behind_a_407_is_never_read_as_a_request(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    connection = gateway.client("http/1.1", certificate=None).dial()

    connection.send(f"CONNECT {origin.authority} HTTP/1.1\r\n\r\nGET {origin.url()} HTTP/1.0\r\n\r\n".encode())

    assert Http1Exchange(connection).whole_response().status == 407
    assert connection.read_until_closed() == b""


def test_the_server_may_answer_after_the_client_has_finished(lab, protocol):
    origin = Listener(lab)
    tunnel = Gateway(lab, servers=[rule(origin)]).client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    tunnel.send(b"question")
    tunnel.finish()
    assert peer.read_to_end() == b"question"
    BackgroundWriter(peer, [random_bytes(MiB)])

    assert tunnel.read_to_end() == random_bytes(MiB)


def test_the_client_may_go_on_after_the_server_has_finished(lab, protocol):
    origin = Listener(lab)
    tunnel = Gateway(lab, servers=[rule(origin)]).client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    peer.finish()
    assert tunnel.read_to_end() == b""
    BackgroundWriter(tunnel, [random_bytes(MiB)])

    assert peer.read_to_end() == random_bytes(MiB)


def test_a_slow_reader_gets_everything_and_then_a_clean_end(lab, protocol):
    origin = Listener(lab)
    tunnel = Gateway(lab, servers=[rule(origin)]).client(protocol).tunnel(origin.authority)
    peer = origin.accept()
    piece = random_bytes(64 * KiB)

    sender = BackgroundWriter(peer, [piece] * 160, then=peer.close)
    for _ in range(2):
        sender.wait_until_stalled()
        assert tunnel.read(80 * len(piece)) == piece * 80

    assert tunnel.read_to_end() == b""


def test_a_reset_by_the_server_does_not_look_like_a_clean_end(lab, protocol):
    origin = Listener(lab)
    tunnel = Gateway(lab, servers=[rule(origin)]).client(protocol).tunnel(origin.authority)
    peer = origin.accept()
    assert_carries_both_ways(tunnel, peer)

    peer.abort()

    with pytest.raises(ConnectionError):
        tunnel.read_to_end()


def test_a_client_that_leaves_frees_the_server(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()
    assert_carries_both_ways(tunnel, peer)

    tunnel.abort()

    assert peer.read_until_closed() == b""
    # curl and browsers end healthy tunnels with a reset, so it is no failure.
    assert gateway.record()["outcome"] == "ok"


def test_a_client_that_leaves_during_the_dial_ends_it(lab, protocol):
    origin = BlackHole(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts={"connect": "1m"})
    tunnel = gateway.client(protocol).begin("CONNECT", origin.authority)
    gateway.wait_for_pending_reads()

    tunnel.abort()

    assert gateway.record()["outcome"] == "client_closed"


def test_one_more_tunnel_opens_beside_300_idle_ones(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client(protocol)
    idle = [(client.tunnel(origin.authority), origin.accept()) for _ in range(300)]

    assert_carries_both_ways(client.tunnel(origin.authority), origin.accept())
    assert_carries_both_ways(*idle[0])
    gateway.admin.expect_metric("sallyport_open_tunnels", 301)


def test_ended_tunnels_leave_no_socket_behind(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client(protocol)
    at_rest = gateway.process.descriptor_count

    for _ in range(10):
        assert_ends_cleanly(client.tunnel(origin.authority), origin.accept())
        client.tunnel(origin.authority).abort()
        origin.accept()
        client.tunnel(origin.authority)
        origin.accept().abort()

    gateway.records(30)
    wait_until(lambda: gateway.process.descriptor_count <= at_rest, "the sockets to close")
