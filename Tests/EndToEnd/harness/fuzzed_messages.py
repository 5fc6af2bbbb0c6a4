"""Random HTTP/1 messages, from plain ones to those that two parsers might split differently."""

import random

SYNTAX = [*(bytes([byte]) for byte in b'\r\n \t:;,"\\0159aF+-\0\x0b\x0c\x7f\x85\xa0'), b"\r\n", b"\r\n ", b"0\r\n\r\n"]
LENGTHS = [b"0%d", b"+%d", b"%d,", b"%d, 0", b"%d ", b"\t%d", b"0x%x", b"%d.0", b"%d\r\nContent-Length: 1", b"\r\n %d"]
CODINGS = [b"Chunked", b"chunked,", b"identity", b"gzip, chunked", b"chunked, chunked", b'"chunked"', b"\r\n chunked"]
CODINGS += [b"identity, chunked", b"chunked, identity"]
SIZE_LINES = [b"%X", b"000%x", b"%x ", b"%x;a", b'%x;a="b;c"', b'%x;a="\r\n"', b"%x;a\nb", b"0x%x", b" %x", b"%x\t;a"]
FIELDS = [
    b"X-Note: a",
    b"Trailer: X-Sum",
    b"Connection: keep-alive",
    b"Connection: Content-Length, Transfer-Encoding",
    b"Content_Length: 3",
    b"Content-Length: 3",
    b"Transfer-Encoding: chunked",
    b"X-Note: a\r\n Content-Length: 3",
    b"X-Note : a",
    b"Content-Length : 3",
    b"Transfer-Encoding\t: chunked",
    b"Transfer-Encoding: identity",
    b"X-Note: a\nX-Other: b",
    b"X-Note: a\nContent-Length: 3",
    b"X-Note: a\r",
    b"X Note: a\r\n Content-Length: 3",
    b"no colon",
]


class FuzzedMessages(random.Random):
    """A seeded generator of HTTP/1 messages for one origin."""

    def __init__(self, seed, origin):
        super().__init__(seed)
        self._url = origin.url().encode()
        self._host = origin.authority.encode()

    def requests(self):
        """Returns several pipelined requests, so that a wrongly framed one corrupts the next."""
        starts = (self.choice([b"POST", b"PUT", b"GET", b"DELETE"]) for _ in range(self.randint(2, 3)))
        return self._mutated(b"".join(self._message(self._request_start(method)) for method in starts))

    def responses(self):
        """Returns the response to one request, followed by bytes that are no part of it."""
        statuses = [*self._rarely([], [[100], [103], [199]]), self._rarely(200, [204, 205, 304, 404])]
        forms = [b"%s %d Fine", b"%s %dFine", b"%s\t%d"]
        starts = [self._rarely(forms[0], forms) % (self._version(), status) for status in statuses]
        interim = b"".join(self._rarely(start + b"\r\n\r\n", [self._message(start)]) for start in starts[:-1])
        return self._mutated(interim + self._message(starts[-1]) + b"HTTP/1.1 418 Extra\r\n\r\n")

    def _request_start(self, method):
        return b"%s %s %s\r\nHost: %s" % (method, self._url, self._version(), self._host)

    def _version(self):
        return self._rarely(b"HTTP/1.1", [b"HTTP/1.1", b"HTTP/1.0"])

    def _message(self, start):
        headers = self._rarely([], [[field] for field in FIELDS])
        lookalikes = [b"0\r\n\r\n", b"\r\n", b"HTTP/1.1 200 Inner\r\n\r\n", self._request_start(b"GET") + b"\r\n\r\n"]
        pieces = [self.choice([*lookalikes, self.randbytes(5), b"text"]) for _ in range(self.randint(0, 3))]
        match self.randrange(5):
            case 0:
                body = b""
            case 1 | 2:
                body = b"".join(pieces)
                headers = [*headers, b"Content-Length: " + self._rarely(b"%d", LENGTHS) % len(body)]
            case _:
                chunks = (b"%s\r\n%s\r\n" % (self._rarely(b"%x", SIZE_LINES) % len(each), each) for each in pieces)
                trailers = self._rarely(b"", [b"X-Sum: 1\r\n", b"Content-Length: 3\r\n"])
                body = b"".join(chunks) + b"0\r\n" + trailers + b"\r\n"
                body = self._rarely(body, [body, body, body.replace(b"\r\n", b"\n", self.randint(1, 3))])
                headers = [*headers, b"Transfer-Encoding: " + self._rarely(b"chunked", CODINGS)]
        self.shuffle(headers)
        head = b"\r\n".join([start, *headers, b"", b""])
        return self._rarely(head, [head, head.replace(b"\r\n", b"\n")]) + body

    def _mutated(self, data):
        for _ in range(self.choice([0, 1, 1, 2])):
            # Most bytes of a message mean nothing for its framing, so changes gather around the ends of lines.
            anchor = self.choice([index for index, byte in enumerate(data) if byte in b"\r\n:"])
            start = max(0, anchor + self.randint(-2, 2))
            data = data[:start] + self._rarely(self.choice(SYNTAX), [b""]) + data[start + self.randint(0, 1) :]
        return data

    def _rarely(self, usual, others):
        return self.choice(others) if self.random() < 0.2 else usual
