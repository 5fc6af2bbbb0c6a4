"""grpcio at both ends, through a tunnel and as forwarded HTTP/2 requests."""

import queue

import grpc
import pytest

from harness.assertions import last_attempt
from harness.configuration import rule
from harness.forwarder import Forwarder
from harness.gateway import Gateway
from harness.grpc_service import GrpcServer, read_bytes
from harness.streams import MiB
from harness.traffic import random_bytes
from harness.waiting import WAIT_TIMEOUT


def tunnelled_channel(gateway, server):
    trust = grpc.ssl_channel_credentials(read_bytes(gateway.lab.pki.certificate("intranet-ca")))
    return grpc.secure_channel(server.authority, trust, [("grpc.http_proxy", Forwarder(gateway).url)])


def forwarded_channel(gateway, server):
    """Returns a channel that treats the gateway as the server, so the gateway needs that certificate."""
    pki = gateway.lab.pki
    files = pki.certificate("gateway-ca"), pki.key("alice"), pki.certificate("alice")
    options = [
        ("grpc.default_authority", server.authority),
        ("grpc.enable_http_proxy", 0),
    ]
    credentials = grpc.ssl_channel_credentials(*map(read_bytes, files))
    return grpc.secure_channel(f"ipv4:{gateway.address}", credentials, options)


@pytest.fixture
def server(lab):
    return GrpcServer(lab)


@pytest.fixture
def gateway(lab, server):
    tls = {"certificate": lab.pki.certificate("gateway-as-server"), "key": lab.pki.key("gateway-as-server")}
    return Gateway(lab, servers=[rule(server)], tls=tls)


@pytest.fixture(params=[tunnelled_channel, forwarded_channel], ids=["tunnelled", "forwarded"])
def channel(request, lab, gateway, server):
    return lab.own(request.param(gateway, server))


def test_a_unary_call_carries_a_large_message_metadata_and_trailers(channel):
    metadata = [("x-note", "text"), ("x-note", "more"), ("x-key-bin", b"\x00\r\n\xff")]
    message = random_bytes(3 * MiB)

    reply, call = channel.unary_unary("/Words/Reverse").with_call(message, WAIT_TIMEOUT, metadata)

    assert reply == message[::-1]
    assert [pair for pair in call.initial_metadata() if pair.key != "via"] == metadata
    assert list(call.trailing_metadata()) == [(name.replace("x-", "x-last-"), value) for name, value in metadata]


def test_the_server_streams(channel):
    words = [b"%d" % number for number in range(500)]

    assert list(channel.unary_stream("/Words/Split")(b" ".join(words), WAIT_TIMEOUT)) == words


def test_the_client_streams(channel):
    words = [b"%d" % number for number in range(500)]

    assert channel.stream_unary("/Words/Join")(iter(words), WAIT_TIMEOUT) == b" ".join(words)


def test_both_stream_in_turns(channel):
    requests = queue.SimpleQueue()
    replies = channel.stream_stream("/Words/Shout")(iter(requests.get, None), WAIT_TIMEOUT)

    for word in (b"one", b"two", b"three"):
        requests.put(word)
        assert next(replies) == word.upper()
    requests.put(None)

    assert (list(replies), replies.code()) == ([], grpc.StatusCode.OK)


@pytest.mark.parametrize("words", [[], [b"one", b"two"]], ids=["headers only", "after messages"])
def test_an_error_keeps_its_status_message_and_trailers(channel, words):
    replies = channel.unary_stream("/Words/Fail")(b" ".join(words), WAIT_TIMEOUT)

    assert [next(replies) for _ in words] == words
    with pytest.raises(grpc.RpcError):
        next(replies)
    assert (replies.code(), replies.details()) == (grpc.StatusCode.NOT_FOUND, "no more words: 100% gone")
    assert ("x-hint", "look elsewhere") in replies.trailing_metadata()


def test_a_cancellation_reaches_the_server_and_spares_the_channel(channel, server):
    replies = channel.stream_stream("/Words/Linger")(iter([b"hello"]))
    assert next(replies) == b"hello"

    replies.cancel()

    assert server.lingering_call_ended.wait(WAIT_TIMEOUT)
    assert channel.unary_unary("/Words/Reverse")(b"abc", WAIT_TIMEOUT) == b"cba"


@pytest.mark.parametrize(
    ("open_channel", "kinds"), [(tunnelled_channel, ["tunnel"]), (forwarded_channel, ["request"] * 2)]
)
def test_a_tunnel_is_one_record_and_each_forwarded_call_another(gateway, server, open_channel, kinds):
    with open_channel(gateway, server) as channel:
        for _ in range(2):
            channel.unary_unary("/Words/Reverse")(b"abc", WAIT_TIMEOUT)

    records = gateway.records(len(kinds))
    assert [record["kind"] for record in records] == kinds
    assert {(each["user"], last_attempt(each)["remotePort"]) for each in records} == {
        ("alice@corp.example", server.port)
    }
