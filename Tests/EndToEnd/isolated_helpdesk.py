"""Calls to the helpdesk, walked through in the console. test_console.py runs these scenarios in a network namespace."""

import time

from harness.configuration import on_loopback, rule
from harness.console import MARKUP, assert_is_text, column, confirm_action, search, sign_in, take_keys, visit
from harness.devices import Device, issue_key, try_activation
from harness.gateway import Gateway
from harness.helpdesk import HELPDESK_TOKEN, helpdesk_gateway
from harness.origins import ClosedPort
from harness.scripted import Http1Origin, Listener

pytest_plugins = ["harness.console"]

ANNA = "anna.schmidt@corp.example"
WIKI = "wiki.corp.example"
PAYROLL = "payroll.corp.example"
BUTTONS = "#page .buttons button"


def company(lab, servers, **admin):
    """Returns a gateway whose user Anna has a laptop, and that laptop."""
    gateway = helpdesk_gateway(lab, admin, servers=servers, dns=on_loopback(WIKI, PAYROLL))
    listed = [{"user": user, "groups": ["sales", "staff"]} for user in (ANNA, "johanna.berg@corp.example", "bob")]
    gateway.admin.api("POST", "user-syncs", {"users": listed})
    return gateway, Device(gateway, ANNA, [], name="Anna's ThinkPad", os="Debian 13")


def test_i_lost_my_laptop(lab, tab):
    origin = Listener(lab)
    gateway, laptop = company(lab, [rule(origin, host=WIKI)])
    phone = Device(gateway, ANNA, [], name="iPhone", os="iOS 18")
    laptop.client().tunnel(f"{WIKI}:{origin.port}")
    peer = origin.accept()
    sign_in(tab, gateway, token=HELPDESK_TOKEN)

    search(tab, "anna")
    tab.expect(".people td.subject", [ANNA, "johanna.berg@corp.example"])
    assert tab.texts(BUTTONS) == []
    tab.click(".people tr:first-child a")
    tab.expect("h1", [ANNA])
    tab.expect(BUTTONS, ["Issue key", "Block all devices", "Block", "Block"])
    tab.expect(".groups tbody tr", ["sales\ta CSV list", "staff\ta CSV list"])
    assert tab.texts(f"tr:has([aria-label*=ThinkPad]) {column('Last seen')} span") == ["just now"]

    confirm_action(tab, "Block the device “Anna")
    tab.expect(BUTTONS, ["Issue key", "Block all devices", "Block"])
    assert peer.read_until_closed() == b""
    assert [each.view()["state"] for each in (laptop, phone)] == ["blocked", "active"]

    confirm_action(tab, "Issue an access key")
    (key,) = take_keys(tab)
    tab.expect(".keys button", ["Revoke"])
    assert try_activation(gateway, key, user=ANNA, name="Spare laptop").status == 200

    tab.click(".links a[href^='#audit']")
    tab.expect_part(column("Action"), "device.block")
    assert tab.texts(column("Action"))[:3] == ["device.activate", "access-key.new", "device.block"]
    assert tab.texts(column("Who"))[:3] == ["device", "hank", "hank"]


def test_the_wiki_is_slow(lab, tab):
    origin = Http1Origin(lab)
    gateway, laptop = company(lab, [rule(origin, host=WIKI)])
    requests = [each.client().send("GET", origin.url(host=WIKI)) for each in (laptop, Device(gateway, "bob", []))]
    served = [origin.next_exchange() for _ in requests]
    for exchange in served:
        exchange.read_request()
    # A wait counts as slow from a second on.
    time.sleep(1)
    for exchange in served:
        exchange.respond()
    gateway.records(2)
    sign_in(tab, gateway, token=HELPDESK_TOKEN)

    search(tab, origin.url("/Main_Page", host=WIKI))
    tab.expect(".servers td", [WIKI])
    search(tab, "wiki")
    tab.expect("h1", ["Search for “wiki”"])
    tab.click(".servers a")
    tab.expect(".slow .summary", ["These are from 2 different people."])
    assert tab.texts(".user .badge, .history > h2") == ["answers", "The last 30 days"]

    tab.click(".slow a[href*=anna]")
    tab.expect("h1", [ANNA])
    tab.click(".slow .why")
    tab.expect_part("dialog", "waiting for the server to answer, so the server itself is slow")
    tab.expect_part("dialog dl", "Anna's ThinkPad")


