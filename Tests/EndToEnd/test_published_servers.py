"""Published servers, for visitors whose browsers have no proxy."""

import base64
import json
import ssl
import time

import jwt
import pytest

from harness.assertions import assert_refused, last_attempt
from harness.browser_app import WebApp
from harness.configuration import STAFF_TOKEN, on_loopback, rule
from harness.devices import Device
from harness.lab import Lab
from harness.origins import NAME
from harness.portal import Page, Visitor
from harness.provider import PROVIDER_NAME, Browser, Provider, sign_in_gateway
from harness.sign_in import somebody
from harness.streams import SocketStream, TLSStream
from harness.termination import (
    HTML,
    ask_for_websocket,
    assert_echoes,
    client_inside,
    client_on,
    device_context,
    open_websocket,
    termination_section,
)
from harness.users import rfc3339, user_command

WIKI, SHOP, PRIVATE = (f"{name}.app.test" for name in ("wiki", "shop", "private"))
COOKIE = "__Host-sallyport-visit"
HAND_OVER = "/.well-known/sallyport/visit"


class Intranet:
    """Two published servers and one that is not, with a gateway and its provider."""

    def __init__(self, lab, **overrides):
        self.lab = lab
        self.provider = Provider(lab)
        self.wiki, self.shop = WebApp(lab, WIKI), WebApp(lab, SHOP)
        self._settings = {
            "servers": self.servers(),
            "termination": termination_section(lab),
            "dns": on_loopback(WIKI, SHOP, PRIVATE, PROVIDER_NAME),
            "portal": {"support": "mailto:help@corp.example"},
        } | overrides
        self.gateway = sign_in_gateway(lab, self.provider, **self._settings)

    def servers(self, **wiki):
        shop = {"publish": {"origins": "https://partner.test"}, "paths": [{"prefix": "/admin", "allow": []}]}
        return [
            rule(self.wiki, host=WIKI, terminate=True, identity="assertion", tls="required", publish=True) | wiki,
            rule(self.shop, host=SHOP, terminate=True, enforce=False, **shop),
            rule(self.wiki, host=PRIVATE, terminate=True),
        ]

    def add_node(self):
        return sign_in_gateway(self.lab, self.provider, public_url=self.gateway.url, **self._settings)

    def url(self, host, path="/"):
        return f"https://{host}:{self.gateway.port}{path}"

    def new_browser(self, **claims):
        """Returns the browser of a new person, whose user is `name`."""
        self.provider.person = somebody(**claims)
        self.name = self.provider.person["email"]
        browser = Browser(self.lab)
        browser.trust(self.lab.termination_ca)
        return browser

    def cookie(self, host, browser=None):
        """Signs in at a host, and returns the Cookie header of the session."""
        browser = browser or self.new_browser()
        browser.visit(self.url(host, "/first"))
        return "cookie", f"{COOKIE}={browser.cookies[host][COOKIE]}"

    def connect(self, host, protocol="h2", node=None):
        socket = self.lab.own(SocketStream.dial((node or self.gateway).port))
        return client_on(self.lab, TLSStream(socket, device_context(self.lab, [protocol]), host), protocol)


@pytest.fixture(scope="module")
def shared_intranet(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("intranet"), pki) as lab:
        yield Intranet(lab)


@pytest.fixture
def intranet(shared_intranet):
    shared_intranet.gateway.reload(servers=shared_intranet.servers())
    shared_intranet.wiki.requests.clear()
    shared_intranet.shop.requests.clear()
    return shared_intranet


def test_a_visitor_signs_in_and_arrives_where_they_wanted_to(intranet):
    browser = intranet.new_browser()
    browser.cookies[WIKI]["theme"] = "dark"
    url = intranet.url(WIKI, "//other.test/a%20b?q=%26&r=1")

    response = browser.visit(url)

    assert (response.status, browser.url) == (200, url)
    (request,) = intranet.wiki.requests
    assert (request.headers["host"], request.headers["cookie"]) == (intranet.wiki.authority, "theme=dark")
    assert (
        jwt.decode(request.headers["sallyport-assertion"], options={"verify_signature": False})["sub"] == intranet.name
    )
    (record,) = intranet.gateway.admin.transactions(f"?user={intranet.name}")
    assert (record["isPublished"], record["kind"], record["rule"]) == (True, "request", WIKI)
    assert last_attempt(record)["request"]["url"] == intranet.wiki.url("//other.test/a%20b")


