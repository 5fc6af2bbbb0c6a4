"""The scenarios that test_console.py runs in a network namespace. Its name keeps pytest from collecting it outside."""

import pytest

from harness.assertions import assert_carries_both_ways, parse_time
from harness.channels import Channel, channel_gateway
from harness.configuration import ADMIN_TOKEN, STAFF_TOKEN, change_configuration, rule, token_entry
from harness.console import MARKUP, assert_is_text, column, sign_in, visit
from harness.device_logs import UploadingDevice
from harness.devices import Device, issue_key
from harness.gateway import Gateway
from harness.origins import NAME, ClosedPort, Nghttpd, OpenSSLServer
from harness.scripted import BlackHole, Listener
from harness.termination import client_inside, terminating_gateway
from harness.tools import curl
from harness.waiting import wait_until

pytest_plugins = ["harness.console"]

SUBJECTS = "td.subject"


def test_the_token_is_asked_for_once(lab, tab):
    visit(tab, Gateway(lab), "servers")

    for wrong in (STAFF_TOKEN, "ключ"):
        tab.submit("#token", wrong)
        tab.expect("[role=alert]", ["That is not this gateway's admin token."])
    assert tab.texts("nav a") == []

    tab.submit("#token", f" {ADMIN_TOKEN} ")
    tab.expect("h1", ["Servers"])
    tab.reload()
    tab.expect("h1", ["Servers"])

    tab.click("#sign-out")
    tab.expect("h1", ["Sign in"])
    tab.reload()
    tab.expect("h1", ["Sign in"])


def test_a_replaced_token_is_asked_for_again(lab, tab):
    gateway = Gateway(lab)
    sign_in(tab, gateway)

    (gateway.file.parent / "admin.token").write_text(ADMIN_TOKEN[::-1])
    gateway.reload()

    tab.expect("[role=alert]", ["The gateway no longer accepts this token."])
    tab.submit("#token", ADMIN_TOKEN[::-1])
    tab.expect("h1", ["Overview"])


def test_it_says_that_the_api_is_off(lab, tab):
    visit(tab, Gateway(lab, admin={"token_file": None}))

    tab.submit("#token", ADMIN_TOKEN)

    tab.expect_part("[role=alert]", "The API is off")


def test_the_overview_shows_traffic_warnings_and_a_failed_reload(lab, tab):
    web = Nghttpd(lab)
    nobody = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(web, nobody)], upstream={"blocked_protocols": ["TLSv1.1"]})
    client = gateway.client("h2")
    for url in [web.url()] * 5 + ["http://unlisted.test/"] * 2 + [nobody.url()]:
        client.get(url)
    change_configuration(gateway.file, wrokers=2)
    assert gateway.admin.request("POST", "/api/v1/reload").status == 422

    sign_in(tab, gateway)

    tab.expect_part(".notice.bad", "wrokers")
    tab.expect_part(".notice.warning", "TLSv1.0")
    tab.expect(".tiles b", ["8", "2", "1", "0"])
    assert tab.each(".chart g path", "node.getAttribute('d').startsWith('M')") == [True] * 6

    first = gateway.admin.api("GET", "overview")["samples"][0]
    tab.each(".chart:first-child svg", "node.focus()")
    for _ in gateway.admin.api("GET", "overview")["samples"]:
        tab.press("ArrowLeft")
    (reading,) = tab.texts(".chart:first-child .legend b")
    assert float(reading.removesuffix("/s")) == pytest.approx(first["transactions"] / first["seconds"], rel=0.01)

    tab.click(".tiles a[href*=failed]")
    tab.expect(column("Outcome"), ["connection_refused"])


def test_transactions_are_filtered_and_a_filter_is_part_of_the_address(lab, tab):
    web = Nghttpd(lab)
    gateway = Gateway(lab, servers=[rule(web)])
    alice = gateway.client("h2")
    tina = gateway.client("h2", certificate=None, token=STAFF_TOKEN)
    alice.get(web.url())
    refusal = alice.try_tunnel("unlisted.test:443")
    tina.get("http://unlisted.test/")
    gateway.records(3)
    served = f"GET {web.url()}"
    tunnel = "CONNECT unlisted.test:443"
    refused = "GET http://unlisted.test/"

    sign_in(tab, gateway, "transactions")
    tab.expect(SUBJECTS, [refused, tunnel, served])

    for name, value, expected in [
        ("user", "tina", [refused]),
        ("server", web.authority, [served]),
        ("outcome", "refused", [refused, tunnel]),
        ("rule", NAME, [served]),
        ("id", refusal.headers["sallyport-id"], [tunnel]),
    ]:
        tab.submit(f"[name={name}]", value)
        tab.expect(SUBJECTS, expected)
        tab.submit(f"[name={name}]", "")
        tab.expect(SUBJECTS, [refused, tunnel, served])

    tab.submit("[name=outcome]", "nonsense")
    tab.expect_part("#problem", "The outcome must be")
    tab.submit("[name=outcome]", "not_allowed")
    tab.expect("#problem", [])
    tab.reload()
    tab.expect(SUBJECTS, [refused, tunnel])

    visit(tab, gateway, "transactions?kind=tunnel")
    tab.expect(SUBJECTS, [tunnel])
    assert tab.each("[name=kind]", "node.value") == ["tunnel"]


