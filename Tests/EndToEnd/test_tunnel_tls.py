"""TLS inside tunnels, which the gateway checks by the hellos alone."""

import pytest

from harness import hellos
from harness.assertions import (
    assert_carries_both_ways,
    assert_delivered,
    assert_ends_cleanly,
    assert_stopped_by_alert,
    last_attempt,
)
from harness.configuration import rule
from harness.gateway import Gateway
from harness.hellos import client_hello, records, server_hello
from harness.origins import OpenSSLServer
from harness.scripted import Listener
from harness.streams import TLSStream

CLIENT_HELLO = records(client_hello("app.test"), version=hellos.TLS10)
TLS13_SERVER_HELLO = records(server_hello(hellos.TLS13, hellos.TLS_AES_128_GCM_SHA256))


@pytest.mark.parametrize(
    ("hello", "outcome"),
    [
        (server_hello(hellos.SSL3), "tls_protocol_blocked"),
        (server_hello(hellos.TLS10), "tls_protocol_blocked"),
        (server_hello(hellos.TLS11), "tls_protocol_blocked"),
        (server_hello(hellos.TLS12, hellos.TLS_RSA_WITH_RC4_128_SHA), "tls_cipher_blocked"),
    ],
    ids=["SSLv3", "TLSv1.0", "TLSv1.1", "RC4"],
)
def test_a_blocked_server_hello_becomes_an_alert(lab, protocol, hello, outcome):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    assert_delivered(tunnel, peer, CLIENT_HELLO)
    peer.send(records(hello))

    assert_stopped_by_alert(gateway, tunnel, outcome)
    assert peer.read_until_closed() == b""


def test_rc4_is_refused_with_every_version_open(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], upstream={"blocked_protocols": []})
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    assert_delivered(tunnel, peer, CLIENT_HELLO)
    peer.send(records(server_hello(hellos.TLS10, hellos.TLS_ECDHE_RSA_WITH_RC4_128_SHA)))

    assert_stopped_by_alert(gateway, tunnel, "tls_cipher_blocked")


@pytest.mark.parametrize(
    "first_words", [b"", b"\x80\x2e\x01\x03\x01" + bytes(43), b"not TLS"], ids=["nothing", "SSLv2 hello", "text"]
)
def test_the_server_hello_is_checked_whatever_the_client_sent_first(lab, protocol, first_words):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    assert_delivered(tunnel, peer, first_words)
    peer.send(records(server_hello(hellos.TLS10)))

    assert_stopped_by_alert(gateway, tunnel, "tls_protocol_blocked")


def test_a_fragmented_server_hello_is_held_until_checked(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()
    hello = records(server_hello(hellos.TLS12, hellos.TLS_RSA_WITH_RC4_128_SHA), count=3)

    assert_delivered(tunnel, peer, CLIENT_HELLO)
    peer.send(hello[:20])
    gateway.wait_for_pending_reads()
    peer.send(hello[20:])

    assert_stopped_by_alert(gateway, tunnel, "tls_cipher_blocked")


@pytest.mark.parametrize(
    ("hello", "version", "cipher"),
    [
        (records(server_hello(hellos.TLS10)), "TLSv1.0", "TLS_RSA_WITH_AES_128_CBC_SHA"),
        (records(server_hello(hellos.TLS11), count=3), "TLSv1.1", "TLS_RSA_WITH_AES_128_CBC_SHA"),
    ],
    ids=["TLSv1.0", "TLSv1.1"],
)
def test_an_unblocked_server_hello_passes_and_is_recorded(lab, protocol, hello, version, cipher):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], upstream={"blocked_protocols": "SSLv3"})
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    assert_delivered(tunnel, peer, CLIENT_HELLO)
    assert_delivered(peer, tunnel, hello)
    assert_ends_cleanly(tunnel, peer)

    attempt = last_attempt(gateway.record())
    assert (attempt["negotiatedTLSProtocolVersion"], attempt["negotiatedTLSCipherSuite"]) == (version, cipher)


def test_tls_1_3_passes_with_older_versions_in_its_headers(lab, protocol):
    origin = Listener(lab)
    all_but_newest = {"blocked_protocols": ["SSLv3", "TLSv1.0", "TLSv1.1", "TLSv1.2"]}
    gateway = Gateway(lab, servers=[rule(origin)], upstream=all_but_newest)
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    assert_delivered(tunnel, peer, CLIENT_HELLO)
    hello = server_hello(hellos.TLS13, hellos.TLS_AES_128_GCM_SHA256)
    assert_delivered(peer, tunnel, records(hello, version=hellos.TLS10))
    assert_carries_both_ways(tunnel, peer)


@pytest.mark.parametrize("record_count", [1, 3])
def test_a_post_quantum_hello_with_ech_is_reassembled_and_forwarded_unchanged(lab, protocol, record_count):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()
    hello = records(client_hello("app.test", hellos.POST_QUANTUM_KEY_SHARE + hellos.OUTER_ECH), record_count)

    tunnel.send(hello[:1400])
    gateway.wait_for_pending_reads()
    tunnel.send(hello[1400:])

    assert peer.read(len(hello)) == hello
    assert_delivered(peer, tunnel, TLS13_SERVER_HELLO)


def test_a_hello_retry_request_passes(lab, protocol):
    # The client's first key share is X25519, which this server must ask it to replace.
    origin = OpenSSLServer(lab, "-tls1_3", "-groups", "P-384")
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel = gateway.client(protocol).tunnel(origin.authority)

    session = TLSStream(tunnel, lab.pki.client_context("intranet-ca"), "app.test")
    session.send(b"GET / HTTP/1.0\r\n\r\n")

    assert session.read_through(b"\r\n") == b"HTTP/1.0 200 ok\r\n"


@pytest.mark.parametrize("greeting", [b"\x17\x03\x00\x01\x00hello", b"\x14\x03", b"\x15"])
def test_a_greeting_that_resembles_a_later_tls_record_passes_at_once(lab, greeting):
    origin = Listener(lab)
    tunnel = Gateway(lab, servers=[rule(origin)]).client("h2").tunnel(origin.authority)

    assert_delivered(origin.accept(), tunnel, greeting)