def test_the_server_sees_its_own_origin_and_the_visitor_theirs(intranet, protocol):
    cookie = intranet.cookie(WIKI)
    client = intranet.connect(WIKI, protocol)
    headers = [cookie, ("origin", intranet.url(WIKI, "")), ("referer", intranet.url(WIKI, "/page"))]

    response = client.request("POST", intranet.url(WIKI, "/moved"), headers, b"form")

    assert response.headers["location"] == intranet.url(WIKI, "/arrived")
    request = intranet.wiki.request_for("/moved")
    assert (request.headers["origin"], request.headers["referer"]) == (
        intranet.wiki.url(""),
        intranet.wiki.url("/page"),
    )
    assert (request.body, request.headers["cookie"]) == (b"form", None)
    assert client.get(f"https://{WIKI}:22/any-port", [cookie]).status == 200


def test_without_a_session_nothing_reaches_the_server(intranet, protocol):
    client = intranet.connect(WIKI, protocol)
    url = intranet.url(WIKI)
    token = ("proxy-authorization", f"Bearer {STAFF_TOKEN}")

    for headers in [], [token], [("cookie", f"{COOKIE}=made-up")], [("cookie", f"{COOKIE}=")]:
        assert client.get(url, headers).headers["location"].startswith(f"{intranet.gateway.url}/portal/visit?")
    assert client.get(url, [("sec-fetch-mode", "cors")]).status == 401
    assert client.request("POST", url, [("cookie", f"{COOKIE}=made-up")], b"form").status == 401
    assert ask_for_websocket(client, intranet.url(WIKI, "/echo")).read_response().status == 401

    assert intranet.wiki.requests == []


def test_each_request_on_a_shared_connection_needs_its_own_hosts_cookie(intranet, protocol):
    browser = intranet.new_browser()
    for_wiki, for_shop = intranet.cookie(WIKI, browser), intranet.cookie(SHOP, browser)
    client = intranet.connect(WIKI, protocol)

    tries = [(WIKI, [for_wiki]), (WIKI, []), (SHOP, [for_wiki]), (SHOP, [for_shop]), (WIKI, [for_shop])]
    assert [client.get(intranet.url(host), cookie).status for host, cookie in tries] == [200, 303, 303, 200, 303]
    for host in PRIVATE, "localhost", "unlisted.test":
        assert_refused(intranet.gateway, client.get(intranet.url(host), [for_wiki]), "misdirected")


def test_a_published_host_is_no_proxy_and_has_none_of_the_gateways_endpoints(intranet, protocol):
    cookie = intranet.cookie(WIKI)
    client = intranet.connect(WIKI, protocol)
    credentials = [cookie, ("proxy-authorization", f"Bearer {STAFF_TOKEN}")]

    for path in "/", "/portal/", "/scim/v2/Users", "/.well-known/sallyport/routes":
        assert f"<h1>GET {path}</h1>" in client.get(intranet.url(WIKI, path), credentials).body.decode()
    assert_refused(intranet.gateway, client.try_tunnel(intranet.wiki.authority, credentials), "misdirected")


def test_a_browser_that_shares_the_portals_connection_is_told_to_open_another(lab):
    tls = {"certificate": lab.pki.certificate("gateway-as-server"), "key": lab.pki.key("gateway-as-server")}
    intranet = Intranet(lab, tls=tls)
    anonymous = intranet.gateway.client("h2", certificate=None)

    assert_refused(intranet.gateway, anonymous.get(intranet.url(WIKI), [intranet.cookie(WIKI)]), "misdirected")
    assert_refused(intranet.gateway, anonymous.get(intranet.url(PRIVATE)), "unauthenticated")


def hand_over_url(intranet, browser):
    return browser.visit(intranet.url(WIKI), until=intranet.url(WIKI, HAND_OVER)).headers["location"]