def test_the_waterfall_shows_every_attempt_to_scale(lab, tab):
    members = [BlackHole(lab), Nghttpd(lab)]
    cluster = [{"address": f"127.0.0.1:{each.port}", "priority": rank} for rank, each in enumerate(members, 1)]
    servers = [{"host": NAME, "allow": "group:staff", "cluster": cluster}]
    gateway = Gateway(lab, servers=servers, timeouts={"connect": "2s"})
    assert gateway.client("h2").get(f"https://{NAME}/").status == 200
    record = gateway.record()
    sign_in(tab, gateway, "transactions")

    tab.click(f"{SUBJECTS} button")

    tab.expect("dialog h3", ["Attempt 1 of 2", "Attempt 2 of 2"])
    first, second = (f"dialog section:nth-of-type({number})" for number in (1, 2))
    assert tab.texts(f"{first} li > :first-child")[-1] == "Connect\nunfinished"
    assert tab.texts(f"{second} li > :first-child")[-5:] == ["Connect", "TLS", "Request", "Wait", "Response"]
    assert "TLSv1.3" in tab.texts(second)[0]

    def share(attempt, date):
        elapsed = parse_time(record["transactionMetrics"][attempt][date]) - parse_time(record["taskInterval"]["start"])
        return pytest.approx(elapsed.total_seconds() / record["taskInterval"]["duration"], abs=0.005)

    track, stalled, tls = map(tab.box, [f"{first} li:first-child .track", "dialog .unfinished", "dialog [title^=TLS]"])
    assert (stalled["left"] - track["left"]) / track["width"] == share(0, "connectStartDate")
    assert (stalled["right"] - track["left"]) / track["width"] == share(1, "fetchStartDate")
    assert (tls["left"] - track["left"]) / track["width"] == share(1, "secureConnectionStartDate")


def test_the_keyboard_keeps_its_place_while_rows_arrive(lab, tab):
    gateway = Gateway(lab)
    client = gateway.client("h2")
    client.get("http://unlisted.test/old")
    sign_in(tab, gateway, "transactions")
    tab.expect(SUBJECTS, ["GET http://unlisted.test/old"])

    wait_until(lambda: tab.press("Tab") or tab.texts("td :focus"), "the focus to reach a row")
    client.get("http://unlisted.test/new")
    tab.expect(SUBJECTS, ["GET http://unlisted.test/new", "GET http://unlisted.test/old"])

    tab.press("Enter")
    tab.expect("dialog h2", ["GET http://unlisted.test/old"])
    tab.press("Escape")
    tab.expect(":focus", ["GET http://unlisted.test/old"])


