"""The portal: what it shows to whom, what it changes, and what keeps its pages safe on the internet."""

import base64
import hashlib
import itertools
import json
import time
from pathlib import Path

import pytest

from harness.assertions import parse_time
from harness.clock import DAY, ShiftedClock
from harness.commands import command
from harness.configuration import rule, token_entry, write_configuration
from harness.devices import APP, Device, authority, registry_gateway, try_activation
from harness.gateway import Gateway
from harness.isolation import run_isolated
from harness.lab import Lab
from harness.portal import Page, Visitor
from harness.processes import run
from harness.provider import Provider, sign_in_gateway
from harness.scripted import Listener
from harness.vouching import APPS, states_of, vouched_device

SUPPORT = "mailto:help@corp.example?subject=Access"
MARKUP = "<img/src=x/onerror=alert(1)>\"'&amp;<\u0338i>"
NOT_ALLOWED = "You are not allowed to reach this server on this port."
SERVERS = [
    {"host": "wiki.corp.test", "allow": "group:staff"},
    {"host": "payroll.corp.test", "ports": 443, "allow": "group:hr"},
    {"host": "git.corp.test", "ports": [22, "8000-8010"], "allow": "group:staff", "except": "group:interns"},
    {"host": "trial.corp.test", "allow": "group:hr", "enforce": False},
    {"host": "*.docs.corp.test", "allow": "everyone"},
    {"host": "mail.corp.test", "allow": f"app:{APP}"},
    {"host": "old.retired.test", "allow": "everyone"},
    {"host": "*.sub.retired.test", "allow": "everyone"},
    {"host": "secure.corp.test", "allow": "group:staff", "tls": "required"},
    {"host": "127.8.0.0/16", "allow": "group:staff"},
]
OPEN_TO_STAFF = ["wiki.corp.test", "git.corp.test", "trial.corp.test", "*.docs.corp.test"]
OPEN_TO_STAFF += ["secure.corp.test", "127.8.0.0/16"]

_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def provider(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("portal"), pki) as lab:
        yield Provider(lab)


@pytest.fixture(scope="module")
def gateway(provider):
    """A gateway that the scenarios share, each with users of its own."""
    settings = {"servers": SERVERS, "deny": ["*.retired.test", "127.8.0.0/24"], "portal": {"support": SUPPORT}}
    tokens = [token_entry("linked-token-of-the-portal-tests", "lina@corp.example", directory=True)]
    tokens += [token_entry("other-token-of-the-portal-tests", "lina@corp.example")]
    limits = {"recent_transactions": 10}
    return sign_in_gateway(provider.lab, provider, clients={"tokens": tokens}, limits=limits, **settings)


class Person(Visitor):
    """A new user, who has signed in."""

    def __init__(self, gateway, provider, groups=("staff",), **options):
        super().__init__(gateway)
        self.gateway = gateway
        self.name = f"person{next(_numbers)}"
        self.user = options.get("email", f"{self.name}@corp.example")
        self.sign_in(provider, self.name, groups, **options)

    def new_device(self, **claims):
        return Device(self.gateway, self.user, groups=(), **claims)


@pytest.fixture
def erin(gateway, provider):
    return Person(gateway, provider)


def refuse(gateway, client, url):
    """Makes a request that is refused, and returns its id once it is recorded."""
    response = client.get(url)
    assert response.status == 403
    gateway.wait_for_pending_reads()
    return response.headers["sallyport-id"]


def state_of(gateway, device):
    return gateway.admin.api("GET", f"devices/{device.id}")["state"]


def keys_of(gateway, user):
    return gateway.admin.api("GET", f"access-keys?user={user}")["accessKeys"]


def test_a_stranger_is_offered_the_sign_in_and_told_nothing(gateway):
    for path in ("/", "/portal", "/portal/"):
        page = Visitor(gateway).open(path)

        assert (page.status, page.title) == (200, "Welcome")
        assert page.one(id="sign-in").attributes["href"] == "/portal/sign-in"
        assert page.one("a", href=SUPPORT).text == "help@corp.example"
        assert "corp.test" not in page.text


