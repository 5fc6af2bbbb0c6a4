"""The parties to a sign-in other than the provider. Scenarios load this as a plugin, for its fixtures."""

import hashlib
import itertools
import json
import secrets
from urllib.parse import urlencode

import pytest
from cryptography.hazmat.primitives import serialization

from harness.devices import APP, Device, call, new_key, request_for
from harness.lab import Lab
from harness.provider import Browser, Provider, challenge_of, person, query_of, sign_in_gateway
from harness.waiting import wait_until

SESSION_COOKIE = "__Host-sallyport-session"
# Nothing listens there: a scenario's browser stops before it.
LOOPBACK = "http://127.0.0.1:49152/"
NO_FAILURE_LIMIT = {"failed_activations": 10000}

_numbers = itertools.count(1)


def somebody(**claims):
    """Returns the claims of a person whom no other scenario has used."""
    return person(f"person{next(_numbers)}", **claims)


class Site:
    """A provider and a gateway that signs people in through it."""

    def __init__(self, lab, **overrides):
        self.lab = lab
        self.provider = Provider(lab)
        self.gateway = sign_in_gateway(lab, self.provider, **overrides)
        self._log_start = 0

    def reset(self):
        """Returns to a well-behaved provider with a new person, and a gateway that has fetched nothing from it."""
        self.provider.reset()
        self.provider.person = somebody()
        self.configure()
        self._log_start = len(self.gateway.process.output)

    def configure(self, **oidc):
        self.gateway.reload(directory={"oidc": self.provider.settings(**oidc)})

    @property
    def name(self):
        """The name of the person who signs in next."""
        return self.provider.person["email"]

    def sign_in(self, browser=None, query=""):
        """Signs in to the portal, and returns the response to the callback."""
        browser = browser or Browser(self.lab)
        callback = f"{self.gateway.url}/portal/callback"
        response = browser.visit(f"{self.gateway.url}/portal/sign-in{query}", until=callback)
        return browser.request("GET", response.headers["location"]) if response.status == 302 else response

    def callback(self, browser):
        """Begins a sign-in, and returns the address to which the provider sends the browser back."""
        url = self.gateway.url
        return browser.visit(f"{url}/portal/sign-in", until=f"{url}/portal/callback").headers["location"]

    def user(self, name=None):
        response = self.gateway.admin.request("GET", f"/api/v1/users/{name or self.name}")
        return json.loads(response.body) if response.status == 200 else None

    def audit(self, subject=None):
        """Returns the audit entries about a user, oldest first."""
        return self.gateway.admin.api("GET", f"audit?subject={subject or self.name}")["entries"][::-1]

    def expect_log(self, text):
        wait_until(lambda: text in self.gateway.process.output[self._log_start :], f"the gateway to log {text!r}")

    def assert_refused(self, response, status=403, says="", logs=""):
        assert (response.status, response.headers.all("set-cookie")) == (status, []), response
        assert says in response.body.decode()
        self.expect_log(logs or says)


def assert_signed_in(response):
    assert (response.status, response.headers.all("location")) == (303, ["/portal/"]), response
    assert response.headers["set-cookie"].startswith(f"{SESSION_COOKIE}=")


class Login:
    """What `sallyport login` does, one step at a time."""

    def __init__(self, gateway):
        self.gateway = gateway
        self.key = new_key()
        self.verifier = secrets.token_urlsafe()
        self.state = secrets.token_urlsafe()
        self.code = None

    def url(self, **changes):
        formats = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        key = hashlib.sha256(self.key.public_key().public_bytes(*formats)).hexdigest()
        query = {"port": 49152, "challenge": challenge_of(self.verifier), "key": key, "state": self.state} | changes
        return f"{self.gateway.url}/portal/login?{urlencode(query)}"

    def authorize(self, browser=None):
        """Signs in, and returns the parameters with which the browser is sent to the command."""
        response = (browser or Browser(self.gateway.lab)).visit(self.url(), until=LOOPBACK)
        assert response.status == 303, response
        answer = query_of(response.headers["location"])
        assert answer.pop("state") == self.state
        self.code = answer.get("code")
        return answer

    def redeem(self, node=None, certificate=None, **changes):
        body = {"code": self.code, "verifier": self.verifier, "csr": request_for(self.key), "app": APP} | changes
        client = (node or self.gateway).client("http/1.1", certificate=certificate)
        return call(client, "POST", "login", body).whole_response()

    def enrol(self, **changes):
        """Does all the steps, and returns the device."""
        assert "code" in (answer := self.authorize()), answer
        return Device.from_response(self.gateway, self.redeem(**changes), self.key)


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("site"), pki) as lab:
        yield Site(lab, limits=NO_FAILURE_LIMIT)


@pytest.fixture
def site(shared_site):
    shared_site.reset()
    return shared_site
