"""Each malformed frame or message gets the error that RFC 9113 names. A row starts with its section."""

import pytest
from h2.errors import ErrorCodes

from harness.configuration import rule
from harness.frames import (
    ACK,
    CONTINUATION,
    DATA,
    END_HEADERS,
    END_STREAM,
    GOAWAY,
    HAS_PRIORITY,
    HEADERS,
    PADDED,
    PING,
    PREFACE,
    PRIORITY,
    PUSH_PROMISE,
    RST_STREAM,
    SETTINGS,
    WINDOW_UPDATE,
    Frame,
    FramePeer,
    header_block,
    headers_frame,
    settings_frame,
    uint32,
)
from harness.gateway import Gateway
from harness.lab import Lab
from harness.scripted import BlackHole, H2cOrigin

PROTOCOL = ErrorCodes.PROTOCOL_ERROR
FLOW = ErrorCodes.FLOW_CONTROL_ERROR
CLOSED = ErrorCodes.STREAM_CLOSED
SIZE = ErrorCodes.FRAME_SIZE_ERROR
COMPRESSION = ErrorCodes.COMPRESSION_ERROR
LARGEST = 2**31 - 1
# No other test has this address, so the port can be part of the tables. Nothing answers there, so requests stay open.
ADDRESS = "127.0.91.13"
PORT = 9113
AUTHORITY = (":authority", f"{ADDRESS}:{PORT}")
METHOD = (":method", "POST")
SCHEME = (":scheme", "http")
PATH = (":path", "/")
POST = [METHOD, SCHEME, AUTHORITY, PATH]
OPEN = headers_frame(1, POST, flags=0)
HALF_CLOSED = headers_frame(1, POST)
UNFINISHED = Frame(HEADERS, 1, header_block(POST))

CONNECTION_ERRORS = {
    "4.2 an oversized HEADERS": ([Frame(HEADERS, 1, bytes(16385), END_HEADERS)], SIZE),
    "4.3 an index beyond the table": ([Frame(HEADERS, 1, b"\xff\x7f", END_HEADERS)], COMPRESSION),
    "4.3 index zero": ([Frame(HEADERS, 1, b"\x80", END_HEADERS)], COMPRESSION),
    "4.3 a block that ends inside a field": (
        [Frame(HEADERS, 1, header_block(POST[:3])[:-1], END_HEADERS)],
        COMPRESSION,
    ),
    "4.3 bad Huffman padding": (
        [Frame(HEADERS, 1, header_block(POST) + b"\x00\x01a\x81\x00", END_HEADERS)],
        COMPRESSION,
    ),
    "4.3.1 a table larger than allowed": ([Frame(HEADERS, 1, b"\x3f\xe2\x7f", END_HEADERS)], COMPRESSION),
    "5.1 DATA on an idle stream": ([Frame(DATA, 1, b"x")], PROTOCOL),
    "5.1 WINDOW_UPDATE on an idle stream": ([Frame(WINDOW_UPDATE, 1, uint32(1))], PROTOCOL),
    "5.1.1 an even stream": ([headers_frame(2, POST)], PROTOCOL),
    "5.1.1 a stream below an earlier one": ([headers_frame(5, POST), headers_frame(3, POST)], PROTOCOL),
    "5.5 an unknown frame inside a head": ([UNFINISHED, Frame(99, 1)], PROTOCOL),
    "6.1 DATA on stream 0": ([Frame(DATA, 0, b"x")], PROTOCOL),
    "6.1 more padding than DATA": ([OPEN, Frame(DATA, 1, b"\x05ab", PADDED)], PROTOCOL),
    "6.2 HEADERS on stream 0": ([headers_frame(0, POST)], PROTOCOL),
    "6.2 more padding than HEADERS": (
        [Frame(HEADERS, 1, b"\xff" + header_block(POST), END_HEADERS | PADDED)],
        PROTOCOL,
    ),
    "6.2 no room for the priority": ([Frame(HEADERS, 1, b"\x82", END_HEADERS | HAS_PRIORITY)], SIZE),
    "6.2 another frame inside a head": ([UNFINISHED, Frame(PING, 0, bytes(8))], PROTOCOL),
    "6.3 PRIORITY on stream 0": ([Frame(PRIORITY, 0, bytes(5))], PROTOCOL),
    "6.4 RST_STREAM on stream 0": ([Frame(RST_STREAM, 0, uint32(8))], PROTOCOL),
    "6.4 RST_STREAM on an idle stream": ([Frame(RST_STREAM, 1, uint32(8))], PROTOCOL),
    "6.4 a short RST_STREAM": ([OPEN, Frame(RST_STREAM, 1, bytes(3))], SIZE),
    "6.5 an acknowledgement with settings": ([Frame(SETTINGS, 0, bytes(6), ACK)], SIZE),
    "6.5 SETTINGS on a stream": ([Frame(SETTINGS, 1)], PROTOCOL),
    "6.5 half a setting": ([Frame(SETTINGS, 0, bytes(3))], SIZE),
    "6.5.2 ENABLE_PUSH of 2": ([settings_frame(2, 2)], PROTOCOL),
    "6.5.2 too large a window": ([settings_frame(4, LARGEST + 1)], FLOW),
    "6.5.2 too small a frame": ([settings_frame(5, 16383)], PROTOCOL),
    "6.5.2 too large a frame": ([settings_frame(5, 1 << 24)], PROTOCOL),
    "6.7 PING on a stream": ([Frame(PING, 1, bytes(8))], PROTOCOL),
    "6.7 a short PING": ([Frame(PING, 0, bytes(6))], SIZE),
    "6.8 GOAWAY on a stream": ([Frame(GOAWAY, 1, bytes(8))], PROTOCOL),
    "6.9 an increment of 0": ([Frame(WINDOW_UPDATE, 0, uint32(0))], PROTOCOL),
    "6.9 a short WINDOW_UPDATE": ([Frame(WINDOW_UPDATE, 0, bytes(3))], SIZE),
    "6.9.1 a window past its largest": ([Frame(WINDOW_UPDATE, 0, uint32(LARGEST))], FLOW),
    "6.9.2 a setting that overflows a window": (
        [OPEN, Frame(WINDOW_UPDATE, 1, uint32(LARGEST - 65535)), settings_frame(4, 65536)],
        FLOW,
    ),
    "6.10 CONTINUATION without a head": ([Frame(CONTINUATION, 1, b"", END_HEADERS)], PROTOCOL),
    "6.10 CONTINUATION of another stream": ([UNFINISHED, Frame(CONTINUATION, 3, b"", END_HEADERS)], PROTOCOL),
    "8.4 a promise from a client": (
        [OPEN, Frame(PUSH_PROMISE, 1, uint32(2) + header_block(POST), END_HEADERS)],
        PROTOCOL,
    ),
}

