"""Push channels on the wire: tokens, payloads, order, resuming and closing."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.channels import (
    INVALID_TOKEN,
    OK,
    Channel,
    Event,
    Sender,
    channel_gateway,
    list_channels,
    numbered_payloads,
)
from harness.configuration import STAFF_TOKEN, rule
from harness.devices import APP, Device, call, registry_gateway
from harness.gateway import Gateway
from harness.origins import ClosedPort
from harness.processes import run
from harness.streams import KiB, SocketStream
from harness.waiting import wait_until

pytestmark = pytest.mark.usefixtures("either_database")

CLOSED = Event("closed", "")


@pytest.fixture
def gateway(lab):
    return channel_gateway(lab, workers=2)


@pytest.fixture
def channel(gateway):
    return Channel(Device(gateway))


def calls_on(path):
    return [("GET", f"{path}/events", None), ("POST", f"{path}/ack", {"id": 1}), ("DELETE", path, None)]


def test_each_channel_has_a_random_token_and_only_its_own_messages(gateway):
    device = Device(gateway)
    channels = [Channel(device) for _ in range(20)]
    client = device.client()
    for channel in channels:
        channel.send(channel.token.encode())

    assert {channel.host for channel in channels} == {gateway.backend}
    assert all(re.fullmatch("[a-z0-9]{32}", channel.token) for channel in channels)
    assert all(len(set(place)) > 5 for place in zip(*(channel.token for channel in channels), strict=True))
    assert [each.events(client=client).message() for each in channels] == [(1, c.token.encode()) for c in channels]


def test_only_the_owner_reads_acknowledges_or_closes(gateway, channel):
    channel.send(b"private")
    same_user = Device(gateway)
    no_devices = [gateway.client("h2"), gateway.client("h2", certificate=None, token=STAFF_TOKEN)]

    for (method, path, body), (_, unknown, _) in zip(calls_on(channel.path), calls_on("push/channels/x"), strict=True):
        refusal = same_user.call(method, path, body)
        assert (refusal.status, refusal.body) == (404, same_user.call(method, unknown, body).body)
        assert [call(client, method, path, body).whole_response().status for client in no_devices] == [403, 403]

    assert [call(client, "POST", "push/channels").whole_response().status for client in no_devices] == [403, 403]
    assert channel.events().message() == (1, b"private")


def test_any_bytes_or_none_arrive_live_and_from_the_queue(channel, protocol):
    largest = random.Random(1).randbytes(256 * KiB)
    payloads = [b"", bytes(range(256)), b"\0", b"\n\nevent: closed\ndata: \n\n", "Zoë".encode(), largest, b""]
    live = channel.events(client=channel.device.client(protocol))

    channel.send(*payloads)

    for events in live, channel.events(client=channel.device.client(protocol)):
        assert [events.message() for _ in payloads] == list(enumerate(payloads, 1))


def test_requests_are_taken_as_application_servers_send_them(lab, channel):
    curl = ["curl", "-si", "-H", f"x-good-gnp-token: {channel.token}", f"http://{channel.host}/GNP1.0?method=notify"]
    old = lab.own(SocketStream.dial(int(channel.host.partition(":")[2])))

    assert channel.notify(b"slashes", path="//GNP1.0") == OK
    assert channel.notify(iter([b"chun", b"ked"]), headers={"Content-Type": "text/plain; charset=utf-8"}) == OK
    for options in ["-d", "a=b"], ["-X", "POST"], ["-H", "Expect: 100-continue", "-d", "asked"]:
        assert f"X-Good-GNP-Code: {OK}" in run(*curl, *options).stdout
    old.send(f"POST /GNP1.0?method=notify HTTP/1.0\r\nX-Good-GNP-Token: {channel.token}\r\n".encode())
    old.send(b"Content-Length: 3\r\n\r\nold")
    assert OK.encode() in old.read_to_end()

    assert channel.events().payloads(6) == [b"slashes", b"chunked", b"a=b", b"", b"asked", b"old"]


def test_a_wrong_request_or_half_a_body_sends_nothing(lab, channel):
    broken = lab.own(SocketStream.dial(int(channel.host.partition(":")[2])))
    broken.send(f"POST /GNP1.0?method=notify HTTP/1.1\r\nHost: a\r\nX-Good-GNP-Token: {channel.token}\r\n".encode())
    broken.send(b"Content-Length: 10\r\n\r\nhalf")
    broken.finish()

    assert OK.encode() not in broken.read_until_closed()
    for token in "", "x", channel.token[:-1], channel.token + "0", "' OR 1=1 --", "x" * 9000:
        stranger = Sender(channel.host, token)
        assert (stranger.notify(b"lost"), stranger.check(), stranger.close()) == (INVALID_TOKEN,) * 3
    for verb, method in ("GET", "notify"), ("POST", ""), ("POST", "Notify"), ("PUT", "close"):
        assert channel.request(verb, method).status == 400
    assert channel.check() == OK
    channel.send(b"first")
    assert channel.events().message() == (1, b"first")


def test_concurrent_senders_keep_their_order_for_early_and_late_readers(channel):
    def send(sender):
        channel.send(*(b"%d %s" % (sender, payload) for payload in numbered_payloads(60, size=900)))

    early = channel.events()
    with ThreadPoolExecutor(8) as pool:
        sending = pool.map(send, range(8))
        first = [early.message() for _ in range(100)]
        late = channel.events()
        list(sending)

    messages = first + [early.message() for _ in range(380)]
    assert [number for number, _ in messages] == list(range(1, 481))
    for sender in range(8):
        assert [text[2:] for _, text in messages if text.startswith(b"%d " % sender)] == numbered_payloads(60, size=900)
    assert [late.message() for _ in messages] == messages


def test_a_stream_resumes_after_an_id_or_at_the_oldest_unacknowledged(gateway, channel):
    channel.send(b"a", b"b", b"c", b"d")

    assert channel.events(after=2).message() == (3, b"c")
    assert channel.events().message() == (1, b"a")
    assert [channel.acknowledge(number) for number in (0, 2, 2, 1, "3")] == [0, 2, 0, 0, 1]
    assert [channel.events(after).message() for after in (None, 1)] == [(4, b"d")] * 2

    assert channel.acknowledge(2**63 - 1) == 1
    waiting = [channel.events(after) for after in (None, 4, 1000)]
    channel.send(b"e")
    assert [events.message() for events in waiting] == [(5, b"e")] * 3
    assert gateway.admin.metric("sallyport_channel_messages_total", event="acknowledged") == 4


def test_a_faulty_id_or_name_is_refused_and_frees_nothing(channel):
    channel.send(b"kept")

    for body in {}, {"id": None}, {"id": -1}, {"id": 1.5}, {"id": "x"}, {"id": 2**64}, [1], b"{":
        assert channel.device.call("POST", f"{channel.path}/ack", body).status == 400
    for text in "-1", "x", "1.0", "9" * 30:
        stream = call(channel.device.client(), "GET", f"{channel.path}/events", headers=[("last-event-id", text)])
        assert stream.whole_response().status == 400
    for name in "", "a\nb", "x" * 257, 7:
        assert channel.device.call("POST", "push/channels", {"name": name}).status == 400
    assert channel.events().message() == (1, b"kept")


@pytest.mark.parametrize("closer", ["device", "server", "a namesake"])
def test_closing_ends_the_streams_the_queue_and_the_token(gateway, protocol, closer):
    device = Device(gateway)
    channel = Channel(device, name="mail")
    bystanders = [Channel(device), Channel(Device(gateway), name="mail")]
    channel.send(b"unacknowledged")
    events = channel.events(after=1, client=device.client(protocol))

    match closer:
        case "device":
            assert json.loads(device.call("DELETE", channel.path).body) == {"dropped": 1}
        case "server":
            assert channel.close() == OK
        case "a namesake":
            bystanders.append(Channel(device, name="mail"))

    events.expect_last(CLOSED)
    assert (channel.notify(), channel.check(), channel.close()) == (INVALID_TOKEN,) * 3
    assert [device.call(*each).status for each in calls_on(channel.path)] == [404] * 3
    assert {each.check() for each in bystanders} == {OK}
    assert [each["queuedMessages"] for each in list_channels(gateway)] == [0] * len(bystanders)


def test_a_device_that_goes_away_leaves_its_channel_and_no_stream(gateway, channel, protocol):
    events = channel.events(client=channel.device.client(protocol))
    assert [each["isConnected"] for each in list_channels(gateway)] == [True]

    events.stream.abort()

    gateway.admin.expect_metric("sallyport_channel_streams", 0)
    channel.send(b"later")
    assert [each["isConnected"] for each in list_channels(gateway)] == [False]
    assert channel.events().message() == (1, b"later")


def test_the_host_is_the_configured_one_or_that_of_the_certificate(lab):
    tls = {"certificate": lab.pki.certificate("server"), "key": lab.pki.key("server")}
    gateway = channel_gateway(lab, backend={"tls": tls})
    channel = Channel(Device(gateway))
    port = gateway.backend.partition(":")[2]
    trust = ["--cacert", lab.pki.certificate("intranet-ca"), "--resolve", f"app.test:{port}:127.0.0.1"]
    url = f"https://{channel.host}/GNP1.0?method=notify"

    assert channel.host == f"app.test:{port}"
    answer = run("curl", "-si", *trust, "-H", f"X-Good-GNP-Token: {channel.token}", "-d", "secure", url).stdout
    assert answer.startswith("HTTP/2 200")
    assert channel.events().payloads(1) == [b"secure"]

    gateway.reload(channels={"host": "push.test:443"})
    assert Channel(channel.device).host == "push.test:443"


def test_a_missing_backend_listener_or_registry_is_named(lab):
    address = f"127.0.0.1:{lab.reserve_port()}"
    Gateway(lab, backend={"listen": address})

    opening = Device(registry_gateway(lab)).call("POST", "push/channels")
    sending = Sender(address, "x").request("POST", "notify")

    assert (opening.status, b"no backend listener" in opening.body) == (404, True)
    assert (sending.status, b"registry" in sending.body) == (404, True)


def test_the_admin_api_lists_channels_by_owner_in_pages(gateway):
    phone = Device(gateway)
    tablet = Device(gateway)
    other = Device(gateway, "frank")
    channels = [Channel(owner, name=f"n{number}") for number, owner in enumerate([phone, tablet, other] * 2)]
    channels[0].send(b"a", b"bc", b"def")
    channels[0].acknowledge(1)

    def names(query):
        return [each["name"] for each in list_channels(gateway, query)]

    first = list_channels(gateway)[0]
    assert (first["device"], first["user"], first["app"]) == (phone.id, "erin", APP)
    assert (first["acceptedMessages"], first["queuedMessages"], first["queuedBytes"]) == (3, 2, 5)
    assert names(f"?device={tablet.id}") == names(f"?device={tablet.id}&user=erin") == ["n1", "n4"]
    assert names(f"?device={tablet.id}&user=frank") == names("?user=nobody") == []
    assert names("?user=erin&limit=3") == ["n0", "n1", "n3"]
    assert names(f"?user=erin&after={gateway.admin.api('GET', 'channels?user=erin&limit=3')['next']}") == ["n4"]
    for series, value in {"channels": 6, "channel_queued_messages": 2, "channel_queued_bytes": 5}.items():
        gateway.admin.expect_metric(f"sallyport_{series}", value)


def test_no_log_or_admin_answer_holds_a_token_or_a_payload(lab):
    dead = ClosedPort(lab)
    gateway = channel_gateway(lab, servers=[rule(dead)], channels={"queue_length": 1})
    channel = Channel(Device(gateway))
    stranger = Device(gateway)
    token = channel.token

    assert [channel.notify(b"confidential") for _ in range(2)] == [OK, 429]
    assert channel.request("POST", token, path=f"/{token}").status == 404
    for url, code in (f"ftp://a/{token}", 400), (f"http://unlisted.test/{token}", 403), (dead.url(f"/{token}"), OK):
        assert channel.check(ping=url) == code
    wait_until(lambda: "pingFailure" in list_channels(gateway)[0], "the ping")
    for method, path, body in [*calls_on(channel.path), ("GET", f"{channel.path}/x", None)]:
        assert stranger.call(method, path, body).status == 404
    assert stranger.call("PUT", channel.path).status == 405

    pages = ["overview", "transactions", "tunnels", "servers", "devices", "channels", "audit"]
    told = [json.dumps(gateway.admin.api("GET", page)) for page in pages] + [
        gateway.admin.get("/metrics").body.decode()
    ]
    assert gateway.final_records() == []
    assert 'a call of "push"' in gateway.process.output
    assert [text for text in [*told, gateway.process.output] if token in text or "confidential" in text] == []
