"""The gateway's HTTP/1 framing, compared with that of h11 and httptools (llhttp).

SALLYPORT_DIFFERENTIAL_CASES sets the count for a longer run, which also needs pytest's --timeout=0.
"""

import contextlib
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.assertions import last_attempt
from harness.fuzzed_messages import FuzzedMessages
from harness.http1 import Http1Exchange
from harness.reference_parsers import PARSERS
from harness.scripted import Http1Origin
from harness.scripted_steps import gateway_for_origin
from harness.streams import Stream
from harness.waiting import wait_until

CASES = int(os.environ.get("SALLYPORT_DIFFERENTIAL_CASES", "400"))
# The gateway passes on any method, and bytes in a head that RFC 9110 §5.5 lets others refuse.
USUAL_METHODS = (b"GET", b"POST", b"PUT", b"DELETE")
UNUSUAL_BYTE = re.compile(r"[^\t\r\n -~]")


class Forwarded(Stream):
    """A strict parser of what the gateway sends on one connection. It accepts only canonical framing."""

    def __init__(self, connection=None, raw=b""):
        super().__init__()
        self._connection = connection
        self._unread += raw
        self.raw = raw
        self.messages = []
        self.is_whole = False
        self.is_unusual = False

    def read_request(self):
        with contextlib.suppress(ConnectionError):
            exchange = Http1Exchange(self)
            request = exchange.read_request()
            self.is_unusual |= request.method.encode() not in USUAL_METHODS or not request.target.isascii()
            self._read_body(exchange, request.method.encode())
            self.is_whole = True
        return self

    def read_responses(self):
        with contextlib.suppress(ConnectionError):
            while not self.is_whole:
                exchange = Http1Exchange(self)
                status = exchange.read_response().status
                if status < 200:
                    self.messages.append((status, b""))
                else:
                    self._read_body(exchange, status)
                    self.is_whole = True
        return self

    def read_surplus(self):
        surplus = self.read_until_closed()
        assert not (self.is_whole and surplus), self.raw
        return self

    def read_through(self, delimiter):
        line = super().read_through(delimiter)
        self.is_unusual |= bool(UNUSUAL_BYTE.search(line.removesuffix(delimiter).decode("latin-1")))
        return line

    def _read_body(self, exchange, start):
        self.messages.append((start, exchange.read_to_end()))

    def _fetch(self):
        data = self._connection.receive() if self._connection else b""
        self.raw += data
        return data


def assert_parsed_alike(forwarded, are_responses):
    for read in PARSERS:
        theirs = read(forwarded.raw, are_responses)
        if forwarded.is_unusual and theirs.has_stopped and theirs.is_inside_message:
            assert theirs.messages == forwarded.messages[: len(theirs.messages)], (read, forwarded.raw)
        else:
            assert theirs.messages == forwarded.messages, (read, forwarded.raw)
            assert not (forwarded.is_whole and theirs.is_inside_message), (read, forwarded.raw)


def count_agreements(original, ours, are_responses):
    """Returns how often another parser read the same messages. `ours` has None for each refused one."""
    count = 0
    for read in PARSERS:
        theirs = read(original, are_responses)
        for index, message in enumerate(ours):
            if message and (index < len(theirs.messages) or not theirs.has_stopped):
                assert [message] == theirs.messages[index : index + 1], (read, original)
                count += 1
    return count


