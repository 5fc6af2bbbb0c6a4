"""A device's connection to a proxy on loopback."""

import socket
import ssl

from rig.process import LOOPBACK, WAIT_TIMEOUT

PROXY_NAME = "localhost"


def connect(port: int) -> socket.socket:
    plain = socket.create_connection((LOOPBACK, port), WAIT_TIMEOUT)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return plain


def dial(
    port: int, context: ssl.SSLContext, session: ssl.SSLSession | None = None, server_name: str | None = None
) -> ssl.SSLSocket:
    return context.wrap_socket(connect(port), server_hostname=server_name or PROXY_NAME, session=session)
