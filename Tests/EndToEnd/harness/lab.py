"""The files, ports and resources of one test."""

import contextlib
import errno
import functools
import itertools
import socket

from harness.dns import NameServer


class Lab(contextlib.ExitStack):
    """The environment of one test: a folder, a PKI, ports, and resources that are closed when it ends."""

    def __init__(self, folder, pki):
        super().__init__()
        self.folder = folder
        self.pki = pki
        # The PostgreSQL database that registries use. Without one they are SQLite files.
        self.database = None
        self._sequence_numbers = itertools.count(1)

    def own(self, resource):
        """Closes `resource` when the test ends, before anything that was owned earlier."""
        self.callback(resource.close)
        return resource

    def new_folder(self, name):
        folder = self.folder / f"{name}-{next(self._sequence_numbers)}"
        folder.mkdir()
        return folder

    def reserve_port(self):
        """Returns a port that refuses connections until a server of this test listens on it.

        The placeholder keeps the kernel from giving the port to anyone else in the meantime. Linux lets a server
        bind beside it as long as both set SO_REUSEADDR. It never listens, and holds the port on every address, because
        scenarios also listen on and dial from ::1, 127.0.0.2 and others.
        """
        placeholder = self.own(socket.socket(socket.AF_INET6))
        placeholder.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        placeholder.bind(("::", 0))
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return placeholder.getsockname()[1]

    def reserve_port_with_udp(self):
        """Returns a port that is reserved for both TCP and UDP, which the kernel allocates separately."""
        placeholder = self.own(socket.socket(type=socket.SOCK_DGRAM))
        while True:
            address = ("127.0.0.1", self.reserve_port())
            try:
                placeholder.bind(address)
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Connected to itself, it gets none of the server's datagrams.
        placeholder.connect(address)
        return address[1]

    @functools.cached_property
    def dns(self):
        """The name server that this test's gateways ask."""
        return self.own(NameServer())