def relay_requests(client, origin, data, threads):
    """Sends raw requests. Returns the status of each response, and what arrived on each server connection."""
    arrivals = []
    with contextlib.closing(client.dial()) as device:
        device.send(data)
        device.finish()
        answers = threads.submit(device.read_until_closed)
        while (
            wait_until(lambda: answers.done() or origin.has_pending_connection, "the gateway", 0.0005)
            and origin.has_pending_connection
        ):
            with contextlib.closing(origin.accept()) as server:
                arrivals.append(forwarded := Forwarded(server).read_request())
                if forwarded.is_whole:
                    with contextlib.suppress(ConnectionError):
                        server.send(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                    forwarded.read_surplus()
    return [int(status) for status in re.findall(rb"^HTTP/1.1 (\d+)", answers.result(), re.MULTILINE)], arrivals


def relay_responses(client, origin, data):
    with contextlib.closing(client.dial()) as device:
        device.send(f"GET {origin.url()} HTTP/1.1\r\nConnection: close\r\n\r\n".encode())
        with contextlib.closing(origin.accept()) as server:
            server.read_through(b"\r\n\r\n")
            server.send(data)
        return Forwarded(device).read_responses().read_surplus()


def test_requests_are_split_alike(lab):
    origin = Http1Origin(lab)
    gateway = gateway_for_origin(lab, origin)
    client = gateway.client("http/1.1")
    threads = lab.enter_context(ThreadPoolExecutor(1))
    lengths = []
    agreements = 0
    refusals = 0

    for seed in range(CASES):
        original = FuzzedMessages(seed, origin).requests()
        statuses, arrivals = relay_requests(client, origin, original, threads)

        for forwarded in arrivals:
            assert_parsed_alike(forwarded, are_responses=False)
        whole = (forwarded.messages[0] for forwarded in arrivals if forwarded.is_whole)
        ours = [next(whole) if status == 200 else None for status in statuses]
        agreements += count_agreements(original, ours, are_responses=False)
        lengths += [len(message[1]) for message in ours if message]
        refusals += 400 in statuses

    attempts = [last_attempt(record) for record in gateway.final_records()]
    answered = [attempt for attempt in attempts if attempt["response"]["status"] == 200]
    assert [attempt["countOfRequestBodyBytesBeforeEncoding"] for attempt in answered] == lengths
    print(f"{len(lengths)} forwarded, {refusals} refused, {agreements} readings of the original compared")
    assert agreements > CASES
    assert refusals > CASES / 4


def test_responses_are_split_alike(lab):
    origin = Http1Origin(lab)
    # Each response gets a connection of its own.
    gateway = gateway_for_origin(lab, origin, limits={"idle_server_connections": 0})
    client = gateway.client("http/1.1")
    lengths = []
    agreements = 0

    for seed in range(CASES):
        original = FuzzedMessages(seed, origin).responses()
        forwarded = relay_responses(client, origin, original)

        assert_parsed_alike(forwarded, are_responses=True)
        is_refused = b"\r\nProxy-Status: sallyport" in forwarded.raw
        ours = forwarded.messages[:-1] if is_refused else forwarded.messages
        agreements += count_agreements(original, ours, are_responses=True)
        lengths += [len(ours[-1][1])] if forwarded.is_whole and not is_refused else []

    attempts = [last_attempt(record) for record in gateway.final_records() if record["outcome"] == "ok"]
    assert [attempt["countOfResponseBodyBytesAfterDecoding"] for attempt in attempts] == lengths
    print(f"{len(lengths)} forwarded, {CASES - len(lengths)} refused, {agreements} readings of the original compared")
    assert agreements > CASES / 2
    assert len(lengths) < CASES * 3 / 4


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 0\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n",
        b"Content-Length: +1\r\n\r\na",
        b"Transfer-Encoding: Chunked\r\n\r\n",
        b"X-Note: a\nContent-Length: 1\r\n\r\n",
    ],
)
def test_a_gateway_that_forwarded_an_ambiguous_request_would_be_caught(rest):
    forwarded = Forwarded(raw=b"POST / HTTP/1.1\r\nHost: a\r\n" + rest).read_request()

    with pytest.raises(AssertionError):
        assert_parsed_alike(forwarded, are_responses=False)


@pytest.mark.parametrize(("length", "body"), [(2, b"a"), (3, b"ab")])
def test_a_gateway_that_ended_a_body_early_would_be_caught(length, body):
    original = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\nab" % length

    with pytest.raises(AssertionError):
        count_agreements(original, [(b"POST", body)], are_responses=False)
