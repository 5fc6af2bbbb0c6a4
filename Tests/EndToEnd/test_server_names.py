"""The name in a tunnel's ClientHello must not lead around the rules."""

import pytest

from harness import hellos
from harness.assertions import assert_delivered, assert_stopped_by_alert
from harness.configuration import rule
from harness.gateway import Gateway
from harness.hellos import client_hello, records
from harness.scripted import Listener


def gateway_with_neighbours(lab, origin):
    servers = [
        rule(origin, host="app.test"),
        rule(origin, host="127.0.0.1"),
        rule(origin, host="open.test"),
        rule(origin, host="hr.test", allow="group:hr"),
    ]
    return Gateway(lab, servers=servers, deny="denied.test")


@pytest.mark.parametrize(
    ("target", "asked_for"),
    [("app.test", "APP.test"), ("app.test", "open.test"), ("app.test", None), ("127.0.0.1", "unlisted.test")],
)
def test_a_name_that_is_not_closed_passes(lab, protocol, target, asked_for):
    origin = Listener(lab)
    gateway = gateway_with_neighbours(lab, origin)

    tunnel = gateway.client(protocol).tunnel(f"{target}:{origin.port}")

    assert_delivered(tunnel, origin.accept(), records(client_hello(asked_for)))


@pytest.mark.parametrize(
    ("target", "asked_for"),
    [
        ("app.test", "unlisted.test"),
        ("app.test", "hr.test"),
        ("app.test", "denied.test"),
        ("127.0.0.1", "HR.test."),
        ("127.0.0.1", "denied.test"),
    ],
)
def test_a_closed_name_is_refused_before_the_server_sees_it(lab, protocol, target, asked_for):
    origin = Listener(lab)
    gateway = gateway_with_neighbours(lab, origin)
    tunnel = gateway.client(protocol).tunnel(f"{target}:{origin.port}")
    peer = origin.accept()

    tunnel.send(records(client_hello(asked_for)))

    assert_stopped_by_alert(gateway, tunnel, "sni_mismatch")
    assert peer.read_until_closed() == b""


def test_a_closed_name_is_found_at_the_end_of_a_hello_in_pieces(lab, protocol):
    origin = Listener(lab)
    gateway = gateway_with_neighbours(lab, origin)
    hello = records(client_hello("hr.test", hellos.POST_QUANTUM_KEY_SHARE + hellos.OUTER_ECH), count=3)

    tunnel = gateway.client(protocol).tunnel(origin.authority, payload=hello[:3])
    tunnel.send(hello[3:1400])
    gateway.wait_for_pending_reads()
    tunnel.send(hello[1400:])

    assert_stopped_by_alert(gateway, tunnel, "sni_mismatch")
    assert origin.accept().read_until_closed() == b""
