"""A device of the client library keeps its certificate, its trust, its settings and its connection up to date."""

import datetime
import itertools
import json
import time

from harness.backend import Backend
from harness.configuration import STAFF_TOKEN, rule
from harness.devices import APP, Device, authority, call, registry_gateway
from harness.driver import Driver, raises_client_error
from harness.observed_device import ObservedDevice
from harness.origins import NAME, ClosedPort, Nginx
from harness.upgrades import upgrade
from harness.waiting import wait_until


def start(lab, **settings):
    origin = Nginx(lab, "https", extra="add_header cache-control no-store;")
    gateway = registry_gateway(lab, **{"servers": [rule(origin)]} | settings)
    return origin, gateway, ObservedDevice(Driver(lab).activate(gateway))


def status_in_new_process(lab, device, origin):
    driver = Driver(lab)
    return driver.session(driver.open_device(device.store)).data(url=origin.url())["status"]


def expiry_of(gateway, device):
    return datetime.datetime.fromisoformat(
        gateway.admin.api("GET", f"devices/{device['id']}")["certificateExpires"]
    ).timestamp()


def test_two_processes_renew_on_one_store_and_what_they_save_works(lab):
    origin, gateway, device = start(lab, registry={"certificate_lifetime": "8s", "grace": "0s"})
    first = expiry_of(gateway, device)
    other = ObservedDevice(Driver(lab).open_device(device.store))
    gateway.reload(registry={"certificate_lifetime": "1h"})

    for each in device, other:
        wait_until(lambda each=each: each.next("renewal") > first + 60, "a lasting certificate")
    wait_until(lambda: time.time() > first + 1, "the first certificate to expire")

    assert [each.session().data(url=origin.url())["status"] for each in (device, other)] == [200, 200]
    assert (status_in_new_process(lab, device, origin), device.has("state")) == (200, False)


def test_it_renews_by_the_clock_and_after_expiry_within_the_grace_but_not_beyond(lab):
    origin, gateway, device = start(lab, registry={"certificate_lifetime": "2s"})
    late = ObservedDevice(device.driver.activate(gateway))
    device.next("renewal")
    for each in device, late:
        each.device.lock()
    expiry = max(expiry_of(gateway, each) for each in (device, late))
    wait_until(lambda: time.time() > expiry + 1, "both certificates to expire")

    gateway.reload(registry={"certificate_lifetime": "1h"})
    assert status_in_new_process(lab, device, origin) == 200
    assert expiry_of(gateway, device) > expiry + 60

    gateway.reload(registry={"grace": "0s"})
    late.unlock()
    for _ in range(3):
        with raises_client_error("unauthenticated", "activate it again"):
            late.session().data(url=origin.url())
    assert [late.next("state") for _ in range(3)] == ["password_required", "authorized", "expired"]
    assert not late.has("state")


def test_it_moves_to_a_new_device_ca(lab):
    origin, gateway, device = start(lab)

    gateway.reload(registry={"ca": authority(lab, "next-device-ca"), "previous_ca": lab.pki.certificate("device-ca")})
    device.next("renewal")
    gateway.reload(registry={"previous_ca": None})

    assert device.session().data(url=origin.url())["status"] == status_in_new_process(lab, device, origin) == 200
    assert not device.has("state")


def test_it_learns_the_gateways_next_ca_and_drops_the_old_one(lab, own_pki):
    own_pki.call("issue", "unknown-ca", "next-gateway", "/CN=localhost", "serverAuth", "DNS:localhost")
    new = own_pki.certificate("unknown-ca")
    origin, gateway, device = start(lab)
    marks = itertools.count()

    def announce(authorities, showing):
        """The settings come in the same view, which shows that it has arrived."""
        mark = next(marks)
        tls = {"certificate": own_pki.certificate(showing), "key": own_pki.key(showing)}
        apps = [{"id": APP, "allow": "everyone", "config": {"mark": mark}}]
        gateway.reload(registry={"gateway_ca": authorities}, tls=tls, apps=apps)
        assert device.next("configuration")["settings"] == {"mark": mark}

    # A list that leaves out the present CA by mistake doesn't cut the device off.
    announce([new], showing="gateway")
    assert status_in_new_process(lab, device, origin) == 200
    announce([new], showing="next-gateway")
    assert status_in_new_process(lab, device, origin) == 200
    gateway.reload(tls={"certificate": own_pki.certificate("gateway"), "key": own_pki.key("gateway")})
    with raises_client_error("gateway_untrusted"):
        status_in_new_process(lab, device, origin)


def test_its_configuration_follows_a_reload_and_is_there_offline(lab):
    app = {"id": APP, "allow": "everyone", "config": {"folders": ["inbox"], "days": 7}, "servers": "mail.test:8443"}
    _, gateway, device = start(lab, apps=[app])
    assert device["configuration"] == {
        "groups": ["staff"],
        "servers": [{"host": "mail.test", "port": 8443, "priority": 1}],
        "services": [],
        "blockedProtocols": ["SSLv3", "TLSv1.0", "TLSv1.1"],
        "settings": app["config"],
    }

    gateway.reload(registry={"offline_lock": "1d"})
    gateway.reload(apps=[app | {"overrides": [{"allow": "user:erin", "config": {"days": 30}}]}])

    changed = device.next("configuration")
    assert changed["settings"] == {"folders": ["inbox"], "days": 30}
    gateway.stop()
    offline = ObservedDevice(Driver(lab).open_device(device.store))
    assert (offline["state"], offline["isReachable"], offline["configuration"]) == ("authorized", False, changed)