# Section 5.4.1 lets an endpoint treat these as errors of the connection.
STREAM_ERRORS = {
    "4.2 an oversized DATA": ([OPEN, Frame(DATA, 1, bytes(16385))], SIZE),
    "5.1 DATA after END_STREAM": ([HALF_CLOSED, Frame(DATA, 1, b"x")], CLOSED),
    "5.1 HEADERS after END_STREAM": ([HALF_CLOSED, headers_frame(1, [("x-late", "1")])], CLOSED),
    "5.1.2 too many streams": ([headers_frame(stream, POST) for stream in (1, 3, 5)], PROTOCOL),
    "6.3 a short PRIORITY": ([OPEN, Frame(PRIORITY, 1, bytes(4))], SIZE),
    "6.9 an increment of 0 for a stream": ([OPEN, Frame(WINDOW_UPDATE, 1, uint32(0))], PROTOCOL),
    "6.9.1 a stream's window past its largest": ([OPEN, Frame(WINDOW_UPDATE, 1, uint32(LARGEST))], FLOW),
    "6.9.1 more than the window": ([OPEN, *[Frame(DATA, 1, bytes(16384))] * 17], FLOW),
    "8.5 HEADERS inside a tunnel": (
        [headers_frame(1, [(":method", "CONNECT"), AUTHORITY], 0), headers_frame(1, [("x", "1")])],
        PROTOCOL,
    ),
}

MALFORMED_MESSAGES = {
    "8.1 trailers that don't end the stream": [OPEN, headers_frame(1, [("x-sum", "1")], flags=0)],
    "8.1 a pseudo-field in trailers": [OPEN, headers_frame(1, [PATH])],
    "8.1.1 less than the length": [
        headers_frame(1, [*POST, ("content-length", "2")], 0),
        Frame(DATA, 1, b"x", END_STREAM),
    ],
    "8.1.1 more than the length": [
        headers_frame(1, [*POST, ("content-length", "1")], 0),
        Frame(DATA, 1, b"xy", END_STREAM),
    ],
    "8.1.1 a length without a body": [headers_frame(1, [*POST, ("content-length", "1")])],
    "8.2.1 an upper-case name": [headers_frame(1, [*POST, ("X-Note", "a")])],
    "8.2.1 a space in a name": [headers_frame(1, [*POST, ("x note", "a")])],
    "8.2.1 a colon in a name": [headers_frame(1, [*POST, ("x:note", "a")])],
    "8.2.1 a line break in a value": [headers_frame(1, [*POST, ("x-note", "a\r\nb")])],
    "8.2.1 NUL in a value": [headers_frame(1, [*POST, ("x-note", "a\0b")])],
    "8.2.1 a line break in trailers": [OPEN, headers_frame(1, [("x-note", "a\nb")])],
    "8.2.2 Connection": [headers_frame(1, [*POST, ("connection", "close")])],
    "8.2.2 Transfer-Encoding": [headers_frame(1, [*POST, ("transfer-encoding", "chunked")])],
    "8.2.2 TE other than trailers": [headers_frame(1, [*POST, ("te", "gzip")])],
    "8.3 an unknown pseudo-field": [headers_frame(1, [*POST, (":note", "a")])],
    "8.3 a response's pseudo-field": [headers_frame(1, [*POST, (":status", "200")])],
    "8.3 a pseudo-field after a field": [headers_frame(1, [METHOD, SCHEME, AUTHORITY, ("x-note", "a"), PATH])],
    "8.3 a repeated pseudo-field": [headers_frame(1, [*POST, METHOD])],
    "8.3.1 no method": [headers_frame(1, [SCHEME, AUTHORITY, PATH])],
    "8.3.1 no scheme": [headers_frame(1, [METHOD, AUTHORITY, PATH])],
    "8.3.1 no path": [headers_frame(1, [METHOD, SCHEME, AUTHORITY])],
    "8.3.1 an empty path": [headers_frame(1, [METHOD, SCHEME, AUTHORITY, (":path", "")])],
    "8.5 CONNECT with a path": [headers_frame(1, [(":method", "CONNECT"), SCHEME, AUTHORITY, PATH], 0)],
    "8.5 CONNECT without a target": [headers_frame(1, [(":method", "CONNECT")], 0)],
}