def test_a_code_works_once(intranet):
    browser = intranet.new_browser()
    url = hand_over_url(intranet, browser)

    cookie = browser.request("GET", url).headers["set-cookie"]

    assert cookie.partition("; ")[2] == "Path=/; Secure; HttpOnly; SameSite=Lax"
    assert browser.request("GET", url).status == 403


@pytest.mark.parametrize("mistake", ["another browser", "another host"])
def test_a_code_that_has_come_to_the_wrong_place_is_void(intranet, mistake):
    browser, other = intranet.new_browser(), intranet.new_browser()
    url = hand_over_url(intranet, browser)
    other.request("GET", intranet.url(WIKI))
    other.cookies[SHOP] = dict(browser.cookies[WIKI])

    refusal = other.request("GET", url.replace(WIKI, SHOP) if mistake == "another host" else url)

    assert (refusal.status, refusal.headers.all("set-cookie")) == (403, [])
    assert browser.request("GET", url).status == 403


def test_a_rename_does_not_change_how_many_websockets_a_user_may_have(lab):
    intranet = Intranet(lab, limits={"tunnels_per_identity": 1})
    client, cookie = intranet.connect(WIKI), intranet.cookie(WIKI)
    url = intranet.url(WIKI, "/echo")
    websocket = open_websocket(client, url, [cookie])

    user_command(intranet.gateway, "rename", intranet.name, "renamed@corp.example")
    websocket.abort()

    open_websocket(client, url, [cookie])
    assert ask_for_websocket(client, url, [cookie]).read_response().status == 429


def test_nobody_chooses_where_a_code_is_sent(intranet):
    browser = intranet.new_browser()
    browser.ports[4444] = intranet.gateway.port
    start, _, sealed = browser.request("GET", f"https://{WIKI}:4444/").headers["location"].partition("=")
    payload, tag = sealed.split(".")
    text = base64.urlsafe_b64decode(payload + "==")
    assert json.loads(text.removeprefix(b"visit "))["origin"] == intranet.url(WIKI, "")

    forged = base64.urlsafe_b64encode(text.replace(b"wiki.app", b"evil.app")).decode().rstrip("=")
    assert browser.request("GET", f"{start}={forged}.{tag}").status == 400


def test_cookie_and_code_do_not_reach_the_server_through_the_proxy_either(intranet):
    cookie = intranet.cookie(WIKI)
    client = client_inside(intranet.gateway.client("h2"), intranet.wiki, "h2", WIKI)

    client.get(intranet.wiki.url("/proxied"), [("cookie", "a=1"), cookie, ("cookie", "b=2")])

    assert intranet.wiki.request_for("/proxied").headers["cookie"] == "a=1; b=2"
    assert_refused(intranet.gateway, client.get(intranet.wiki.url(f"{HAND_OVER}?code=secret")), "not_allowed")


@pytest.mark.parametrize(
    ("host", "headers", "is_allowed"),
    [
        (WIKI, {}, True),
        (WIKI, {"origin": "OWN"}, True),
        (WIKI, {"origin": "null", "sec-fetch-site": "same-origin"}, True),
        (WIKI, {"origin": "null"}, False),
        (WIKI, {"sec-fetch-site": "same-site"}, False),
        (WIKI, {"origin": f"https://{WIKI}:1"}, False),
        (WIKI, {"origin": "https://partner.test"}, False),
        (SHOP, {"origin": "https://partner.test", "sec-fetch-site": "cross-site"}, True),
        (SHOP, {"origin": "http://partner.test"}, False),
    ],
)
def test_other_origins_may_only_read_unless_they_are_listed(intranet, host, headers, is_allowed):
    sent = [
        intranet.cookie(host),
        *((name, value.replace("OWN", intranet.url(host, ""))) for name, value in headers.items()),
    ]
    client = intranet.connect(host)
    expected = 200 if is_allowed else 403

    assert client.get(intranet.url(host), sent).status == 200
    assert client.request("POST", intranet.url(host), sent).status == expected
    assert ask_for_websocket(client, intranet.url(host, "/echo"), sent).read_response().status == expected


