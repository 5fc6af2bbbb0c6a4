"""Browsers without a proxy that visit published servers. test_browsers.py runs this in a network namespace."""

import pytest

from harness.backend import Backend
from harness.browser_app import COOKIE, WebApp
from harness.browser_steps import (
    BROWSERS,
    address,
    echo_over_websocket,
    follow_link,
    heading,
    http_version,
    post_form,
    put_json,
    record_for,
    status,
    text,
)
from harness.configuration import on_loopback, rule
from harness.lab import Lab
from harness.provider import PROVIDER_NAME, Provider, sign_in_gateway
from harness.termination import termination_section
from harness.users import user_command
from harness.waiting import wait_until

ERIN = "erin@corp.example"
VISIT_COOKIE = "__Host-sallyport-visit"
GATEWAY_NAME = "gateway.app.test"
HOSTS = ["wiki.app.test", "notes.app.test", "blog.app.test", "payroll.app.test"]


class Intranet:
    """Published servers behind a gateway, whose provider signs in Erin.

    The wiki lists the origin of the notes, and not that of the blog. Erin may not reach the payroll.
    """

    def __init__(self, lab, own_name, terminate, **overrides):
        self.port = lab.reserve_port()
        self.wiki, self.notes, self.blog, self.payroll = (WebApp(lab, host) for host in HOSTS)
        self.backend = Backend(lab)
        self.provider = Provider(lab)

        def published(app, publish=True, **settings):
            return rule(app, host=app.host, terminate=terminate, publish=publish, tls="required", **settings)

        self.gateway = sign_in_gateway(
            lab,
            self.provider,
            listen=f"127.0.0.1:{self.port}",
            public_url=f"https://{own_name}:{self.port}",
            servers=[
                published(self.wiki, {"origins": [self.url(self.notes, "")]}, identity="assertion"),
                published(self.notes),
                published(self.blog),
                published(self.payroll, allow="group:hr"),
            ],
            dns=on_loopback(PROVIDER_NAME, *HOSTS),
            backend=self.backend.settings,
            **overrides,
        )

    def url(self, app, path="/"):
        """Returns the address under which visitors know a page."""
        return f"https://{app.host}:{self.port}{path}"


@pytest.fixture(scope="module")
def termination_ca(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("ca"), pki) as lab:
        return termination_section(lab, *HOSTS)["ca"]


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, tmp_path_factory, pki, termination_ca):
    authorities = [pki.certificate("gateway-ca"), pki.certificate("intranet-ca"), termination_ca["certificate"]]
    with Lab(tmp_path_factory.mktemp("browser"), pki) as lab:
        yield BROWSERS[request.param].without_proxy(lab, authorities, [GATEWAY_NAME, PROVIDER_NAME, *HOSTS])


@pytest.fixture
def tab(lab, browser):
    tab = browser.new_tab(lab)
    tab.clear_cookies()
    return tab


@pytest.fixture
def intranet(lab, termination_ca):
    return Intranet(lab, "localhost", terminate=True, termination={"ca": termination_ca})


def test_a_link_from_another_site_leads_through_sign_in_to_its_page(lab, intranet, tab):
    wiki = intranet.wiki
    target = "/pages/caf%C3%A9?tab=2&from=a%26b"
    tab.load(WebApp(lab, "127.0.0.1").url("/inbox"))

    follow_link(tab, intranet.url(wiki, f"{target}#part"))

    assert (address(tab), heading(tab)) == (intranet.url(wiki, f"{target}#part"), f"GET {target}")
    assert len(intranet.provider.authorizations) == 1
    (request,) = wiki.requests
    assert (request.headers["host"], request.headers["cookie"]) == (wiki.authority, None)
    assert intranet.backend.claims(request.headers["sallyport-assertion"], wiki)["sub"] == ERIN
    (cookie,) = (each for each in tab.cookies() if each["name"] == VISIT_COOKIE)
    assert (cookie["domain"], cookie["secure"], cookie["httpOnly"]) == (wiki.host, True, True)
    record = record_for(intranet.gateway, wiki.url("/pages/caf%C3%A9"))
    assert (record["user"], record["isPublished"]) == (ERIN, True)