HARMLESS = {
    "4.1 an unknown type": [Frame(99, 0, b"anything")],
    "4.1 unknown flags and the reserved bit": [Frame(WINDOW_UPDATE, 1 << 31, uint32(1), 0xFF)],
    "6.3 PRIORITY on an idle stream": [Frame(PRIORITY, 7, bytes(5)), headers_frame(3, POST)],
    "6.5.2 an unknown setting": [settings_frame(0xFF, 1)],
    "7 an unknown error code": [OPEN, Frame(RST_STREAM, 1, uint32(0xFF))],
}

OK = (":status", "200")
MALFORMED_RESPONSES = {
    "8.1 DATA before the head": [Frame(DATA, 1, b"x")],
    "8.1 an interim response that ends the stream": [headers_frame(1, [(":status", "103")])],
    "8.2.1 a line break in a value": [headers_frame(1, [OK, ("x-note", "a\r\nb")], 0)],
    "8.2.2 Connection": [headers_frame(1, [OK, ("connection", "close")], 0)],
    "8.3 a request's pseudo-field": [headers_frame(1, [OK, PATH], 0)],
    "8.3.2 no status": [headers_frame(1, [("x-note", "a")], 0)],
    "8.6 status 101": [headers_frame(1, [(":status", "101")], 0)],
}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("errors"), pki) as lab:
        yield Gateway(lab, servers=[rule(BlackHole(lab, ADDRESS, PORT), host=ADDRESS)], limits={"streams": 2})


def send_frames(gateway, frames):
    peer = FramePeer(gateway.client("h2").dial())
    peer.send(*frames)
    return peer


@pytest.mark.parametrize("fault", CONNECTION_ERRORS)
def test_an_error_of_the_connection(gateway, fault):
    frames, code = CONNECTION_ERRORS[fault]
    peer = send_frames(gateway, frames)

    assert peer.next(GOAWAY).error_code == code
    assert peer.transport.read_to_end() == b""


@pytest.mark.parametrize("fault", STREAM_ERRORS)
def test_an_error_of_a_stream(gateway, fault):
    frames, code = STREAM_ERRORS[fault]

    assert send_frames(gateway, frames).next(RST_STREAM, GOAWAY).error_code == code


@pytest.mark.parametrize("fault", MALFORMED_MESSAGES)
def test_a_malformed_request_costs_its_stream(gateway, fault):
    peer = send_frames(gateway, MALFORMED_MESSAGES[fault])

    assert peer.next(RST_STREAM, GOAWAY) == Frame(RST_STREAM, 1, uint32(PROTOCOL))
    assert peer.answers_ping()


@pytest.mark.parametrize("oddity", HARMLESS)
def test_frames_that_must_be_ignored_are_ignored(gateway, oddity):
    assert send_frames(gateway, HARMLESS[oddity]).answers_ping()


@pytest.mark.parametrize("opening", [b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", PREFACE + bytes(Frame(PING, 0, bytes(8)))])
def test_a_wrong_preface(gateway, opening):
    connection = gateway.client("h2").dial()

    connection.send(opening)

    assert FramePeer.reading(connection).next(GOAWAY).error_code == PROTOCOL


@pytest.mark.parametrize("fault", MALFORMED_RESPONSES)
def test_a_malformed_response_is_reset_and_never_passed_on(lab, fault):
    origin = H2cOrigin(lab)
    gateway = Gateway(lab, servers=[rule(origin, protocol="h2c")])
    exchange = gateway.client("h2").begin("POST", origin.url())
    server = FramePeer(origin.accept(), is_client=False)
    server.next(HEADERS)

    server.send(*MALFORMED_RESPONSES[fault])

    assert server.next(RST_STREAM, GOAWAY).error_code == PROTOCOL
    assert exchange.read_response().status == 502