def test_a_rule_that_is_not_enforced_is_enforced_for_a_visitor(intranet):
    staff = intranet.cookie(SHOP)
    intranet.gateway.reload(servers=intranet.servers(allow="group:guests"))
    guest = intranet.cookie(SHOP, intranet.new_browser(groups=["guests"]))
    client = intranet.connect(SHOP)

    assert_refused(intranet.gateway, client.get(intranet.url(SHOP, "/admin"), [staff]), "not_allowed")
    page = Page(client.get(intranet.url(SHOP), [guest, *HTML]))

    assert (page.status, page.one("a").attributes["href"]) == (403, "mailto:help@corp.example")
    assert intranet.gateway.client("h2", certificate="bob").get(intranet.shop.url("/admin")).status == 200
    browser = Visitor(intranet.gateway)
    assert intranet.shop.authority in browser.open("/portal/sign-in").rows("refusals")


def test_the_portal_says_which_servers_are_read(intranet):
    intranet.gateway.reload(servers=[*intranet.servers(), rule(intranet.wiki)])
    intranet.new_browser()

    rows = Visitor(intranet.gateway).open("/portal/sign-in").rows("servers")

    assert [("reads" in rows[host], "Open" in rows[host]) for host in (WIKI, PRIVATE, NAME)] == [
        (True, True),
        (True, False),
        (False, False),
    ]


def disable(intranet):
    user_command(intranet.gateway, "disable", intranet.name)
    user_command(intranet.gateway, "enable", intranet.name)


def sign_out(intranet):
    visitor = Visitor(intranet.gateway)
    token = visitor.open("/portal/sign-in").one(id="account").one("input", name="token").attributes["value"]
    assert visitor.post("/portal/sign-out", token=token).status == 303


def block_a_device(intranet):
    Device(intranet.gateway, intranet.name).apply_action("block")


@pytest.mark.parametrize("end_it", [disable, sign_out, block_a_device])
def test_a_session_works_on_every_node_and_ends_on_all_for_good(lab, postgres, end_it):
    lab.database = postgres.new_database(lab)
    intranet = Intranet(lab)
    other = intranet.add_node()
    bystander = open_websocket(intranet.connect(WIKI, node=other), intranet.url(WIKI, "/echo"), [intranet.cookie(WIKI)])
    cookie = intranet.cookie(WIKI)
    clients = [intranet.connect(WIKI, node=node) for node in (intranet.gateway, other)]
    websockets = [open_websocket(client, intranet.url(WIKI, "/echo"), [cookie]) for client in clients]

    end_it(intranet)

    assert [each.read_until_closed() for each in websockets] == [b"", b""]
    assert {client.get(intranet.url(WIKI), [cookie]).status for client in clients} <= {303, 403}
    assert intranet.connect(WIKI).get(intranet.url(WIKI), [cookie]).status == 303
    assert_echoes(bystander)


def test_a_session_follows_its_users_end_date_and_its_servers_rule(intranet):
    leaving = open_websocket(intranet.connect(WIKI), intranet.url(WIKI, "/echo"), [intranet.cookie(WIKI)])
    user_command(intranet.gateway, "until", intranet.name, rfc3339(time.time() + 2))
    assert leaving.read_until_closed() == b""

    client, cookie = intranet.connect(WIKI), intranet.cookie(WIKI)
    websocket = open_websocket(client, intranet.url(WIKI, "/echo"), [cookie])
    intranet.gateway.reload(servers=intranet.servers(publish=False))

    assert websocket.read_until_closed() == b""
    assert client.get(intranet.url(WIKI), [cookie]).status == 421
    with pytest.raises(ssl.SSLCertVerificationError):
        intranet.connect(WIKI)


def test_a_blocked_version_is_refused_to_visitors_too(lab):
    intranet = Intranet(lab)
    context = device_context(lab)
    context.maximum_version = ssl.TLSVersion.TLSv1_2

    def connect():
        return TLSStream(lab.own(SocketStream.dial(intranet.gateway.port)), context, WIKI)

    old = connect()
    intranet.gateway.reload(upstream={"blocked_protocols": ["SSLv3", "TLSv1.0", "TLSv1.1", "TLSv1.2"]})

    assert old.read_until_closed() == b""
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
        connect()