def test_the_page_says_who_i_am(gateway, provider):
    me = Person(gateway, provider, ["staff", "hr"])
    gateway.admin.api("PATCH", f"users/{me.user}", {"until": "2099-03-04T17:00:00Z"})

    account = me.open().one(id="account")

    assert account.one("h2").text == me.user
    assert [each.text for each in account.all("dd")] == ["hr staff", "2099-03-04 17:00 UTC"]


def test_the_servers_follow_allow_except_deny_and_enforce(gateway, provider, erin):
    intern = Person(gateway, provider, ["staff", "Interns"])

    servers = erin.open().rows("servers")

    assert list(servers) == OPEN_TO_STAFF
    assert servers["git.corp.test"].endswith("ports 22, 8000\N{EN DASH}8010")
    assert list(intern.open().rows("servers")) == [each for each in OPEN_TO_STAFF if each != "git.corp.test"]


def test_a_server_that_only_one_device_may_reach_says_so(gateway, erin):
    erin.new_device(name="Phone")
    Device(gateway, erin.user, groups=["hr"], name="Desk", app="com.example.other")

    servers = erin.open().rows("servers")

    assert servers["mail.corp.test"].endswith("Only from Phone")
    assert servers["payroll.corp.test"].endswith("Only from Desk")
    assert "Only" not in servers["wiki.corp.test"]


def test_udp_ports_are_listed_as_such(lab):
    voice = {"host": "voice.test", "udp_ports": 3478, "allow": "group:staff"}
    servers = [voice, voice | {"host": "dns.test", "ports": 53, "udp_ports": [53, 5353]}]
    gateway = registry_gateway(lab, portal={"support": SUPPORT}, servers=servers)

    rows = Visitor(gateway, "alice").open().rows("servers")

    assert rows == {"voice.test": "voice.testUDP port 3478", "dns.test": "dns.testport 53; UDP ports 53, 5353"}


def test_a_long_list_of_servers_is_cut_short(lab):
    servers = [{"host": f"host{number}.test", "allow": "everyone"} for number in range(201)]
    page = Visitor(registry_gateway(lab, servers=servers, portal={}), "alice").open()

    assert len(page.rows("servers")) == 200
    assert "cut short" in page.one(id="servers").text


def test_my_devices_are_listed_and_nobody_elses(gateway, provider, erin):
    laptop = erin.new_device(name="Laptop", os="Debian 13")
    erin.new_device(name="Tablet").apply_action("lock")
    Person(gateway, provider).new_device(name="Another's")
    laptop.view()

    # The lock has ended her sessions.
    devices = erin.sign_in(provider, erin.name).open().rows("devices")

    assert devices.keys() == {"Laptop", "Tablet"}
    assert all(part in devices["Laptop"] for part in ("Active", "Debian 13", laptop.id, "Last seen just now"))
    assert "Locked" in devices["Tablet"]


def test_an_added_device_has_its_name_and_the_deadline_of_the_sign_in(gateway, provider):
    before = int(time.time())
    me = Person(gateway, provider)
    after = time.time()

    key = me.new_key(name="Work phone")

    (issued,) = keys_of(gateway, me.user)
    assert (parse_time(issued["expires"]) - parse_time(issued["created"])).total_seconds() == 600
    response = try_activation(gateway, key, user=me.user)
    device = gateway.admin.api("GET", f"devices/{json.loads(response.body)['device']}")
    assert (device["name"], device["groups"], device["ownGroups"]) == ("Work phone", ["staff"], [])
    assert before <= parse_time(device["signInBy"]).timestamp() - 7 * DAY <= after
    assert f"by {device['signInBy'][:16].replace('T', ' ')} UTC" in me.open().rows("devices")["Work phone"]
    assert try_activation(gateway, key, user=me.user).status == 403