def test_a_tunnels_handshake_is_shown_as_that_and_is_no_requests_wait(lab, tab):
    origin = Nghttpd(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    curl(gateway, origin.url()).check_returncode()
    gateway.record()
    sign_in(tab, gateway, "transactions")

    tab.click(f"{SUBJECTS} button")

    tab.expect_part("dialog", "Handshake")
    assert tab.texts("dialog li > :first-child")[-2:] == ["Handshake", "Open"]


def test_a_tunnel_that_is_read_is_marked_and_its_requests_name_it(lab, tab):
    origin = Nghttpd(lab)
    gateway = terminating_gateway(lab, rule(origin))
    client = client_inside(gateway.client("h2"), origin, "http/1.1")
    client.get(origin.url())
    sign_in(tab, gateway, "tunnels")
    tab.expect(column("TLS"), ["read by the gateway"])

    client.stream.finish()
    gateway.records(2)
    for kind, text in ("tunnel", "tunnel, read by the gateway"), ("request", client.tunnel_id):
        visit(tab, gateway, f"transactions?kind={kind}")
        tab.expect_part(SUBJECTS, "CONNECT" if kind == "tunnel" else "GET")
        tab.click(f"{SUBJECTS} button")
        tab.expect_part("dialog dl", text)
        tab.click("dialog [value=done]")


def test_a_tunnel_is_closed_once_that_is_confirmed(lab, tab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    spared = gateway.client("h2").tunnel(origin.authority)
    spared_peer = origin.accept()
    tina = gateway.client("h2", certificate=None, token=STAFF_TOKEN)
    doomed = tina.tunnel(origin.authority)
    doomed_peer = origin.accept()
    sign_in(tab, gateway, "tunnels")
    tab.expect(".summary", ["2 open tunnels"])

    tab.click("button[aria-label*=alice]")
    tab.click("dialog [value=keep]")
    tab.click("button[aria-label*=tina]")
    assert_carries_both_ways(doomed, doomed_peer)
    tab.click("dialog [value=end]")

    tab.expect(".notice", [f"Closed the tunnel of tina to {origin.authority}."])
    tab.expect(".summary", ["1 open tunnel"])
    assert doomed_peer.read_until_closed() == b""
    assert (gateway.record()["user"], gateway.record()["outcome"]) == ("tina", "revoked")
    assert_carries_both_ways(spared, spared_peer)


def test_failing_servers_and_old_versions_come_first(lab, tab):
    modern = Nghttpd(lab)
    old = OpenSSLServer(lab, "-tls1")
    down = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(modern, old, down)], upstream={"blocked_protocols": ["SSLv3"]})
    client = gateway.client("h2")
    assert [client.get(origin.url()).status for origin in (down, old, modern)] == [502, 200, 200]

    sign_in(tab, gateway, "servers")

    tab.expect(f"{SUBJECTS} a", [down.authority, old.authority, modern.authority])
    assert tab.texts(column("Health")) == ["failing", "healthy", "healthy"]
    assert tab.texts(f"{column('TLS versions')} .badge") == ["TLSv1.0 deprecated", "TLSv1.3"]
    assert tab.texts(column("Last failure"))[0].startswith("connection_refused")

    tab.click(".tiles .warning")
    tab.expect(f"{SUBJECTS} a", [old.authority])
    tab.click(f"{SUBJECTS} a")
    tab.click(".links a[href^='#transactions']")
    tab.expect(SUBJECTS, [f"GET {old.url()}"])


def test_markup_from_a_client_stays_text(lab, tab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], clients={"tokens": [token_entry(STAFF_TOKEN, MARKUP)]})
    client = gateway.client("h2", certificate=None, token=STAFF_TOKEN)
    client.get(f"http://unlisted.test/{MARKUP}")
    client.tunnel(origin.authority)

    sign_in(tab, gateway, "transactions")
    assert_is_text(tab, SUBJECTS)
    assert_is_text(tab, column("User"))
    tab.click(f"{SUBJECTS} button")
    assert_is_text(tab, "dialog h2")
    assert_is_text(tab, "dialog dd")

    visit(tab, gateway, f"tunnels?user={MARKUP}")
    tab.click("button[aria-label^=Close]")
    assert_is_text(tab, "dialog p")


def test_every_page_fits_a_phone_and_follows_the_dark_scheme(lab, tab):
    origin = Listener(lab)
    gateway = channel_gateway(lab, servers=[rule(origin)])
    Channel(Device(gateway, "long" * 60, app="long" * 60), name="long" * 60)
    gateway.reload(registry={"device_logs": True})
    UploadingDevice(gateway, "long" * 60, app="long" * 60).upload("u", b"text\n")
    issue_key(gateway, "long" * 60)
    client = gateway.client("h2")
    client.get(f"http://unlisted.test/{'long' * 200}")
    client.tunnel(origin.authority)
    sign_in(tab, gateway)
    (light,) = tab.each("body", "getComputedStyle(node).backgroundColor")

    tab.emulate(360, 700, "dark")

    assert tab.each("body", "getComputedStyle(node).backgroundColor") != [light]
    for title in tab.texts("nav a"):
        tab.click(f"nav a[href='#{title.lower()}']")
        tab.expect("h1", [title])
        wait_until(lambda: tab.texts("tbody tr, .tiles a"), "the page's data")
        assert tab.each("html", "node.scrollWidth - node.clientWidth") == [0]


def test_an_outage_is_shown_until_the_gateway_is_back(lab, tab):
    gateway = Gateway(lab)
    sign_in(tab, gateway, "tunnels")
    tab.expect(".summary", ["0 open tunnels"])

    gateway.stop()
    tab.expect_part("#problem", "The gateway cannot be reached. This page is from ")

    Gateway(lab, admin={"listen": f"127.0.0.1:{gateway.admin.port}"})
    tab.expect("#problem", [])
