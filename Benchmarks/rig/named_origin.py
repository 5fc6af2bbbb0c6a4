"""The origin under a name and a certificate of its own, since the gateway's own names are never terminated."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from clients.generators import h2load, wrk
from rig.gateway import ORIGIN_NAME
from rig.lab import Lab
from rig.origin import Origin, start_origin
from rig.proxy import ProxyMode
from rig.steady_state import WARM_UP, Load

CERTIFICATE = "origin"
OWN_CERTIFICATE = {"certificate": f"{CERTIFICATE}.pem", "key": f"{CERTIFICATE}.key"}


@dataclass(frozen=True)
class Protocol:
    """A version of HTTP that both the load and the origin speak, over TLS."""

    name: str
    alpn: str
    mode: ProxyMode
    load: Load
    warm_up: float


# Each of wrk's 64 connections takes up to three handshakes, which must be over before the measurement.
HTTP1 = Protocol("h1", "http/1.1", ProxyMode.TO_HTTP1_OVER_TLS, wrk, WARM_UP + 1)
HTTP2 = Protocol("h2", "h2", ProxyMode.TO_HTTP2, h2load, WARM_UP)


@contextmanager
def start_named_origin(lab: Lab, locations: str = "") -> Iterator[Origin]:
    lab.issue(CERTIFICATE, f"/CN={ORIGIN_NAME}", f"subjectAltName=DNS:{ORIGIN_NAME}")
    with start_origin(lab, CERTIFICATE, locations) as origin:
        yield origin
