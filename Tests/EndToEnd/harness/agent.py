"""The agent, and the credentials with which it and a device's other commands reach a gateway."""

import signal
import socket

from harness.clients import Http1Client
from harness.configuration import STAFF_TOKEN
from harness.processes import SALLYPORT, Process, run
from harness.streams import SocketStream
from harness.waiting import WAIT_TIMEOUT

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class CommandCredentials:
    """The options and environment variables with which a command authenticates to a gateway."""

    def __init__(self, lab, options, **variables):
        self.lab = lab
        self.options = options
        self.variables = variables

    def command_line(self, *arguments, launcher=()):
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        return [*launcher, "env", *variables, SALLYPORT, *arguments, *self.options]


def with_token(gateway, token=STAFF_TOKEN):
    return CommandCredentials(gateway.lab, _proxy_options(gateway), SALLYPORT_TOKEN=token)


def with_certificate(gateway, name="alice"):
    pki = gateway.lab.pki
    identity = ["--proxy-cert", pki.certificate(name), "--proxy-key", pki.key(name)]
    return CommandCredentials(gateway.lab, _proxy_options(gateway) + identity)


class Agent:
    """A running `sallyport agent`."""

    def __init__(self, login, *options, host="127.0.0.1", launcher=(), environment=None):
        self.lab = login.lab
        self.host = host
        self.port = login.lab.reserve_port()
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self.url = f"http://{self.address}"
        trust = ["--cacert", self.lab.pki.certificate("intranet-ca")]
        words = login.command_line("agent", "--listen", self.address, *trust, *options, launcher=launcher)
        self.process = Process(self.lab, *words, environment=environment)
        self.process.wait_for_output(f"sallyport: listening on {self.address}")

    def dial(self):
        return self.lab.own(SocketStream(socket.create_connection((self.host, self.port), WAIT_TIMEOUT)))

    def client(self):
        return _PlainClient(self)

    def curl(self, *arguments, launcher=()):
        return run(*launcher, "curl", "--disable", "--silent", "--show-error", "--proxy", self.url, *arguments)

    def stop(self):
        self.process.signal(signal.SIGTERM)
        return self.process.wait_for_exit()


class _PlainClient(Http1Client):
    """An HTTP/1.1 proxy client without TLS, for the agent."""

    def __init__(self, agent):
        self._agent = agent
        self._credentials = []
        self.connections_made = 0

    def dial(self):
        self.connections_made += 1
        return self._agent.dial()


def _proxy_options(gateway):
    return ["--proxy", f"https://{gateway.address}", "--proxy-cacert", gateway.lab.pki.certificate("gateway-ca")]
