"""Graceful shutdown: SIGTERM drains the open connections."""

from h2.errors import ErrorCodes

from harness.assertions import assert_carries_both_ways, assert_ends_cleanly
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.processes import is_listening
from harness.scripted import Http1Origin, Listener
from harness.waiting import wait_until

LONG_DRAIN = {"drain": "10m"}


def start_draining(gateway):
    gateway.terminate()
    wait_until(lambda: gateway.admin.get("/readyz").status == 503, "/readyz to turn")


def test_a_live_tunnel_goes_on_while_no_new_connection_is_taken(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts=LONG_DRAIN, workers=2)
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    start_draining(gateway)

    wait_until(lambda: not is_listening(gateway.port), "the listeners to close")
    assert gateway.admin.get("/healthz").status == 200
    assert_carries_both_ways(tunnel, peer)
    assert_ends_cleanly(tunnel, peer)
    assert gateway.process.wait_for_exit() == 0
    assert gateway.record()["outcome"] == "ok"


def test_a_request_in_flight_is_answered(lab, protocol):
    origin = Http1Origin(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts=LONG_DRAIN)
    exchange = gateway.client(protocol).send("GET", origin.url())
    served = origin.next_exchange()
    served.read_request()

    start_draining(gateway)
    served.respond(body=b"just in time")

    assert exchange.whole_response().body == b"just in time"
    assert gateway.process.wait_for_exit() == 0
    assert gateway.record()["outcome"] == "ok"


def test_an_http2_client_gets_goaway(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts=LONG_DRAIN)
    client = gateway.client("h2")
    tunnel = client.tunnel(origin.authority)

    start_draining(gateway)

    goaway = wait_until(lambda: client.connection.goaway, "GOAWAY")
    assert goaway.error_code == ErrorCodes.NO_ERROR
    assert goaway.last_stream_id >= tunnel.stream_id
    assert_ends_cleanly(tunnel, origin.accept())


def test_idle_connections_do_not_hold_up_the_exit(lab, protocol):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts=LONG_DRAIN)
    assert gateway.client(protocol).get(origin.url()).status == 200

    gateway.terminate()

    assert gateway.process.wait_for_exit() == 0


def test_what_outlasts_the_drain_is_closed_and_recorded(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts={"drain": "200ms"})
    tunnel = gateway.client(protocol).tunnel(origin.authority)

    gateway.terminate()

    assert tunnel.read_until_closed() == b""
    assert gateway.process.wait_for_exit() == 0
    assert gateway.record()["outcome"] == "shutdown"


def test_no_library_is_torn_down_under_a_running_thread(lab):
    gateway = Gateway(lab, environment={"LD_DEBUG": "libs"})

    gateway.stop()

    assert "calling init" in gateway.process.output
    assert "calling fini" not in gateway.process.output
