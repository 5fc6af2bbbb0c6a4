"""The portal's link to an Apple profile, and its warning before a certificate runs out."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.apple import AppleDevice, Profile, gateway_ca
from harness.assertions import assert_refused
from harness.clock import DAY, ShiftedClock
from harness.configuration import rule
from harness.devices import APP, Device, registry_gateway, stored_bytes
from harness.lab import Lab
from harness.origins import GREETING, NAME, Nginx
from harness.portal import Page, Visitor
from harness.provider import Browser, Provider, sign_in_gateway
from harness.scep import SCEPClient, scep_pair
from harness.scripted import Listener

USER = "erin@corp.example"


@pytest.fixture(scope="module")
def provider(tmp_path_factory, pki):
    with Lab(tmp_path_factory.mktemp("provider"), pki) as lab:
        yield Provider(lab)


def new_link(visitor, **fields):
    page = Page(visitor.post("/portal/profiles", **fields))
    assert page.status == 200, page.one("main").text
    return page.one(id="profile-link").attributes["href"]


def download(lab, link):
    return Browser(lab).request("POST", link, {})


def devices_of(gateway):
    return gateway.admin.api("GET", "devices")["devices"]


def test_a_link_gives_one_profile_and_a_preview_does_not_use_it_up(lab, provider):
    origin = Nginx(lab)
    servers = [rule(origin), {"host": "payroll.test", "allow": "group:hr"}]
    gateway = sign_in_gateway(lab, provider, registry=gateway_ca(lab), servers=servers)
    me = Visitor(gateway).sign_in(provider, "erin")
    assert me.open().one(id="apple-profile").attributes["formaction"] == "/portal/profiles"
    link = new_link(me, name="Work phone")

    assert Browser(lab).request("HEAD", link).status == 200
    offer = Page(Browser(lab).request("GET", link))
    assert (USER in offer.text, gateway.url + offer.one("form").attributes["action"]) == (True, link)
    assert devices_of(gateway) == []
    response = download(lab, link)

    assert response.headers["content-type"] == "application/x-apple-aspen-config"
    assert response.headers["cache-control"] == "no-store"
    profile = Profile(response.body)
    assert profile.relay["MatchDomains"] == [NAME]
    device = AppleDevice(lab, profile)
    assert device.fetch(origin.url()) == GREETING
    assert [Browser(lab).request(method, link).status for method in ("GET", "POST")] == [410, 410]
    assert [(each["id"], each["user"], each["name"]) for each in devices_of(gateway)] == [
        (device.id, USER, "Work phone")
    ]
    entries = gateway.admin.api("GET", f"audit?subject={USER}&actor=portal")["entries"]
    assert [entry["action"] for entry in entries] == ["device.enrol", "profile-link.new"]
    for secret in link.rpartition("/")[2], profile.identity["Password"]:
        assert secret.encode() not in stored_bytes(lab)


def test_another_site_can_neither_use_a_link_nor_spend_its_visitors_guesses(lab, provider):
    gateway = sign_in_gateway(lab, provider, limits={"failed_activations": 1})
    link = new_link(Visitor(gateway).sign_in(provider, "erin"))

    for header in {"Origin": "https://other.test"}, {"Sec-Fetch-Site": "cross-site"}:
        assert [Browser(lab).request("POST", url, {}, header).status for url in (link, link + "x")] == [403, 403]

    assert Browser(lab).request("POST", link, {}, {"Origin": gateway.url}).status == 200


def test_a_link_works_once_on_whichever_node(lab, provider, postgres):
    lab.database = postgres.new_database(lab)
    first = sign_in_gateway(lab, provider)
    second = registry_gateway(lab, public_url=first.url, directory={"oidc": provider.settings()})
    link = new_link(Visitor(first).sign_in(provider, "erin"))
    links = [link, link.replace(f":{first.port}/", f":{second.port}/")]
    assert Browser(lab).request("GET", links[1]).status == 200

    with ThreadPoolExecutor() as pool:
        statuses = list(pool.map(lambda each: download(lab, each).status, links * 2))

    assert sorted(statuses) == [200, 410, 410, 410]
    assert len(devices_of(second)) == 1


def test_a_link_ends_with_time_and_with_its_user(lab, provider):
    clock = ShiftedClock(lab)
    gateway = sign_in_gateway(lab, provider, environment=clock.environment)
    me = Visitor(gateway).sign_in(provider, "erin")
    late = new_link(me)
    leavers = new_link(Visitor(gateway).sign_in(provider, "hal"))

    for action in "disable", "enable":
        gateway.admin.api("POST", f"users/hal@corp.example/{action}")
        assert download(lab, leavers).status == 410
    clock.set(601)

    assert download(lab, late).status == 410
    assert me.post("/portal/profiles").status == 403
    assert devices_of(gateway) == []


def test_a_link_needs_an_app_that_the_user_may_use_then_too(lab, provider):
    versioned = {"id": "com.example.new", "allow": "group:staff", "versions": {"minimum": "2"}}
    others = [versioned, {"id": "com.example.payroll", "allow": "group:hr"}]
    gateway = sign_in_gateway(lab, provider, apps=[{"id": APP, "allow": "group:staff"}, *others])
    me = Visitor(gateway).sign_in(provider, "erin")
    assert [me.post("/portal/profiles", app=app["id"]).status for app in others] == [403, 403]
    assert me.post("/portal/profiles", app=APP, token="wrong").status == 403
    link = new_link(me, app=APP)

    gateway.reload(apps=others)

    assert download(lab, link).status == 403
    assert devices_of(gateway) == []


def test_a_user_without_a_name_to_match_gets_no_link(lab, provider):
    servers = [{"host": "*", "allow": "group:staff"}, {"host": "payroll.test", "allow": "group:hr"}]
    gateway = sign_in_gateway(lab, provider, servers=servers)

    assert Visitor(gateway).sign_in(provider, "erin").post("/portal/profiles").status == 409


def test_links_and_guesses_are_limited(lab, provider):
    gateway = sign_in_gateway(lab, provider, limits={"failed_activations": 2})
    me = Visitor(gateway).sign_in(provider, "erin")

    links = [new_link(me) for _ in range(6)]

    assert sorted(Browser(lab).request("GET", link).status for link in links) == [200] * 5 + [410]
    assert 429 in [me.post("/portal/profiles").status for _ in range(20)]
    assert [download(lab, f"{gateway.url}/portal/profiles/guess").status for _ in range(3)] == [410, 410, 429]


def test_the_device_has_the_deadline_of_the_sign_in_until_its_user_extends_it(lab, provider):
    origin = Listener(lab)
    clock = ShiftedClock(lab)
    settings = {"oidc": {"reauthenticate": "20s"}, "servers": [rule(origin)], "environment": clock.environment}
    gateway = sign_in_gateway(lab, provider, registry=gateway_ca(lab), **settings)
    me = Visitor(gateway).sign_in(provider, "erin")
    profile = Profile(download(lab, new_link(me)).body)
    activated = Device(gateway, USER)
    clock.set(21)
    assert_refused(gateway, AppleDevice(lab, profile).try_tunnel(origin.authority), "not_entitled")

    me = Visitor(gateway).sign_in(provider, "erin")
    path = me.open().one(id="devices").one("form").attributes["action"]
    assert Visitor(gateway).sign_in(provider, "hal").post(path).status == 404
    assert me.post(f"/portal/devices/{activated.id}/extend").status == 409
    assert me.post(path).status == 303

    assert AppleDevice(lab, profile).try_tunnel(origin.authority).status == 200
    assert gateway.admin.api("GET", f"audit?subject={USER}&actor=portal")["entries"][0]["action"] == "device.extend"


def test_the_portal_warns_before_a_certificate_that_cannot_be_renewed_runs_out(lab):
    gateway = registry_gateway(lab, portal={"pac": False})
    renewing = Device(gateway, name="Laptop")
    Device.exported(gateway, 31 * DAY)
    assert Visitor(gateway, renewing.name).open().all(id="expiry") == []

    exported = Device.exported(gateway, 29 * DAY)

    page = Visitor(gateway, renewing.name).open()
    (warning,) = page.one(id="expiry").all("time")
    assert warning.attributes["datetime"] == gateway.admin.api("GET", f"devices/{exported.id}")["certificateExpires"]
    assert [exported.id in row.text for row in page.one(id="devices").all("li") if "Expires soon" in row.text] == [True]

    user = gateway.admin.api("GET", f"devices/{exported.id}")["user"]
    gateway.admin.api("POST", f"users/{user.upper()}/disable")
    assert gateway.admin.api("GET", "devices?expiring=true")["devices"] == []


def test_a_device_from_scep_has_its_sign_in_extended_and_is_listed_as_expired_at_once(lab, provider):
    origin = Listener(lab)
    clock = ShiftedClock(lab)
    settings = {"oidc": {"reauthenticate": "20s"}, "servers": [rule(origin)], "environment": clock.environment}
    pair = scep_pair(lab.pki.folder)
    gateway = sign_in_gateway(lab, provider, registry={"scep": pair, "scep_lifetime": "2d"}, **settings)
    gateway.scep_file = Path(pair["certificate"])
    managed = SCEPClient(gateway).enrol(Visitor(gateway).sign_in(provider, "erin").new_key())
    clock.set(21)
    assert_refused(gateway, managed.proxy_client().try_tunnel(origin.authority), "not_entitled")

    assert Visitor(gateway).sign_in(provider, "erin").post(f"/portal/devices/{managed.id}/extend").status == 303
    assert managed.proxy_client().try_tunnel(origin.authority).status == 200

    gateway.reload(directory={"oidc": provider.settings()})
    clock.set(3 * DAY)
    assert gateway.admin.api("GET", f"devices/{managed.id}")["effectiveState"] == "expired"
