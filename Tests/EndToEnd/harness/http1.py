"""HTTP/1.1 framing, for clients and scripted servers."""

from harness.messages import Exchange, Headers, Request, Response

CHUNKED = ("transfer-encoding", "chunked")


class Http1Exchange(Exchange):
    """One HTTP/1.1 request and its response on a connection, as the client or as the server."""

    def __init__(self, connection):
        super().__init__()
        self.connection = connection
        self.leaves_connection_reusable = False
        self._method = None
        self._sends_chunks = False
        self._body = iter(())

    def start_request(self, method, target, headers, payload, is_complete):
        self._method = method
        if not is_complete and method != "CONNECT":
            headers = self._with_framing(headers)
        self.connection.send(_encode([f"{method} {target} HTTP/1.1"], headers) + self._framed(payload))

    def start_response(self, status, headers=(), payload=b""):
        headers = self._with_framing(headers) if status >= 200 else headers
        self.connection.send(_encode([f"HTTP/1.1 {status} Scripted"], headers) + self._framed(payload))

    def respond(self, status=200, headers=(), body=b""):
        """Sends a whole response in one write, since a peer may close as soon as it has the headers."""
        self.start_response(status, [*headers, ("content-length", str(len(body)))], body)

    def read_request(self):
        method, target, _ = self._read_line().split(" ")
        headers = self._read_headers()
        self._body = self._read_body(headers, unframed=())
        return Request(method, target, headers["host"], headers)

    def read_response(self):
        version, status, reason = self._read_line().split(" ", 2)
        assert version == "HTTP/1.1"
        response = Response(int(status), self._read_headers(), reason)
        until_close = iter(self.connection.receive, b"")
        if response.status == 101 or (self._method == "CONNECT" and response.status == 200):
            self._body = until_close
        elif self._method == "HEAD" or response.status in (204, 304):
            self._body = self._read_body(Headers([("content-length", "0")]), unframed=())
        else:
            self._body = self._read_body(response.headers, unframed=until_close)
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

    def _with_framing(self, headers):
        self._sends_chunks = "content-length" not in Headers(headers)
        return [*headers, CHUNKED] if self._sends_chunks else headers

    def _framed(self, data):
        return b"%x\r\n%s\r\n" % (len(data), data) if self._sends_chunks and data else data

    def _fetch(self):
        return next(self._body, b"")

    def _read_line(self):
        return self.connection.read_through(b"\r\n")[:-2].decode("latin-1")

    def _read_headers(self):
        lines = (line.split(":", 1) for line in iter(self._read_line, ""))
        return Headers((name, value.strip()) for name, value in lines)

    def _read_body(self, headers, unframed):
        if CHUNKED in headers.pairs:
            assert "content-length" not in headers
            while size := int(self._read_line(), 16):
                yield from self._read_counted(size)
                assert self._read_line() == ""
            self.trailers = self._read_headers()
        elif "content-length" in headers:
            yield from self._read_counted(int(headers["content-length"]))
        else:
            yield from unframed
            return
        self.leaves_connection_reusable = "close" not in headers.all("connection")

    def _read_counted(self, remaining):
        while remaining:
            if not (data := self.connection.receive(remaining)):
                raise ConnectionAbortedError(f"the body lacks {remaining} bytes")
            remaining -= len(data)
            yield data


def _encode(first_lines, headers):
    lines = [*first_lines, *(f"{name}: {value}" for name, value in headers), "", ""]
    return "\r\n".join(lines).encode("latin-1")