def test_a_services_servers_are_tried_by_priority_and_at_random_within_one(lab):
    down = ClosedPort(lab)
    servers = [Nginx(lab, "https") for _ in range(3)]
    members = [
        {"address": each.authority, "priority": rank} for each, rank in zip([*servers, down], [3, 2, 2, 1], strict=True)
    ]
    provider = {
        "id": "com.example.docs",
        "allow": "everyone",
        "servers": members,
        "services": {"id": "print", "version": "1"},
    }
    gateway = registry_gateway(lab, servers=[rule(down, *servers)], apps=[{"id": APP, "allow": "everyone"}, provider])
    device = Driver(lab).activate(gateway)
    session = device.driver.session(device, cacheCapacity=0)

    chosen = {device.selectServer(session=session, service="print") for _ in range(30)}

    assert chosen == {servers[1].port, servers[2].port}
    with raises_client_error("bad_request", "listed no server"):
        device.selectServer(session=session, service="print", version="2")


def test_it_reconnects_when_its_gateway_is_back(lab):
    origin, gateway, device = start(lab)
    session = device.session()
    session.data(url=origin.url())

    gateway.kill()

    assert device.next("reachability") is False
    with raises_client_error("gateway_unreachable"):
        session.data(url=origin.url())
    registry_gateway(lab, listen=gateway.address, servers=[rule(origin)])
    assert session.data(url=origin.url())["status"] == 200
    assert (device.next("reachability"), device.has("state")) == (True, False)


def test_an_upgrade_goes_unnoticed_and_orders_still_arrive(lab):
    origin, gateway, device = start(lab, timeouts={"drain": "10m"})
    session = device.session()
    session.data(url=origin.url())
    session.release()

    upgrade(gateway)

    assert gateway.process.wait_for_exit() == 0
    assert device.session().data(url=origin.url())["status"] == 200
    device.apply_action(gateway, "block")
    assert (device.next("state"), device.has("reachability")) == ("blocked", False)


def test_it_fails_over_between_its_gateways(lab):
    origin = Nginx(lab, "https")
    driver = Driver(lab)
    first, second = (registry_gateway(lab, servers=[rule(origin)]) for _ in range(2))
    urls = [
        f"https://localhost:{lab.reserve_port()}",
        f"https://localhost:{first.port}",
        f"https://127.0.0.1:{second.port}",
    ]
    device = ObservedDevice(driver.activate(first, gateway=driver.address_of(first, urls=urls)))
    session = device.session(cacheCapacity=0)
    assert session.data(url=origin.url())["status"] == 200
    second.admin.expect_metric("sallyport_registry_devices", 1)

    first.stop()

    assert session.data(url=origin.url())["status"] == 200
    device.apply_action(second, "block")
    assert device.next("state") == "blocked"
    assert [[record["kind"] for record in each.final_records()] for each in (first, second)] == [["tunnel"]] * 2


def test_its_auth_token_is_verified_by_the_gateway(lab):
    backend = Backend(lab)
    _, _, device = start(lab, backend=backend.settings)

    fields = backend.verify(device.device.authToken(challenge="abc 123", server="mail.test"))

    names = "AuthResponseCode", "UserID", "ContainerID", "AuthChallenge", "Server"
    assert [fields[name] for name in names] == ["100 OK", "erin", device["id"], "abc 123", "mail.test"]


def test_routes_name_what_is_forwarded_or_direct_for_the_caller_alone(lab):
    signed_on = {"ports": [443, "8000-8099"], "identity": "assertion", "tls": "upgrade"}
    servers = [
        {"host": "wiki.test", "allow": "group:staff", **signed_on},
        {"host": "secret.test", "allow": "group:ops", **signed_on},
        {"host": "*.team.test", "allow": "group:staff", **signed_on},
        {"host": "*.plain.team.test", "allow": "group:staff"},
        {"host": "*.secret.test", "allow": "group:ops", **signed_on},
        {"host": "private.cdn.test", "allow": "group:ops"},
        {"host": NAME, "allow": "group:staff"},
    ]
    gateway = registry_gateway(
        lab, servers=servers, direct=["*.cdn.test", "ads.test"], deny=["ads.test", "bad.cdn.test"]
    )

    def routes(*fields, method="GET", **options):
        return call(gateway.client("h2", **options), method, "routes", headers=fields).whole_response()

    expected = [
        {"host": "wiki.test", "ports": [[443, 443], [8000, 8099]], "way": "forward"},
        {"host": "*.team.test", "ports": [[443, 443], [8000, 8099]], "way": "forward"},
        {"host": "*.cdn.test", "way": "direct"},
        {"host": "*.plain.team.test", "way": "tunnel"},
        {"host": "bad.cdn.test", "way": "tunnel"},
        {"host": "private.cdn.test", "way": "tunnel"},
    ]
    device = Device(gateway)
    token = ("proxy-authorization", f"Bearer {STAFF_TOKEN}")
    assert json.loads(routes().body) == json.loads(routes(token, certificate=None).body) == {"routes": expected}
    assert device.view()["routes"] == expected
    device.apply_action("block")
    refused = routes(certificate=None), routes(certificate=device.name), routes(method="POST")
    assert ([each.status for each in refused], "routes" in device.view()) == ([403, 403, 405], False)