def test_adding_a_device_needs_a_fresh_sign_in(gateway, provider):
    me = Person(gateway, provider, query="", auth_time=int(time.time()) - 400)

    assert me.open().one(id="add-device").all("form") == []
    page = Page(me.post("/portal/devices"))

    assert page.status == 403
    assert page.one(id="sign-in-again").attributes["href"] == "/portal/sign-in?fresh=1"
    assert keys_of(gateway, me.user) == []


def test_unused_keys_and_their_rate_are_bounded_for_each_user(gateway, provider, erin):
    device = erin.new_device()

    statuses = [erin.post("/portal/devices").status for _ in range(20)]

    assert statuses[:10] == [200] * 5 + [409] * 5
    assert 429 in statuses
    assert [key["state"] for key in keys_of(gateway, erin.user)].count("unused") == 5
    assert Person(gateway, provider).new_key()
    assert erin.post(f"/portal/devices/{device.id}/lost").status == 200


def test_a_key_is_bound_to_an_app_that_the_user_may_use(lab, provider):
    apps = [{"id": APP, "allow": "group:staff"}, {"id": "com.example.payroll", "allow": "group:hr"}]
    gateway = sign_in_gateway(lab, provider, apps=apps)
    me = Person(gateway, provider)

    assert [option.text for option in me.open().all("option")] == [APP]
    assert [me.post("/portal/devices", app=app).status for app in ("com.example.payroll", None)] == [403, 403]
    page = Page(me.post("/portal/devices", app=APP))

    assert f"--app {APP} " in page.one(id="command").text
    assert [key["app"] for key in keys_of(gateway, me.user)] == [APP]


def test_a_session_stops_being_fresh_and_a_device_asks_for_a_sign_in(lab, provider):
    clock = ShiftedClock(lab)
    gateway = sign_in_gateway(lab, provider, oidc={"reauthenticate": "1h"}, environment=clock.environment)
    me = Person(gateway, provider)
    assert try_activation(gateway, me.new_key(name="Phone"), user=me.user).status == 200

    clock.set(3700)

    assert me.post("/portal/devices").status == 403
    assert "Needs a sign-in" in me.open().rows("devices")["Phone"]


@pytest.mark.usefixtures("either_database")
def test_a_lost_device_is_blocked_with_the_other_apps_on_its_machine(lab, provider):
    gateway = sign_in_gateway(lab, provider, apps=APPS)
    me = Person(gateway, provider)
    voucher = Device(gateway, me.user)
    vouched = vouched_device(voucher)
    elsewhere = Device(gateway, me.user)

    me.post(f"/portal/devices/{vouched.id}/lost")

    assert states_of(voucher, vouched, elsewhere) == ["blocked", "blocked", "active"]


def test_a_lost_device_is_blocked_and_my_sessions_and_keys_end(lab, provider):
    origin = Listener(lab)
    gateway = sign_in_gateway(lab, provider, servers=[rule(origin)])
    me = Person(gateway, provider)
    elsewhere = Visitor(gateway).sign_in(provider, me.name)
    lost, kept = me.new_device(name="Laptop"), me.new_device(name="Phone")
    tunnel, _ = lost.tunnel(origin)
    key = elsewhere.new_key()

    assert me.open(f"/portal/devices/{lost.id}/lost").one("h2").text == "Laptop"
    assert state_of(gateway, lost) == "active"
    assert Page(me.post(f"/portal/devices/{lost.id}/lost")).title == "The device is blocked"

    assert tunnel.read_until_closed() == b""
    assert (state_of(gateway, lost), state_of(gateway, kept)) == ("blocked", "active")
    assert me.open().title == elsewhere.open().title == "Welcome"
    assert try_activation(gateway, key, user=me.user).status == 403
    entries = [each for each in gateway.admin.api("GET", "audit")["entries"] if each["subject"] == lost.id]
    (report,) = [each for each in entries if each["action"] == "device.lost"]
    assert (report["actor"], report["detail"]) == ("portal", f"reported by {me.user}, from 127.0.0.1")


