"""The gateway asks an application server whether it still knows a token, and tells the device if not."""

import contextlib

import pytest

from harness.channels import OK, Channel, Event, channel_gateway, list_channels, restart
from harness.clock import HOUR, ShiftedClock
from harness.configuration import on_loopback, rule
from harness.devices import Device
from harness.http1 import Http1Exchange
from harness.origins import NAME, ClosedPort, Nginx
from harness.scripted import BlackHole, Http1Origin
from harness.waiting import wait_until

pytestmark = pytest.mark.usefixtures("either_database")

PINGS = "sallyport_channel_pings_total"
FREQUENT_PINGS = {"ping_interval": "1s"}


def start_pinging(lab, url, **settings):
    gateway = channel_gateway(lab, **settings)
    channel = Channel(Device(gateway))
    events = channel.events()
    assert channel.check(ping=url) == OK
    return gateway, channel, events


def failed(reason):
    return Event("ping-failed", str(reason))


def next_ping(origin):
    exchange = origin.next_exchange()
    return exchange, exchange.read_request()


def answer(origin, status):
    next_ping(origin)[0].respond(status, [("connection", "close")])


def test_pings_go_on_after_a_clock_that_was_ahead_is_set_right(lab):
    origin = Http1Origin(lab)
    clock = ShiftedClock(lab)
    gateway = channel_gateway(lab, servers=[rule(origin)], environment=clock.environment)
    channel = Channel(Device(gateway))
    clock.set(2 * HOUR)
    assert channel.check(ping=origin.url()) == OK
    answer(origin, 200)

    clock.set(0)

    answer(origin, 200)
    gateway.admin.expect_metric(PINGS, 2, result="ok")


def test_each_reason_comes_from_a_real_failure(lab):
    dead = ClosedPort(lab)
    hole = BlackHole(lab)
    mute = Http1Origin(lab)
    garbled = Http1Origin(lab)
    closing = Http1Origin(lab)
    statuses = "".join(f"location /{code} {{ return {code} /; }}" for code in (302, 404, 410, 500))
    web = Nginx(lab, "https", http2=True, extra=statuses)
    old = Nginx(lab, "https", versions="TLSv1.1")
    untrusted = [Nginx(lab, "https", certificate=f"{kind}-server") for kind in ("expired", "misnamed", "unknown")]
    reasons = {
        dead.url(host="missing.test"): 600,
        **dict.fromkeys([dead.url(), hole.url(), old.url()], 601),
        **{origin.url(): 602 for origin in untrusted},
        mute.url(): 603,
        **dict.fromkeys([garbled.url(), closing.url(), web.url("/302"), web.url("/404"), web.url("/500")], 604),
        web.url("/410"): 605,
    }
    servers = [rule(dead, hole, mute, garbled, closing, web, old, *untrusted), rule(dead, host="missing.test")]
    gateway = channel_gateway(lab, servers=servers, channels={"ping_timeout": "5s"}, timeouts={"connect": "5s"})
    device = Device(gateway)
    client = device.client()
    channels = {url: Channel(device) for url in [*reasons, web.url()]}
    streams = {url: channel.events(client=client) for url, channel in channels.items()}

    assert {channel.check(ping=url) for url, channel in channels.items()} == {OK}
    next_ping(garbled)[0].connection.send(b"SSH-2.0-OpenSSH\r\n\r\n")
    next_ping(closing)[0].connection.finish()

    assert {url: streams[url].next() for url in reasons} == {url: failed(code) for url, code in reasons.items()}
    assert [each.get("pingFailure") for each in list_channels(gateway)] == [*reasons.values(), None]
    for code in range(600, 606):
        assert gateway.admin.metric(PINGS, result=str(code)) == list(reasons.values()).count(code)
    gateway.admin.expect_metric(PINGS, 1, result="ok")
    for url, channel in channels.items():
        channel.send(b"still open")
        assert streams[url].payloads(1) == [b"still open"]


def test_a_ping_names_the_token_signs_nobody_on_and_leaves_no_record(lab, scripted_origin):
    settings = {"protocol": "h2c"} if scripted_origin.protocol == "h2c" else {}
    servers = [rule(scripted_origin, identity="assertion", tls="optional", **settings)]
    gateway, channel, _ = start_pinging(lab, scripted_origin.url("/ping?a=b%20c#fragment"), servers=servers)

    exchange, request = next_ping(scripted_origin)
    # The gateway needs no more than the head, and may leave.
    with contextlib.suppress(ConnectionError):
        exchange.respond(200, body=bytes(100_000) if settings == {} else b"")

    assert (request.method, request.authority, request.target) == ("GET", scripted_origin.authority, "/ping?a=b%20c")
    assert request.headers["x-good-gnp-token"] == channel.token
    assert {name for name, _ in request.headers.pairs if name[0] != ":"} <= {"host", "user-agent", "x-good-gnp-token"}
    gateway.admin.expect_metric(PINGS, 1, result="ok")
    assert gateway.final_records() == []


