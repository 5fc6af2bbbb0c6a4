"""What a client asks a server to transfer. The request's path encodes it."""

from dataclasses import astuple, dataclass

from harness.soak.bodies import MIN_SIZE, Body

# All users' pushes have this one path, so only the gateway keeps them apart.
ASSET = "/asset"


@dataclass(frozen=True)
class TransferSpec:
    """The sizes, framing and speed of one request and its response."""

    # 32 hexadecimal digits, which are also the request's trace id. The first two stand for the user.
    name: str
    operation: str
    upload_size: int
    download_size: int
    has_length: bool
    is_slow: bool

    @classmethod
    def from_path(cls, path):
        _, name, operation, upload_size, download_size, has_length, is_slow = path.split("/")
        return cls(name, operation, int(upload_size), int(download_size), has_length == "True", is_slow == "True")

    @classmethod
    def for_asset(cls, name):
        """Returns the spec of a pushed asset. It depends only on the name, since any request may take it."""
        number = int(name, 16)
        return cls(name, "asset", 0, MIN_SIZE + number % 200_000, number % 3 == 0, number % 7 == 0)

    @property
    def path(self):
        return ASSET if self.operation == "asset" else "".join(f"/{value}" for value in astuple(self))

    def upload(self):
        return Body(self.name, "upload", self.upload_size)

    def download(self):
        return Body(self.name, self.operation, self.download_size)

    def length_header(self, size):
        return [("content-length", str(size))] if self.has_length else []


def traceparent(name):
    return ("traceparent", f"00-{name}-{name[16:]}-01")


def name_in(headers):
    return headers["traceparent"].split("-")[1]
