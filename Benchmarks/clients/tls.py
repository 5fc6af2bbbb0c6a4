"""A device's connection to a proxy on loopback."""

import socket
import ssl

from rig.process import LOOPBACK, WAIT_TIMEOUT


def dial(port: int, context: ssl.SSLContext, session: ssl.SSLSession | None = None) -> ssl.SSLSocket:
    plain = socket.create_connection((LOOPBACK, port), WAIT_TIMEOUT)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return context.wrap_socket(plain, server_hostname="localhost", session=session)
