"""A running proxy, the gateway or a peer, as a client sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from rig.process import LOOPBACK, Process


class ProxyMode(Enum):
    TO_HTTP1 = auto()
    TO_HTTP1_OVER_TLS = auto()
    TO_HTTP2 = auto()
    TUNNEL = auto()

    @property
    def uses_tls(self) -> bool:
        return self in (ProxyMode.TO_HTTP1_OVER_TLS, ProxyMode.TO_HTTP2)


@dataclass(frozen=True)
class Upstream:
    mode: ProxyMode
    port: int
    host: str = LOOPBACK

    @property
    def scheme(self) -> str:
        return "https" if self.mode.uses_tls else "http"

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
    scheme: str = field(default="https", kw_only=True)
    """How a load tool speaks to `port`."""
    server_name: str | None = field(default=None, kw_only=True)
    """The name that a client asks for in its handshake, if that is not the proxy's own."""
    credentials: Mapping[str, str] | None = field(default=None, kw_only=True)
    """The fields that a load tool sends in place of the token."""

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.server_name or LOOPBACK}:{self.port}"

    def target(self, path: str) -> str:
        return f"{self.upstream.scheme}://{self.upstream.authority}{path}" if self.forward else path