def test_i_get_an_error(lab, tab):
    origin = Listener(lab)
    servers = [rule(origin, host=PAYROLL, allow=["group:hr", "group:finance"], **{"except": ["group:interns"]})]
    gateway, laptop = company(lab, servers)
    reference = laptop.client().get(origin.url(host=PAYROLL)).headers["sallyport-id"]
    gateway.record()
    # The call comes the next morning.
    gateway.stop()
    gateway = helpdesk_gateway(lab, servers=servers, dns=on_loopback(PAYROLL))
    sign_in(tab, gateway, token=HELPDESK_TOKEN)

    search(tab, reference[:6].upper())
    tab.expect(f".references {column('Person')}", [ANNA])
    tab.click(".references .why")
    tab.expect(".side.groups li", ["sales", "staff"])
    tab.expect(".side.rule li", ["finance", "hr", "interns"])
    tab.expect(".present .notice b", ["It would still be refused."])
    tab.click("dialog [value=done]")

    gateway.admin.api("PATCH", f"users/{ANNA}/groups", {"add": ["hr"]})
    tab.click(".references a[href*=anna]")
    tab.click(".refusals .why")
    tab.expect(".present .notice b", ["The rules allow it now."])
    tab.expect(".side.groups small", ["Added since: hr"])


def test_why_explains_other_refusals_and_failures(lab, tab):
    down = ClosedPort(lab)
    gateway, laptop = company(lab, [rule(down, host=WIKI, **{"except": ["user:bob"]})])
    bob = Device(gateway, "bob", [])
    responses = [
        (laptop.client().get(down.url(host=WIKI)), "The server is down"),
        (laptop.client().get(f"http://{WIKI}/"), f"It opens only {down.port}, and not 80."),
        (laptop.client().try_tunnel("unlisted.test:443"), "No rule lists this server, for anybody."),
        (bob.client().get(down.url(host=WIKI)), "user:bob applies"),
        (gateway.client("h2", certificate=None).get(down.url(host=WIKI)), "No valid credentials"),
    ]
    lost = Device(gateway, ANNA, [])
    lost.apply_action("block")
    responses.append((lost.client().get(down.url(host=WIKI)), "The device is blocked now."))
    gateway.records(len(responses))
    sign_in(tab, gateway, token=HELPDESK_TOKEN)

    for response, text in responses:
        visit(tab, gateway, f"transactions?id={response.headers['sallyport-id']}")
        tab.expect("dialog", [])
        tab.click("td .why")
        tab.expect_part("dialog", text)


def test_the_overview_names_failing_servers_and_reaches_back_30_days(lab, tab):
    down = ClosedPort(lab)
    gateway, laptop = company(lab, [rule(down, host=WIKI)])
    for url in (down.url(host=WIKI), down.url(host=WIKI), "http://unlisted.test/"):
        laptop.client().get(url)
    gateway.records(3)
    sign_in(tab, gateway)
    tab.expect(".failing :is(a, .badge)", [f"{WIKI}:{down.port}", "failing"])

    gateway.stop()
    sign_in(tab, helpdesk_gateway(lab), "overview?period=30d")

    tab.expect(".tiles b", ["3", "1", "2", "0"])
    tab.expect(f".failing :is(a, {column('Failures')})", [f"{WIKI}:{down.port}", "2"])
    tab.click(".failing a")
    tab.expect_part(".refusals", "The server is down")