def test_pings_repeat_on_one_connection_and_each_failure_is_told(lab):
    origin = Http1Origin(lab)
    gateway, channel, events = start_pinging(lab, origin.url(), servers=[rule(origin)], channels=FREQUENT_PINGS)
    connection = origin.accept()

    for status in 410, 410, 200:
        exchange = Http1Exchange(connection)
        exchange.read_request()
        exchange.respond(status)

    wait_until(lambda: "pingFailure" not in list_channels(gateway)[0], "the failure to be forgotten")
    assert [events.next(), events.next()] == [failed(605)] * 2
    channel.send(b"next")
    assert events.payloads(1) == channel.events().payloads(1) == [b"next"]


def test_a_device_that_was_offline_hears_of_a_failure_until_the_server_registers_again(lab):
    origin = Http1Origin(lab)
    gateway, channel, events = start_pinging(lab, origin.url(), servers=[rule(origin)])
    events.stream.abort()
    answer(origin, 410)
    wait_until(lambda: "pingFailure" in list_channels(gateway)[0], "the failure")

    gateway.kill()
    restart(gateway, servers=[rule(origin)])

    assert channel.events().next() == failed(605)
    assert channel.check(ping=origin.url()) == OK
    answer(origin, 200)
    channel.send(b"next")
    assert channel.events().payloads(1) == [b"next"]


def test_an_address_must_pass_the_rules_as_the_owner(lab):
    for_staff = ClosedPort(lab)
    for_ops = ClosedPort(lab)
    secure = ClosedPort(lab)
    servers = [rule(for_staff), rule(for_ops, allow="group:ops"), rule(secure, tls="required")]
    gateway = channel_gateway(lab, servers=servers)
    staff = Channel(Device(gateway))
    ops = Channel(Device(gateway, "bob", ["ops"]))
    forbidden = [for_ops.url(), secure.url(), ClosedPort(lab).url(), for_staff.url(host="unlisted.test")]
    faulty = [f"ftp://{NAME}/", NAME, "http://", f"http://a:b@{for_staff.authority}/", for_staff.url("/" + "x" * 2048)]

    assert [staff.check(ping=url) for url in forbidden] == [403] * len(forbidden)
    assert [staff.check(ping=url) for url in faulty] == [400] * len(faulty)
    assert [ops.check(ping=origin.url()) for origin in (for_staff, for_ops)] == [403, OK]
    assert [each["hasPingAddress"] for each in list_channels(gateway)] == [False, True]
    assert lab.dns.queries == []


def test_a_name_that_resolves_to_a_guarded_address_is_not_dialled(lab):
    origin = Http1Origin(lab)
    lab.dns.publish("sly.wild.test", "127.0.0.1")

    _, _, events = start_pinging(lab, origin.url(host="sly.wild.test"), servers=[rule(origin, host="*.wild.test")])

    assert events.next() == failed(601)
    assert not origin.has_pending_connection


def test_the_gateway_does_not_ping_its_own_backend_listener(lab):
    port = lab.reserve_port()
    settings = {"backend": {"listen": f"127.0.0.1:{port}"}, "dns": on_loopback(NAME)}
    servers = [{"host": NAME, "ports": port, "allow": "group:staff"}]

    _, channel, events = start_pinging(lab, f"http://{NAME}:{port}/GNP1.0?method=close", servers=servers, **settings)

    assert (events.next(), channel.check()) == (failed(601), OK)


@pytest.mark.parametrize("change", ["rule", "groups", "TLS block"])
def test_each_ping_is_authorized_again(lab, change):
    origin = Nginx(lab, "https", versions="TLSv1.2")
    gateway, _, events = start_pinging(lab, origin.url(), servers=[rule(origin)], channels=FREQUENT_PINGS)
    wait_until(lambda: gateway.admin.metric(PINGS, result="ok"), "a ping that passes")

    match change:
        case "rule":
            gateway.reload(servers=[rule(origin, allow="group:ops")])
        case "groups":
            gateway.admin.api("PUT", "users/erin/groups", {"groups": ["ops"]})
        case "TLS block":
            gateway.reload(upstream={"blocked_protocols": ["TLSv1.2"]})

    assert events.next() == failed(601)


def test_no_ping_is_sent_for_a_blocked_device_or_a_closed_channel(lab):
    silenced = Http1Origin(lab)
    clock = Http1Origin(lab)
    gateway, closed, _ = start_pinging(lab, silenced.url(), servers=[rule(silenced, clock)], channels=FREQUENT_PINGS)
    answer(silenced, 200)
    closed.close()
    blocked = Channel(closed.device)
    blocked.device.apply_action("block")

    assert [blocked.check(ping=silenced.url()), Channel(Device(gateway)).check(ping=clock.url())] == [OK, OK]
    answer(clock, 200)
    answer(clock, 200)

    # Some may have been under way when the channel was closed.
    while silenced.has_pending_connection:
        assert next_ping(silenced)[1].headers["x-good-gnp-token"] == closed.token
