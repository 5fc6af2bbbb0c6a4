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
    """A client session, with a gateway that allows `origins` under NAME and SUBDOMAIN, with or without TLS."""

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
        """Replaces the driver process with a new one that uses the same store."""
        self.driver.close()
        self.driver = Driver(self.gateway.lab)
        self.device = self.driver.open_device(self.device.store)
        self.session = self.new_session()


class ClosingOrigin(Http1Origin):
    """A scripted HTTP/1.1 origin that closes each connection after one response."""

    def answer(self, status=200, headers=(), body=b""):
        """Answers the next request, and returns that request with its `body`."""
        served = self.next_exchange()
        request = served.read_request()
        request.body = served.read_to_end()
        # The client may have seen enough of a long body, and left.
        with contextlib.suppress(ConnectionError):
            served.respond(status, [*headers, CLOSE], body)
        return request

    def begin(self, headers=(), body=b"", status=200):
        """Starts a response to the next request and leaves it open. Returns the exchange, with its `request`."""
        served = self.next_exchange()
        served.request = served.read_request()
        served.start_response(status, [*headers, CLOSE], body)
        return served

    def round_trip(self, session, path="/", status=200, response_headers=(), body=b"", host=NAME, **request):
        """Runs a task that makes one request, and answers it. Returns the request and the task's result."""
        call = session.start("data", url=self.url(path, host), **request)
        return self.answer(status, response_headers, body), call.result()


def entries(result, *keys):
    """Returns, for each attempt in a task's record, its status and the values of `keys`."""
    return [
        (entry["response"] and entry["response"]["status"], *(entry[key] for key in keys))
        for entry in result["metrics"]["transactionMetrics"]
    ]


def assert_no_plaintext(store, secret):
    files = [path for path in store.rglob("*") if path.is_file()]
    assert files
    assert not [path for path in files if secret in path.read_bytes()]