def test_the_helpdesk_is_shown_no_button_that_cannot_work(lab, tab):
    origin = Listener(lab)
    gateway, laptop = company(lab, [rule(origin, host=WIKI)], protected=[f"user:{ANNA}"])
    laptop.client().tunnel(f"{WIKI}:{origin.port}")
    issue_key(gateway, ANNA, [])
    Device(gateway, "bob", []).apply_action("block")
    gateway.admin.api("POST", "users/bob/disable")
    sign_in(tab, gateway, f"person?user={ANNA}", HELPDESK_TOKEN)
    tab.expect_part(".protected", "needs an administrator")

    for page, heading in [
        (f"person?user={ANNA}", ANNA),
        ("person?user=bob", "bob"),
        ("users", "Users"),
        (f"devices?user={ANNA}", "Devices"),
        ("keys", "Keys"),
        ("tunnels", "Tunnels"),
    ]:
        visit(tab, gateway, page)
        tab.expect("h1", [heading])
        tab.expect_part("#page tbody tr", "")
        assert tab.texts("#page :is(.action button, .buttons button, details)") == [], page


def test_a_part_of_a_name_is_offered_a_search_and_no_action(lab, tab):
    gateway, _ = company(lab, [])
    sign_in(tab, gateway)

    for page in ("devices", "person"):
        visit(tab, gateway, f"{page}?user=anna")
        tab.expect_part("#page", "Nobody has exactly this name.")
        assert tab.texts(BUTTONS) == []
        tab.click("#page a[href^='#search']")
        tab.expect_part(".people", ANNA)


def test_keys_and_rules_are_listed_and_a_key_is_revoked(lab, tab):
    gateway, _ = company(lab, [{"host": WIKI, "allow": "group:staff"}, {"host": PAYROLL, "allow": "group:hr"}])
    key = issue_key(gateway, "bob", [])
    sign_in(tab, gateway, "keys")

    tab.expect("td.subject a", ["bob"])
    confirm_action(tab, "Revoke")
    tab.expect(".summary", ["No key matches."])
    assert try_activation(gateway, key["accessKey"], user="bob").status == 403

    visit(tab, gateway, "person?user=bob")
    tab.click(".groups a[href*=staff]")
    tab.expect("table[aria-label=Rules] td.subject", [WIKI])


def test_markup_in_names_stays_text_and_the_pages_fit_a_phone(lab, tab):
    gateway = helpdesk_gateway(lab, servers=[{"host": WIKI, "allow": f"user:{MARKUP}x"}])
    user = MARKUP + "long" * 50
    Device(gateway, user, [MARKUP], name=MARKUP).client().get(f"http://{WIKI}/{MARKUP}")
    gateway.record()
    tab.emulate(360, 700)
    sign_in(tab, gateway)

    for page, selectors in [
        (f"search?text={MARKUP}", ["h1", ".people", ".devices"]),
        ("keys?state=any", ["[aria-label=Keys]"]),
        ("rules", [column("Allows")]),
        ("audit", [column("Detail")]),
        (f"server?server={WIKI}", [".refusals", ".rules"]),
        (f"person?user={user}", ["h1", ".devices", ".groups"]),
    ]:
        visit(tab, gateway, page)
        for selector in selectors:
            assert_is_text(tab, selector)
        assert tab.each("html", "node.scrollWidth - node.clientWidth") == [0], page
    tab.click(".refusals .why")
    for selector in (".side.groups", ".side.rule", ".present .notice", "dialog dl"):
        assert_is_text(tab, selector)


def test_without_a_registry_the_recent_records_serve(lab, tab):
    gateway = Gateway(lab, servers=[{"host": PAYROLL, "allow": "group:hr"}])
    gateway.client("h2").get(f"http://{PAYROLL}/")
    gateway.record()
    sign_in(tab, gateway, "overview?period=30d")
    tab.expect_part(".notice", "keeps no history")

    search(tab, "ALI")
    tab.click(".people a")
    tab.expect_part(".groups", "a certificate")
    assert tab.texts(BUTTONS) == []
    tab.click(".refusals .why")

    tab.expect(".side.rule li", ["hr"])
    tab.expect(".present .notice b", ["It would still be refused."])
