"""A running proxy, the gateway or a peer, as a client sees it."""

from dataclasses import dataclass
from enum import Enum, auto

from rig.process import LOOPBACK, Process


class ProxyMode(Enum):
    TO_HTTP1 = auto()
    TO_HTTP2 = auto()
    TUNNEL = auto()


@dataclass(frozen=True)
class Upstream:
    mode: ProxyMode
    port: int
    host: str = LOOPBACK

    @property
    def scheme(self) -> str:
        return "https" if self.mode is ProxyMode.TO_HTTP2 else "http"

    @property
    def authority(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Proxy:
    process: Process
    port: int
    upstream: Upstream
    forward: bool
    """Whether a client names the origin, by CONNECT or a whole URL. Otherwise the proxy has it built in."""

    def target(self, path: str) -> str:
        return f"{self.upstream.scheme}://{self.upstream.authority}{path}" if self.forward else path
