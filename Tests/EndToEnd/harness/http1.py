"""HTTP/1.1 framing, for clients and scripted servers."""

from harness.messages import Exchange, Fields, Request, Response

CHUNKED = ("transfer-encoding", "chunked")


class Http1Exchange(Exchange):
    def __init__(self, connection):
        super().__init__()
        self.connection = connection
        self.leaves_connection_reusable = False
        self._method = None
        self._sends_chunks = False
        self._body = iter(())

    def start_request(self, method, target, fields, payload, is_complete):
        self._method = method
        if not is_complete and method != "CONNECT":
            fields = self._with_framing(fields)
        self.connection.send(_encode([f"{method} {target} HTTP/1.1"], fields) + self._framed(payload))

    def start_response(self, status, fields=(), payload=b""):
        fields = self._with_framing(fields) if status >= 200 else fields
        self.connection.send(_encode([f"HTTP/1.1 {status} Scripted"], fields) + self._framed(payload))

    def respond(self, status=200, fields=(), body=b""):
        """In one write, since a peer may hang up as soon as it has the head."""
        self.start_response(status, [*fields, ("content-length", str(len(body)))], body)

    def read_request(self):
        method, target, _ = self._read_line().split(" ")
        fields = self._read_fields()
        self._body = self._read_body(fields, unframed=())
        return Request(method, target, fields["host"], fields)

    def read_response(self):
        version, status, reason = self._read_line().split(" ", 2)
        assert version == "HTTP/1.1"
        response = Response(int(status), self._read_fields(), reason)
        until_close = iter(self.connection.receive, b"")
        if response.status == 101 or (self._method == "CONNECT" and response.status == 200):
            self._body = until_close
        elif self._method == "HEAD" or response.status in (204, 304):
            self._body = self._read_body(Fields([("content-length", "0")]), unframed=())
        else:
            self._body = self._read_body(response.fields, unframed=until_close)
        return response

    def send(self, data):
        self.connection.send(self._framed(data))

    def finish(self, trailers=()):
        if self._sends_chunks:
            self.connection.send(_encode(["0"], trailers))
        elif self._method == "CONNECT":
            self.connection.finish()

    def abort(self):
        self.connection.abort()

    def _with_framing(self, fields):
        self._sends_chunks = "content-length" not in Fields(fields)
        return [*fields, CHUNKED] if self._sends_chunks else fields

    def _framed(self, data):
        return b"%x\r\n%s\r\n" % (len(data), data) if self._sends_chunks and data else data

    def _fetch(self):
        return next(self._body, b"")

    def _read_line(self):
        return self.connection.read_through(b"\r\n")[:-2].decode("latin-1")

    def _read_fields(self):
        lines = (line.split(":", 1) for line in iter(self._read_line, ""))
        return Fields((name, value.strip()) for name, value in lines)

    def _read_body(self, fields, unframed):
        if CHUNKED in fields.pairs:
            assert "content-length" not in fields
            while size := int(self._read_line(), 16):
                yield from self._read_counted(size)
                assert self._read_line() == ""
            self.trailers = self._read_fields()
        elif "content-length" in fields:
            yield from self._read_counted(int(fields["content-length"]))
        else:
            yield from unframed
            return
        self.leaves_connection_reusable = "close" not in fields.all("connection")

    def _read_counted(self, remaining):
        while remaining:
            if not (data := self.connection.receive(remaining)):
                raise ConnectionAbortedError(f"the body lacks {remaining} bytes")
            remaining -= len(data)
            yield data


def _encode(first_lines, fields):
    lines = [*first_lines, *(f"{name}: {value}" for name, value in fields), "", ""]
    return "\r\n".join(lines).encode("latin-1")