def test_i_can_report_only_my_own_devices(gateway, provider, erin):
    other = Person(gateway, provider).new_device()
    paths = [f"/portal/devices/{device}/lost" for device in (other.id, "absent", "%00%ff")]

    answers = [erin.post(path) for path in paths] + [erin.open(path).response for path in paths]

    assert {(answer.status, answer.body) for answer in answers} == {(404, answers[0].body)}
    assert state_of(gateway, other) == "active"
    assert erin.open().title == "Your access"


def test_signing_out_ends_the_session_on_the_gateway_too(erin):
    cookies = dict(erin.browser.cookies["localhost"])

    response = erin.post("/portal/sign-out?next=https://elsewhere.test/", next="https://elsewhere.test/")

    assert (response.status, response.headers["location"]) == (303, "/portal/")
    assert "__Host-sallyport-session" in cookies.keys() - erin.browser.cookies["localhost"].keys()
    erin.browser.cookies["localhost"] = cookies
    assert erin.open().title == "Welcome"


def test_a_refusal_has_its_server_reason_and_whom_to_ask(gateway, erin):
    client = erin.new_device(name="Laptop").client()
    urls = ["http://payroll.corp.test:443/", "http://absent.test/", "http://old.retired.test/"]
    urls += ["http://wiki.corp.test:81/", "http://secure.corp.test/secret?query"]
    ids = [refuse(gateway, client, url) for url in urls]

    page = erin.open()

    rows = page.one(id="refusals").all("li")[::-1]
    servers = ["payroll.corp.test:443", "absent.test:80", "old.retired.test:80", "wiki.corp.test:81"]
    assert [row.one("b").text for row in rows] == [*servers, "secure.corp.test:80"]
    assert [row.one("p").text for row in rows[:4]] == [NOT_ALLOWED] * 4
    assert "Use https://" in rows[4].one("p").text
    assert [row.one("code").text for row in rows] == ids
    assert all("Laptop" in row.text and row.one("time") for row in rows)
    assert page.one(id="refusals").one("a").attributes["href"] == SUPPORT
    assert "only the gateway node" in page.one(id="refusals").text
    assert "secret" not in page.text


def test_a_refusal_outlasts_other_traffic_and_its_own_repeats(gateway, provider, erin):
    device = erin.new_device()
    other = Person(gateway, provider)
    busy = other.new_device().client()
    assert device.client().send("CONNECT", "first.test:443").whole_response().status == 403

    for number in range(30):
        busy.get(f"http://host{number}.test/")
        # Each connection goes to a random worker.
        device.client("http/1.1").get("http://retried.test/")
    gateway.wait_for_pending_reads()

    mine = erin.open().rows("refusals")
    assert list(mine) == ["retried.test:80", "first.test:443"]
    assert "30 times" in mine["retried.test:80"]
    assert list(other.open().rows("refusals")) == [f"host{number}.test:80" for number in range(29, 19, -1)]


def test_a_tokens_refusals_are_the_users_only_if_it_is_linked(gateway, provider):
    lina = Visitor(gateway).sign_in(provider, "lina")
    for kind in ("linked", "other"):
        client = gateway.client("h2", certificate=None, token=f"{kind}-token-of-the-portal-tests")
        refuse(gateway, client, f"http://{kind}.test/")

    assert list(lina.open().rows("refusals")) == ["linked.test:80"]


def test_a_devices_certificate_shows_the_page_and_changes_nothing(gateway, erin):
    device = erin.new_device(name="Laptop")
    visitor = Visitor(gateway, device.name)

    page = visitor.open()

    assert page.one(id="account").one("h2").text == erin.user
    assert "This device" in page.rows("devices")["Laptop"]
    assert "mail.corp.test" in page.rows("servers")
    assert page.all("form") == []
    for path in ("/portal/devices", f"/portal/devices/{device.id}/lost", "/portal/sign-out"):
        assert visitor.post(path, token=erin.token).status == 403
    assert state_of(gateway, device) == "active"
    assert len(keys_of(gateway, erin.user)) == 1