def test_a_page_has_its_cookie_its_redirect_its_form_and_its_websocket(intranet, tab):
    wiki = intranet.wiki

    tab.load(intranet.url(wiki, "/set-cookie"))
    tab.load(intranet.url(wiki, "/moved"))
    assert (address(tab), heading(tab)) == (intranet.url(wiki, "/arrived"), "GET /arrived")

    post_form(tab, intranet.url(wiki, "/save"), title="News")
    form = wiki.request_for("/save")
    assert (heading(tab), form.body) == ("POST /save", b"title=News")
    assert (form.headers["origin"], form.headers["referer"]) == (wiki.url(""), wiki.url("/arrived"))

    assert echo_over_websocket(tab, intranet.url(wiki, "/echo"), "hello") == "hello"
    handshake = wiki.request_for("/echo")
    assert handshake.headers["origin"] == wiki.url("")
    assert intranet.backend.claims(handshake.headers["sallyport-assertion"], wiki)["sub"] == ERIN

    cookies = {request.target: request.headers.get_all("cookie") for request in wiki.requests}
    assert cookies == {"/set-cookie": None} | {path: [COOKIE] for path in ("/moved", "/arrived", "/save", "/echo")}


def test_a_page_of_an_unlisted_sibling_cannot_act_for_the_visitor(intranet, tab):
    wiki = intranet.wiki
    tab.load(intranet.url(wiki))
    tab.load(intranet.url(intranet.blog))

    assert echo_over_websocket(tab, intranet.url(wiki, "/echo"), "hello") is None
    assert put_json(tab, intranet.url(wiki, "/api"), {"title": "News"}) is None
    post_form(tab, intranet.url(wiki, "/save"), title="News")

    assert (address(tab), status(tab)) == (intranet.url(wiki, "/save"), 403)
    assert record_for(intranet.gateway, wiki.url("/echo"), 403)["isPublished"]
    assert [request.target for request in wiki.requests] == ["/"]


def test_a_page_of_a_listed_sibling_can(intranet, tab):
    wiki = intranet.wiki
    tab.load(intranet.url(wiki))
    tab.load(intranet.url(intranet.notes))

    assert echo_over_websocket(tab, intranet.url(wiki, "/echo"), "hello") == "hello"
    assert put_json(tab, intranet.url(wiki, "/api"), {"title": "News"}) == 200
    post_form(tab, intranet.url(wiki, "/save"), title="News")

    assert heading(tab) == "POST /save"
    # The preflight is not among them, since the gateway answers it.
    seen = [(request.method, request.target) for request in wiki.requests]
    assert seen == [("GET", "/"), ("GET", "/echo"), ("PUT", "/api"), ("POST", "/save")]


@pytest.mark.parametrize("begins_at_the_portal", [False, True])
def test_hosts_and_the_gateway_may_share_a_wildcard_certificate(lab, tab, begins_at_the_portal):
    wildcard = {"certificate": lab.pki.certificate("gateway-as-server"), "key": lab.pki.key("gateway-as-server")}
    intranet = Intranet(lab, GATEWAY_NAME, terminate=wildcard, tls=wildcard)
    if begins_at_the_portal:
        tab.load(f"{intranet.gateway.url}/portal/sign-in")
        assert heading(tab) == "Your access"

    for app in (intranet.wiki, intranet.blog):
        for path in ("/first", "/second"):
            tab.load(intranet.url(app, path))
            assert (address(tab), heading(tab), http_version(tab)) == (intranet.url(app, path), f"GET {path}", "h2")
        assert echo_over_websocket(tab, intranet.url(app, "/echo"), "hello") == "hello"
        assert [request.target for request in app.requests] == ["/first", "/second", "/echo"]

    tab.load(intranet.url(intranet.payroll))
    assert (status(tab), intranet.payroll.requests) == (403, [])
    tab.load(f"{intranet.gateway.url}/portal/sign-in")
    assert heading(tab) == "Your access"
    # This shows that the browser did try to share a connection.
    assert "misdirected" in {record["outcome"] for record in intranet.gateway.final_records()}


def test_disabling_the_user_closes_their_websocket_and_ends_their_visit(intranet, tab):
    wiki = intranet.wiki
    tab.load(intranet.url(wiki))
    assert echo_over_websocket(tab, intranet.url(wiki, "/echo"), "hello") == "hello"

    user_command(intranet.gateway, "disable", ERIN)

    # That is the code of a WebSocket whose connection was cut.
    assert tab.evaluate("socketClosed") == 1006
    wait_until(wiki.websocket_ended.is_set, "the server's end of the WebSocket to close")
    assert record_for(intranet.gateway, wiki.url("/echo"), 101)["outcome"] == "revoked"
    tab.load(intranet.url(wiki, "/later"))
    assert (status(tab), wiki.requests_for("/later")) == (403, [])
    assert "disabled" in text(tab)
