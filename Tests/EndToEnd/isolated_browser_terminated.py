"""Browsers that reach terminated servers through the proxy. test_browsers.py runs this in a network namespace."""

import pytest

from harness.assertions import last_attempt, parse_time
from harness.backend import Backend
from harness.browser_app import COOKIE, SLOW_SECONDS, WebApp
from harness.browser_steps import (
    BROWSERS,
    address,
    echo_over_websocket,
    heading,
    http_version,
    links,
    record_for,
    status,
    text,
)
from harness.chromium import Chromium
from harness.configuration import on_loopback, rule
from harness.devices import registry_gateway
from harness.firefox import Firefox
from harness.lab import Lab
from harness.origins import ClosedPort
from harness.termination import termination_section

ALICE = "alice@corp.example"
SUPPORT = "mailto:help@corp.example"
DOWN = "down.app.test"
CONSTRAINT_ERRORS = {Chromium: "ERR_CERT_INVALID", Firefox: "SEC_ERROR_CERT_NOT_IN_NAME_SPACE"}


class Office:
    """Servers, a gateway that terminates them, and Alice's browser.

    The browser doesn't trust the servers' own CA, so no page can load through a sealed tunnel.
    """

    def __init__(self, lab, kind):
        self.wiki = WebApp(lab, "wiki.app.test")
        self.payroll = WebApp(lab, "payroll.app.test")
        self.down = ClosedPort(lab)
        self.backend = Backend(lab)
        self.servers = [
            rule(self.wiki, host=self.wiki.host, terminate=True, identity="assertion", tls="required"),
            rule(self.payroll, host=self.payroll.host, terminate=True, allow="group:hr"),
            rule(self.down, host=DOWN, terminate=True),
        ]
        hosts = [entry["host"] for entry in self.servers]
        self.ca = termination_section(lab, *hosts)["ca"]
        self.gateway = registry_gateway(
            lab,
            termination={"ca": self.ca},
            servers=self.servers,
            dns=on_loopback(*hosts),
            backend=self.backend.settings,
            portal={"support": SUPPORT},
        )
        authorities = [lab.pki.certificate("gateway-ca"), self.ca["certificate"]]
        self.browser = kind.with_proxy(lab, authorities, self.gateway.address, "alice")


@pytest.fixture(scope="module", params=BROWSERS)
def office(request, tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("office"), pki) as lab:
        yield Office(lab, BROWSERS[request.param])


@pytest.fixture
def tab(lab, office):
    return office.browser.new_tab(lab)


def test_a_page_comes_over_http2_and_its_server_learns_who_asked(office, tab):
    wiki = office.wiki

    tab.load(wiki.url("/page"))

    assert (heading(tab), http_version(tab), tab.evaluate("isSecureContext")) == ("GET /page", "h2", True)
    assert office.backend.claims(wiki.request_for("/page").headers["sallyport-assertion"], wiki)["sub"] == ALICE
    record = record_for(office.gateway, wiki.url("/page"))
    assert (record["kind"], record["user"], record["outcome"]) == ("request", ALICE, "ok")
    tunnels = office.gateway.admin.api("GET", "tunnels")["tunnels"] + office.gateway.admin.transactions()
    assert {tunnel["isTerminated"] for tunnel in tunnels if tunnel["id"] == record["tunnelId"]} == {True}


def test_a_secure_cookie_comes_back_also_after_a_redirect_to_the_server_itself(office, tab):
    wiki = office.wiki

    tab.load(wiki.url("/set-cookie"))
    tab.load(wiki.url("/moved"))

    assert (address(tab), heading(tab)) == (wiki.url("/arrived"), "GET /arrived")
    assert [wiki.request_for(path).headers["cookie"] for path in ("/moved", "/arrived")] == [COOKIE, COOKIE]
    assert [(cookie["name"], cookie["secure"]) for cookie in tab.cookies()] == [("basket", True)]


def test_a_websocket_echoes_and_is_signed_on(office, tab):
    wiki = office.wiki
    tab.load(wiki.url("/chat"))

    assert echo_over_websocket(tab, wiki.url("/echo"), "hello") == "hello"

    assert office.backend.claims(wiki.request_for("/echo").headers["sallyport-assertion"], wiki)["sub"] == ALICE


def test_a_slow_page_shows_as_the_servers_wait(office, tab):
    tab.load(office.wiki.url("/slow"))

    record = record_for(office.gateway, office.wiki.url("/slow"))
    attempt = last_attempt(record)
    wait = (parse_time(attempt["responseStartDate"]) - parse_time(attempt["requestEndDate"])).total_seconds()
    assert wait >= SLOW_SECONDS
    assert wait > record["taskInterval"]["duration"] / 2


def test_a_refused_user_reads_why(office, tab):
    url = office.payroll.url("/salaries")

    tab.load(url)

    record = record_for(office.gateway, url, 403)
    assert (record["outcome"], record["user"]) == ("not_allowed", ALICE)
    assert (address(tab), status(tab), links(tab)) == (url, 403, [SUPPORT])
    assert "You are not allowed to reach this server" in text(tab)
    assert record["id"] in text(tab)
    assert office.payroll.requests == []


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_a_user_reads_that_the_server_is_down(office, tab, scheme):
    url = f"{scheme}://{DOWN}:{office.down.port}/"

    tab.load(url)

    record = record_for(office.gateway, url, 502)
    assert record["outcome"] == "connection_refused"
    assert (address(tab), status(tab), links(tab)) == (url, 502, [SUPPORT])
    assert "The server refused the connection" in text(tab)
    assert record["id"] in text(tab)


def test_the_browser_rejects_a_host_outside_the_name_constraint(lab, office, tab):
    bank = WebApp(lab, "bank.test")
    added = rule(bank, host=bank.host, terminate=True)
    office.gateway.reload(servers=[*office.servers, added])

    error = tab.try_load(bank.url())

    assert CONSTRAINT_ERRORS[type(office.browser)] in error
    assert bank.requests == []
