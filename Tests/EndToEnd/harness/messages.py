"""HTTP messages, whatever the version that carried them."""

from dataclasses import dataclass

from harness.streams import Stream


class Headers:
    """Headers or trailers, looked up by their lower-case names."""

    def __init__(self, pairs=()):
        self.pairs = [(name.lower(), value) for name, value in pairs]

    def __getitem__(self, name):
        values = self.all(name)
        assert len(values) == 1, f"expected one {name} in {self}"
        return values[0]

    def __contains__(self, name):
        return bool(self.all(name))

    def __repr__(self):
        return repr(self.pairs)

    def all(self, name):
        return [value for other, value in self.pairs if other == name]


@dataclass
class Request:
    """The method, target and headers of a request."""

    method: str
    target: str
    authority: str | None
    headers: Headers


@dataclass
class Response:
    """A response. `body` is None until it has been read."""

    status: int
    headers: Headers
    reason: str | None = None
    body: bytes | None = None


class Exchange(Stream):
    """One side of a request and its response. As a stream, it sends one body and receives the other.

    A subclass adds `read_request`, `read_response`, `start_response` and `respond`, and fills `trailers` at the end of
    a body.
    """

    def __init__(self):
        super().__init__()
        self.trailers = Headers()

    def whole_response(self):
        response = self.read_response()
        response.body = self.read_to_end()
        return response
