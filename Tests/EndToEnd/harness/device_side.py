"""The commands of a device: the ways in that they share, and the agent."""

import signal
import socket

from harness.clients import Http1Client
from harness.configuration import STAFF_TOKEN
from harness.devices import APP, issue_key
from harness.processes import SALLYPORT, Process, run
from harness.stores import PASSWORD, Store
from harness.streams import SocketStream
from harness.waiting import PATIENCE

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class Login:
    """The options and variables with which a command gets through a gateway."""

    def __init__(self, lab, options, **variables):
        self.lab, self.options, self.variables = lab, options, variables

    def words(self, *arguments, launcher=()):
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        return [*launcher, "env", *variables, SALLYPORT, *arguments, *self.options]


def with_token(gateway, token=STAFF_TOKEN):
    return Login(gateway.lab, _proxy_options(gateway), SALLYPORT_TOKEN=token)


def with_certificate(gateway, name="alice"):
    pki = gateway.lab.pki
    identity = ["--proxy-cert", pki.certificate(name), "--proxy-key", pki.key(name)]
    return Login(gateway.lab, _proxy_options(gateway) + identity)


class Activated(Login):
    """Erin's device. It starts from the store whose password is cheap to check."""

    def __init__(self, gateway):
        lab, self._gateway = gateway.lab, gateway
        self.folder = Store.from_fixture(lab.new_folder("store")).folder
        super().__init__(lab, ["--store", self.folder], SALLYPORT_PASSWORD=PASSWORD)
        where = ["--gateway", f"https://{gateway.address}", "--proxy-cacert", lab.pki.certificate("gateway-ca")]
        who = ["--user", "erin", "--key", issue_key(gateway)["accessKey"], "--app", APP]
        run(*self.words("activate", *where, *who)).check_returncode()

    def suffer(self, order):
        (device,) = self._gateway.admin.api("GET", "devices")["devices"]
        self._gateway.admin.api("POST", f"devices/{device['id']}/{order}")


class Agent:
    def __init__(self, login, *options, host="127.0.0.1", launcher=(), environment=None):
        self.lab, self.host, self.port = login.lab, host, login.lab.reserve_port()
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self.url = f"http://{self.address}"
        trust = ["--cacert", self.lab.pki.certificate("intranet-ca")]
        words = login.words("agent", "--listen", self.address, *trust, *options, launcher=launcher)
        self.process = Process(self.lab, *words, environment=environment)
        self.process.wait_for_output(f"sallyport: listening on {self.address}")

    def dial(self):
        return self.lab.own(SocketStream(socket.create_connection((self.host, self.port), PATIENCE)))

    def client(self):
        return _PlainClient(self)

    def curl(self, *arguments, launcher=()):
        return run(*launcher, "curl", "--disable", "--silent", "--show-error", "--proxy", self.url, *arguments)

    def stop(self):
        self.process.signal(signal.SIGTERM)
        return self.process.wait_for_exit()


class _PlainClient(Http1Client):
    def __init__(self, agent):
        self._agent, self._credentials, self.connections_made = agent, [], 0

    def dial(self):
        self.connections_made += 1
        return self._agent.dial()


def _proxy_options(gateway):
    return ["--proxy", f"https://{gateway.address}", "--proxy-cacert", gateway.lab.pki.certificate("gateway-ca")]
