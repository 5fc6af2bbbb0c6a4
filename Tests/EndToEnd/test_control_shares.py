"""One device, user or application server can't take all of what the control plane shares."""

from harness.channels import OK, Channel, channel_gateway
from harness.configuration import rule
from harness.devices import Device, call
from harness.registry_sql import numbers_up_to, sql
from harness.scripted import Http1Origin
from harness.streams import MiB, SocketStream
from harness.waiting import wait_until

USAGE = "sallyport_control_queue_usage"
REFUSALS = "sallyport_control_queue_refusals_total"


def test_a_server_with_unfinished_bodies_is_refused_and_another_is_not(lab):
    gateway = channel_gateway(lab, channels={"payload_size": "8MiB"})
    channel = Channel(Device(gateway))
    port = int(gateway.backend.partition(":")[2])

    def begin(size):
        head = f"POST /GNP1.0?method=notify HTTP/1.1\r\nHost: a\r\nContent-Length: {8 * MiB}\r\n\r\n"
        stream = lab.own(SocketStream.dial(port, source="127.0.0.2"))
        stream.send(head.encode() + bytes(size))
        return stream

    # With the 4 KiB that each counts for, these take half of the 64 MiB.
    unfinished = [begin(8 * MiB - 4096) for _ in range(4)]
    gateway.admin.expect_metric(USAGE, 32 * MiB, queue="bodies")

    assert begin(0).read_through(b"\r\n").startswith(b"HTTP/1.1 503")
    assert gateway.admin.metric(REFUSALS, queue="bodies") == 1
    assert channel.notify(b"from another address") == OK
    for stream in unfinished:
        stream.abort()
    gateway.admin.expect_metric(USAGE, 0, queue="bodies")


def test_pings_of_a_silent_server_leave_room_for_those_of_another(lab):
    silent = Http1Origin(lab)
    lively = Http1Origin(lab)
    gateway = channel_gateway(lab, servers=[rule(silent, lively)], channels={"ping_timeout": "10m"})
    owners = [Device(gateway, user=user) for user in ("erin", "tina")]
    channel = Channel(Device(gateway, user="frank"))
    for owner in owners:
        columns = "hash, device, created, ping_url, ping_token, ping_due"
        rows = f"SELECT '{owner.id}' || n, '{owner.id}', 1, '{silent.url()}', 'token', 1 FROM numbers"
        sql(lab, f"{numbers_up_to(600)} INSERT INTO channels ({columns}) {rows}")
    wait_until(lambda: gateway.admin.metric(REFUSALS, queue="pings") > 0, "a ping to be put off")

    assert channel.check(ping=lively.url()) == OK

    assert lively.next_exchange().read_request().headers["x-good-gnp-token"] == channel.token
    gateway.kill()


def test_a_device_has_a_limit_on_its_watches_over_all_connections(lab):
    gateway = channel_gateway(lab)
    device = Device(gateway)

    def watch(client):
        stream = call(client, "GET", "configuration", headers=[("accept", "text/event-stream")])
        return stream, stream.read_response().status

    watches = [watch(client) for client in (device.client() for _ in range(64)) for _ in range(4)]

    assert {status for _, status in watches} == {200}
    assert [watch(each.client())[1] for each in (device, Device(gateway))] == [429, 200]
    watches[0][0].abort()
    gateway.admin.expect_metric(USAGE, 256, queue="watches")
    assert watch(device.client())[1] == 200
