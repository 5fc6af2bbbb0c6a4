"""An HTTP/2 connection on the h2 package, for clients and scripted servers."""

import collections
import contextlib
import queue
import threading

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.settings import SettingCodes, Settings
from h2.stream import StreamClosedBy

from harness.http2_exchange import Http2Exchange
from harness.streams import MiB
from harness.waiting import WAIT_TIMEOUT

LARGEST_WINDOW = 2**31 - 1


class DrainableH2Connection(H2Connection):
    """An H2Connection whose open streams may finish after GOAWAY, as RFC 9113 section 6.8 allows."""

    def _receive_goaway_frame(self, frame):
        event = events.ConnectionTerminated()
        event.error_code = frame.error_code
        event.last_stream_id = frame.last_stream_id
        return [], [event]

    def _receive_push_promise_frame(self, frame):
        """Marks a refused push as reset. h2 forgets that its response may be on its way already."""
        answer = super()._receive_push_promise_frame(frame)
        promised = frame.promised_stream_id
        if promised not in self.streams:
            self.highest_inbound_stream_id = promised
            self._closed_streams[promised] = StreamClosedBy.SEND_RST_STREAM
        return answer


class Http2Connection:
    """An HTTP/2 connection whose frames are read and written on background threads.

    A stream's window reopens only as the test reads from it.
    """

    def __init__(self, transport, is_client, window=MiB):
        self.transport = transport
        self.goaway = None
        self.has_ended = False
        self.may_read = threading.Event()
        self.may_read.set()
        self._exchanges = {}
        self._new_streams = collections.deque()
        self._ping_answers = 0
        self._changed = threading.Condition()
        self._output = queue.SimpleQueue()

        # Scenarios send malformed headers on purpose.
        leniency = {"validate_outbound_headers": False, "normalize_outbound_headers": False}
        self.h2 = DrainableH2Connection(H2Configuration(is_client, header_encoding="latin-1", **leniency))
        self.h2.local_settings = Settings(is_client, {SettingCodes.INITIAL_WINDOW_SIZE: window})
        with self.locked():
            self.h2.initiate_connection()
            self.h2.increment_flow_control_window(LARGEST_WINDOW - self.h2.inbound_flow_control_window)
        threading.Thread(target=self._read_frames, daemon=True).start()
        threading.Thread(target=self._write_frames, daemon=True).start()

    @contextlib.contextmanager
    def locked(self):
        """Holds the lock that guards `h2`. The frames made inside the block leave in one write."""
        with self._changed:
            yield
            if frames := self.h2.data_to_send():
                self._output.put(frames)
            self._changed.notify_all()

    def wait_for(self, condition, what):
        with self._changed:
            if not self._changed.wait_for(lambda: condition() or self.has_ended, WAIT_TIMEOUT):
                raise TimeoutError(f"gave up waiting for {what}")
            if not condition():
                raise ConnectionAbortedError(f"the connection ended before {what} ({self.goaway})")

    def start_request(self, headers, payload=b"", is_complete=True):
        with self.locked():
            exchange = self._track(self.h2.get_next_available_stream_id())
            self.h2.send_headers(exchange.stream_id, headers, end_stream=is_complete and not payload)
            if payload:
                self.h2.send_data(exchange.stream_id, payload, end_stream=is_complete)
        return exchange

    def promise(self, served, headers):
        """Promises a push beside the response of `served`, and returns the stream to send it on."""
        with self.locked():
            pushed = self._track(self.h2.get_next_available_stream_id())
            self.h2.push_stream(served.stream_id, pushed.stream_id, headers)
        return pushed

    def change_setting(self, setting, value):
        with self.locked():
            self.h2.update_settings({setting: value})
        self.ping()

    @property
    def has_new_streams(self):
        return bool(self._new_streams)

    def next_exchange(self):
        """Returns the next stream that the peer opens: a request at a server, or a push at a client."""
        self.wait_for(lambda: self._new_streams, "a new stream")
        return self._new_streams.popleft()

    def ping(self):
        """Sends a PING, and returns once everything that the peer sent before its answer has been processed."""
        with self.locked():
            earlier = self._ping_answers
            self.h2.ping(b"anybody?")
        self.wait_for(lambda: self._ping_answers > earlier, "the answer to a PING")

    def send_raw(self, frames):
        self._output.put(frames)

    def close(self):
        self._output.put(None)
        self.may_read.set()

    def _track(self, stream_id):
        self._exchanges[stream_id] = Http2Exchange(self, stream_id)
        return self._exchanges[stream_id]

    def _write_frames(self):
        with contextlib.suppress(OSError):
            for frames in iter(self._output.get, None):
                self.transport.send(frames)

    def _read_frames(self):
        try:
            with contextlib.suppress(OSError):
                while self.may_read.wait() and (frames := self._receive()):
                    with self.locked():
                        self._take(frames)
        finally:
            with self.locked():
                self.has_ended = True

    def _receive(self):
        """Returns the next bytes. It never times out, because a connection may be idle for a whole scenario."""
        while True:
            with contextlib.suppress(TimeoutError):
                return self.transport.receive()

    def _take(self, frames):
        for event in self.h2.receive_data(frames):
            match event:
                case events.ConnectionTerminated():
                    self.goaway = event
                case events.PingAckReceived():
                    self._ping_answers += 1
                case events.RequestReceived(stream_id=opened) | events.PushedStreamReceived(pushed_stream_id=opened):
                    self._track(opened).take(event)
                    self._new_streams.append(self._exchanges[opened])
                case events.Event(stream_id=stream_id) if stream_id in self._exchanges:
                    self._exchanges[stream_id].take(event)
