"""Two independent HTTP/1 parsers, which split the bytes of one connection into messages."""

import contextlib
from dataclasses import dataclass, field

import h11
import httptools


@dataclass
class ParseResult:
    """What one parser made of a connection's bytes."""

    # The method or status, and the body, of each message that is whole.
    messages: list = field(default_factory=list)
    # Whether it would read no further, as opposed to waiting for more.
    has_stopped: bool = False
    is_inside_message: bool = False


def parse_with_h11(data, are_responses):
    reading = ParseResult()
    try:
        while data:
            reading.is_inside_message = True
            connection = h11.Connection(h11.CLIENT if are_responses else h11.SERVER)
            if are_responses:
                connection.send(h11.Request(method="GET", target="/", headers=[("host", "a")]))
            connection.receive_data(data)
            if not (message := _next_h11_message(connection, ends_with_data=are_responses)):
                break
            reading.messages.append(message)
            data = connection.trailing_data[0]
            reading.is_inside_message = False
    except h11.RemoteProtocolError as error:
        reading.has_stopped = "peer closed" not in str(error) and "ConnectionClosed" not in str(error)
    return reading


def _next_h11_message(connection, ends_with_data):
    start = None
    body = b""
    while True:
        match connection.next_event():
            case h11.InformationalResponse(status_code=status):
                return status, b""
            case h11.Response(status_code=start) | h11.Request(method=start):
                pass
            case h11.Data(data=data):
                body += data
            case h11.EndOfMessage():
                return start, body
            case h11.NEED_DATA if ends_with_data:
                connection.receive_data(b"")
            case _:
                return None


class _Callbacks:
    def __init__(self, are_responses):
        self.parser = (httptools.HttpResponseParser if are_responses else httptools.HttpRequestParser)(self)
        self.reading = ParseResult()
        self.ends_with_connection = False
        self._are_responses = are_responses

    def on_message_begin(self):
        self._body = b""
        self._names = set()
        self.reading.is_inside_message = True

    def on_header(self, name, _):
        self._names.add(name.lower())

    def on_headers_complete(self):
        self._start = self.parser.get_status_code() if self._are_responses else self.parser.get_method()
        self.ends_with_connection = self._are_responses and not self._names & {b"content-length", b"transfer-encoding"}

    def on_body(self, data):
        self._body += data

    def on_message_complete(self):
        self.reading.messages.append((self._start, self._body))
        self.reading.is_inside_message = False
        self.ends_with_connection = False
        self.reading.has_stopped = not self.parser.should_keep_alive()


def parse_with_httptools(data, are_responses):
    callbacks = _Callbacks(are_responses)
    with contextlib.suppress(httptools.HttpParserError, httptools.HttpParserUpgrade):
        callbacks.parser.feed_data(data)
        # It has no call for the end of the input.
        if callbacks.ends_with_connection:
            callbacks.on_message_complete()
        return callbacks.reading
    callbacks.reading.has_stopped = True
    callbacks.reading.is_inside_message = True
    return callbacks.reading


PARSERS = (parse_with_h11, parse_with_httptools)
