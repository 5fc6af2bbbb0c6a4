"""Steps that the scenarios about the client library's sessions repeat."""

import contextlib

from harness.configuration import on_loopback, rule
from harness.devices import registry_gateway
from harness.driver import Driver
from harness.gateway import Gateway
from harness.origins import NAME
from harness.scripted import Http1Origin

SUBDOMAIN = f"sub.{NAME}"
CLOSE = ("connection", "close")


class App:
    """A session, with a gateway that opens `origins` under NAME and SUBDOMAIN. Both may do without TLS."""

    def __init__(self, lab, *origins, on_device=False, rules=None, gateway=None, **configuration):
        servers = [rule(*origins, host=host, **(rules or {})) for host in (NAME, SUBDOMAIN)]
        start = registry_gateway if on_device else Gateway
        self.gateway = start(lab, servers=servers, dns=on_loopback(NAME, SUBDOMAIN), **(gateway or {}))
        self.driver = Driver(lab)
        self.device = self.driver.activate(self.gateway) if on_device else None
        self.session = self.new_session(**configuration)

    def new_session(self, **configuration):
        return self.driver.session(self.device or self.gateway, **{"plainHTTPHosts": [NAME, SUBDOMAIN]} | configuration)

    def restart(self):
        """Goes on in a new process, with the same store."""
        self.driver.close()
        self.driver = Driver(self.gateway.lab)
        self.device = self.driver.open_device(self.device.store)
        self.session = self.new_session()


class ClosingOrigin(Http1Origin):
    """Closes each connection after its response, so that every request is the first of a new one."""

    def answer(self, status=200, headers=(), body=b""):
        """Gives the request, with its `body`."""
        served = self.next_exchange()
        request = served.read_request()
        request.body = served.read_to_end()
        # The client may have seen enough of a long body, and left.
        with contextlib.suppress(ConnectionError):
            served.respond(status, [*headers, CLOSE], body)
        return request

    def begin(self, headers=(), body=b"", status=200):
        """Leaves the response open. Gives the exchange, with its `request`."""
        served = self.next_exchange()
        served.request = served.read_request()
        served.start_response(status, [*headers, CLOSE], body)
        return served

    def round_trip(self, session, path="/", status=200, response_headers=(), body=b"", host=NAME, **request):
        """One task that makes one request. Gives that request, and the task's result."""
        call = session.start("data", url=self.url(path, host), **request)
        return self.answer(status, response_headers, body), call.result()


def entries(result, *keys):
    """Of each entry in a task's record, the status and these fields."""
    return [
        (entry["response"] and entry["response"]["status"], *(entry[key] for key in keys))
        for entry in result["metrics"]["transactionMetrics"]
    ]


def assert_no_plaintext(store, secret):
    files = [path for path in store.rglob("*") if path.is_file()]
    assert files
    assert not [path for path in files if secret in path.read_bytes()]