def test_an_outside_certificate_sees_nothing_of_a_namesake(gateway, provider):
    namesake = Person(gateway, provider, ["staff", "hr"], email="alice@corp.example")
    refuse(gateway, namesake.new_device(name="Laptop").client(), "http://namesakes.test/")
    refuse(gateway, gateway.client("h2"), "http://own.test/")

    page = Visitor(gateway, "alice").open()

    assert page.one(id="account").one("h2").text == "alice@corp.example"
    assert list(page.rows("servers")) == OPEN_TO_STAFF
    assert list(page.rows("refusals")) == ["own.test:80"]
    assert page.all(id="devices") == []
    assert list(namesake.open().rows("refusals")) == ["namesakes.test:80"]


def test_a_linked_outside_certificate_sees_its_users_devices(lab):
    clients = {"ca": [{"file": lab.pki.certificate("clients-ca"), "directory": True}]}
    gateway = registry_gateway(lab, clients=clients, portal={})
    Device(gateway, "alice@corp.example", name="Laptop")

    assert list(Visitor(gateway, "alice").open().rows("devices")) == ["Laptop"]


@pytest.mark.parametrize("action", ["block", "lock", "wipe"])
def test_a_refused_device_sees_its_reason_and_no_more(gateway, erin, action):
    device = erin.new_device()
    erin.new_device(name="Phone")
    device.apply_action(action)

    page = Visitor(gateway, device.name).open()

    assert f" {action.removesuffix('e')}ed" in page.one(id="notice").text
    assert page.one(id="notice").one("a").attributes["href"] == SUPPORT
    assert not any(part in page.text for part in ("Phone", "corp.test", erin.user))


def test_a_disabled_user_has_no_page(gateway, erin):
    device = erin.new_device()

    gateway.admin.api("POST", f"users/{erin.user}/disable")

    assert erin.open().title == "Welcome"
    assert "account is disabled" in Visitor(gateway, device.name).open().one(id="notice").text


def test_a_change_needs_the_token_and_the_portals_own_origin(gateway, provider, erin):
    device = erin.new_device()
    foreign = [{"Origin": origin} for origin in ("https://elsewhere.test", "https://localhost", "null")]
    foreign += [{"Origin": erin.origin, "Sec-Fetch-Site": site} for site in ("cross-site", "same-site", "none")]
    tokens = [None, "", erin.token[:-1], Person(gateway, provider).token]

    for path in ("/portal/devices", f"/portal/devices/{device.id}/lost", "/portal/sign-out"):
        assert {erin.post(path, headers).status for headers in foreign} == {403}
        assert {erin.post(path, token=token).status for token in tokens} == {403}
        assert erin.post(f"{path}?token={erin.token}", token=None).status == 403
        assert erin.post(path, padding="x" * 9000).status == 413
    for path in ("/portal/devices", "/portal/sign-out"):
        assert erin.open(f"{path}?token={erin.token}").status == 405

    assert state_of(gateway, device) == "active"
    assert len(keys_of(gateway, erin.user)) == 1
    assert erin.post("/portal/devices", headers={}).status == 200


def test_every_page_has_the_security_headers_and_no_script(gateway, erin):
    device = erin.new_device()
    pages = [Visitor(gateway).open(), erin.open(), erin.open("/portal/absent"), erin.open("/portal/callback")]
    pages += [erin.open(f"/portal/devices/{device.id}/lost"), Page(erin.post("/portal/devices"))]

    for page in pages:
        headers = page.response.headers
        style = base64.b64encode(hashlib.sha256(page.one("style").children[0].encode()).digest()).decode()
        assert dict(each.split(" ", 1) for each in headers["content-security-policy"].split("; ")) == {
            **dict.fromkeys(["default-src", "base-uri", "frame-ancestors"], "'none'"),
            "style-src": f"'sha256-{style}'",
            "img-src": "data:",
            "form-action": "'self'",
        }
        names = ("x-frame-options", "x-content-type-options", "cache-control", "referrer-policy")
        assert [headers[name] for name in names] == ["DENY", "nosniff", "no-store", "same-origin"]
        assert page.all("script") == []
    assert all(name.startswith("__Host-") for name in erin.browser.cookies["localhost"])


