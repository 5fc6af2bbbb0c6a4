"""The line that each task leaves in the log."""

import re
from datetime import UTC, datetime

import pytest

from harness.assertions import assert_delivered, assert_ends_cleanly, assert_refused, last_attempt, parse_time
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import ClosedPort, Nginx
from harness.scripted import Listener

LOOKUP = ["domainLookupStartDate", "domainLookupEndDate"]
TLS = ["secureConnectionStartDate", "secureConnectionEndDate"]
CONNECTION = ["connectStartDate", *TLS, "connectEndDate"]
MESSAGES = ["requestStartDate", "requestEndDate", "responseStartDate", "responseEndDate"]
DATES = ["fetchStartDate", *LOOKUP, *CONNECTION, *MESSAGES]

REQUEST_COUNTS = [f"countOfRequest{name}" for name in ("HeaderBytesSent", "BodyBytesSent", "BodyBytesBeforeEncoding")]
RESPONSE_COUNTS = [
    f"countOfResponse{name}" for name in ("HeaderBytesReceived", "BodyBytesReceived", "BodyBytesAfterDecoding")
]


def dates_present(attempt):
    """Checks the form and order of an attempt's dates, and returns the names of those that are not null."""
    dates = {name: attempt[name] for name in DATES if attempt[name] is not None}
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", date) for date in dates.values())
    assert list(dates.values()) == sorted(dates.values())
    return list(dates)


def without(names, *left_out):
    return [name for name in names if not any(name in group for group in left_out)]


def test_a_first_https_request_fills_every_field(lab, protocol):
    origin = Nginx(lab, "https", versions="TLSv1.2", extra="ssl_conf_command CipherString ECDHE-RSA-AES128-GCM-SHA256;")
    lab.dns.publish("wiki.app.test", "127.0.0.1")
    gateway = Gateway(lab, servers=[rule(origin, host="*.App.Test", networks="127.0.0.0/8")])

    response = gateway.client(protocol).get(origin.url("/index.html?secret", host="wiki.app.test"))

    task = gateway.record()
    (attempt,) = task.pop("transactionMetrics")
    interval = task.pop("taskInterval")
    assert task.pop("id")
    assert task == {
        "kind": "request",
        "outcome": "ok",
        "cause": None,
        "user": "alice@corp.example",
        "groups": ["staff"],
        "certificateGroups": ["staff"],
        "device": None,
        "app": None,
        "clientAddress": "127.0.0.1",
        "clientProtocol": protocol,
        "rule": "*.app.test",
        "wouldDeny": False,
        "traceId": None,
        "redirectCount": 0,
    }
    assert dates_present(attempt) == DATES
    assert abs(datetime.now(UTC) - parse_time(interval["start"])).total_seconds() < 60
    assert interval["start"] <= attempt["fetchStartDate"]
    until_last_byte = parse_time(attempt["responseEndDate"]) - parse_time(interval["start"])
    assert interval["duration"] == pytest.approx(until_last_byte.total_seconds(), abs=1)
    assert {name: attempt[name] for name in without(attempt, DATES, REQUEST_COUNTS, RESPONSE_COUNTS)} == {
        "request": {"method": "GET", "url": origin.url("/index.html", host="wiki.app.test")},
        "response": {"status": 200},
        "networkProtocolName": "http/1.1",
        "isProxyConnection": False,
        "isReusedConnection": False,
        "resourceFetchType": "networkLoad",
        "localAddress": "127.0.0.1",
        "localPort": int(response.headers["x-peer-port"]),
        "remoteAddress": "127.0.0.1",
        "remotePort": origin.port,
        "negotiatedTLSProtocolVersion": "TLSv1.2",
        "negotiatedTLSCipherSuite": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
        "domainResolutionProtocol": "udp",
        "isMultipath": False,
    }


def test_a_reused_connection_has_no_lookup_or_connection_dates(lab, protocol):
    origin = Nginx(lab, "https")
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client(protocol)

    client.get(origin.url())
    client.get(origin.url())

    first, second = gateway.records(2)
    assert first["id"] != second["id"]
    assert dates_present(last_attempt(second)) == without(DATES, LOOKUP, CONNECTION)
    for name in ("localPort", "remoteAddress", "negotiatedTLSProtocolVersion", "negotiatedTLSCipherSuite"):
        assert last_attempt(second)[name] == last_attempt(first)[name] is not None


@pytest.mark.parametrize(
    ("host", "outcome", "last_date"),
    [
        ("unlisted.example", "not_allowed", "fetchStartDate"),
        ("absent.test", "dns_error", "domainLookupStartDate"),
        ("closed.test", "connection_refused", "connectStartDate"),
        ("misnamed.test", "tls_certificate_error", "secureConnectionStartDate"),
    ],
)
def test_a_phase_that_fails_keeps_its_start_and_nothing_later(lab, host, outcome, last_date):
    misnamed = Nginx(lab, "https")
    closed = ClosedPort(lab)
    lab.dns.publish("closed.test", "127.0.0.1")
    lab.dns.publish("misnamed.test", "127.0.0.1")
    gateway = Gateway(lab, servers=[rule(misnamed, closed, host="*.test", networks="127.0.0.0/8")])
    origin = closed if host == "closed.test" else misnamed

    record = assert_refused(gateway, gateway.client("h2").get(origin.url(host=host)), outcome)

    assert dates_present(last_attempt(record)) == DATES[: DATES.index(last_date) + 1]


def test_counts_are_those_of_the_servers_wire(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    response_head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    response_chunks = b"5\r\nhello\r\n2\r\n, \r\n0\r\n\r\n"

    gateway.client(protocol).send("POST", origin.url(), body=bytes(1000))
    peer = origin.accept()
    request_head = peer.read_through(b"\r\n\r\n")
    peer.read(1000)
    peer.send(response_head + response_chunks)

    attempt = last_attempt(gateway.record())
    assert [attempt[name] for name in REQUEST_COUNTS] == [len(request_head), 1000, 1000]
    assert [attempt[name] for name in RESPONSE_COUNTS] == [len(response_head), len(response_chunks), len("hello, ")]


def test_a_tunnel_records_what_can_be_seen_from_outside(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    assert_delivered(tunnel, peer, bytes(300))
    assert_delivered(peer, tunnel, bytes(5000))
    assert_ends_cleanly(tunnel, peer)

    task = gateway.record()
    attempt = last_attempt(task)
    assert (task["kind"], task["outcome"], task["clientProtocol"]) == ("tunnel", "ok", protocol)
    assert attempt["request"] == {"method": "CONNECT", "url": origin.authority}
    assert attempt["response"] == {"status": 200}
    assert (attempt["countOfRequestBodyBytesSent"], attempt["countOfResponseBodyBytesReceived"]) == (300, 5000)
    assert (attempt["remotePort"], attempt["negotiatedTLSProtocolVersion"]) == (origin.port, None)
    assert set(dates_present(attempt)) & set(CONNECTION) == {"connectStartDate", "connectEndDate"}