def test_the_device_endpoints_still_refuse_the_portals_pages(gateway, erin):
    visitor = Visitor(gateway, erin.new_device().name)
    url = f"{visitor.origin}/.well-known/sallyport/configuration"

    assert visitor.browser.request("GET", url).status == 200
    for header in ({"Origin": visitor.origin}, {"Sec-Fetch-Site": "same-origin"}):
        assert visitor.browser.request("GET", url, headers=header).status == 403


def test_names_stay_text(gateway, provider):
    me = Person(gateway, provider, ["staff", MARKUP], email=f"{MARKUP}@corp.example")
    device = me.new_device(name=MARKUP, os=MARKUP)
    refuse(gateway, device.client(), "http://absent.test/")
    lost = f"/portal/devices/{device.id}/lost"

    for page in (me.open(), Page(me.post("/portal/devices", name=MARKUP)), me.open(lost), Page(me.post(lost))):
        assert MARKUP in page.one("main").text
        assert b"<img" not in page.response.body
        assert "<\u0338".encode() not in page.response.body


@pytest.mark.parametrize("shell", ["sh", "zsh", "fish"])
def test_a_name_is_one_word_of_the_command_line(gateway, provider, shell):
    me = Person(gateway, provider, email=f"--o'\u0301 $(echo x) \\'; echo `y` {shell}@corp.example")
    line = Page(me.post("/portal/devices")).one(id="command").text

    words = run(shell, "-c", line.replace("sallyport activate", r"printf '%s\n'", 1)).stdout.splitlines()

    assert words[:3] == ["--gateway", gateway.url, f"--user={me.user}"]
    assert len(words) == 9


def test_the_portal_is_served_over_http2(gateway):
    response = gateway.client("h2").get(f"{gateway.url}/portal/")

    assert Page(response).title == "Your access"


def test_a_browser_may_leave_before_its_page_is_ready(gateway, erin):
    cookie = "; ".join(map("=".join, erin.browser.cookies["localhost"].items()))
    request = f"GET /portal/ HTTP/1.1\r\nHost: localhost\r\nCookie: {cookie}\r\n\r\n".encode()
    for _ in range(10):
        connection = gateway.client("http/1.1").dial()
        connection.send(request)
        connection.close()

    assert erin.open().title == "Your access"


def test_without_a_provider_the_page_explains_how_to_get_in(lab):
    gateway = registry_gateway(lab, public_url="https://gateway.corp.test", portal={"support": "tel:+15550100"})

    page = Visitor(gateway).open()

    assert "Ask +15550100 for an access key" in page.one(id="access").text
    assert "sallyport activate --gateway https://gateway.corp.test " in page.one("pre").text
    assert page.all(id="sign-in") == Visitor(gateway, "alice").open().all(id="sign-in") == []


def test_a_gateway_without_the_keys_has_no_portal(lab):
    visitor = Visitor(Gateway(lab))

    assert visitor.browser.request("GET", f"{visitor.origin}/").status == 400


@pytest.mark.parametrize("url", ["javascript:alert(1)", "http://help.test", "help@corp.example", "tel:", "tel:1 2"])
def test_the_support_address_must_be_a_safe_url(lab, url):
    registry = {"database": "registry.db", "ca": authority(lab)}

    result = command(write_configuration(lab, registry=registry, portal={"support": url}), "check")

    assert result.returncode != 0
    assert "portal.support" in result.stderr


@pytest.mark.cpu_heavy
@pytest.mark.timeout(180)
def test_signing_in_through_a_real_provider_in_chromium(tmp_path):
    assert run_isolated(Path(__file__).with_name("isolated_real_provider.py"), tmp_path / "isolated") == 0
