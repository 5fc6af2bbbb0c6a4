"""Push channels on a SQLite file that is slow, full or failing."""

import contextlib
import re
import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.channels import OK, Channel, Sender, channel_gateway, list_channels, numbered_payloads, restart
from harness.devices import Device, database_of
from harness.driver import Driver
from harness.processes import Process
from harness.small_disk import SmallDisk
from harness.streams import KiB, SocketStream


@pytest.mark.unsanitized(reason="the leak check does not work under strace")
def test_the_disk_is_synchronised_before_each_answer(lab):
    gateway = channel_gateway(lab)
    channel = Channel(Device(gateway))
    trace = lab.folder / "trace"
    calls = "trace=pwrite64,fsync,fdatasync,write,writev,sendto,sendmsg"
    strace = Process(lab, "strace", "-f", "-s", "200", "-e", calls, "-o", trace, "-p", gateway.process.id)
    strace.wait_for_output("attached")

    channel.send(*numbered_payloads(3))
    gateway.stop()

    strace.wait_for_exit()
    # A call that another thread's interrupts has its result on a line of its own.
    steps = re.findall(rf"(pwrite64)|(sync).*= 0$|({OK})", trace.read_text(), re.MULTILINE)
    assert re.match("(p+s+)+1(p+s+)+1(p+s+)+1", "".join("".join(step)[0] for step in steps))


def test_what_arrives_during_a_commit_shares_the_next(lab):
    gateway = channel_gateway(lab)
    channel = Channel(Device(gateway))
    port = int(gateway.backend.partition(":")[2])
    before = gateway.admin.metric("sallyport_channel_commits_total")
    request = f"POST /GNP1.0?method=notify HTTP/1.1\r\nHost: a\r\nX-Good-GNP-Token: {channel.token}\r\n\r\n".encode()
    senders = [lab.own(SocketStream.dial(port)) for _ in range(64)]

    with contextlib.closing(sqlite3.connect(database_of(lab))) as other_connection:
        other_connection.execute("BEGIN IMMEDIATE")
        for sender in senders:
            sender.send(request)
        # The same loop serves the senders and this, which must be quick: the gateway waits five seconds for the lock.
        for _ in senders:
            gateway.admin.get("/healthz")
        assert gateway.admin.metric("sallyport_channel_notifications_total") == 0

    assert all(OK.encode() in sender.read_through(b"\r\n\r\n") for sender in senders)
    assert gateway.admin.metric("sallyport_channel_commits_total") - before <= 2


def test_a_full_disk_refuses_senders_delivers_what_it_has_and_passes(lab):
    disk = SmallDisk(lab)
    gateway = channel_gateway(lab, launcher=disk.launcher)
    channel = Channel(Device(gateway))
    live = channel.events()
    payloads = numbered_payloads(8, size=200 * KiB)
    channel.send(payloads[0])
    disk.fill()

    with ThreadPoolExecutor(2) as pool:
        codes = [OK, *pool.map(channel.notify, payloads[1:])]

    accepted = sorted(payload for payload, code in zip(payloads, codes, strict=True) if code == OK)
    refusal = channel.request("POST", "notify", bytes(256 * KiB))
    assert set(codes) == {OK, 503}
    assert (refusal.status, refusal.headers["retry-after"], b"is full" in refusal.body) == (503, "5", True)
    assert gateway.admin.metric("sallyport_registry_healthy") == 0
    assert gateway.admin.metric("sallyport_channel_notifications_total", result="unavailable") == codes.count(503) + 1
    assert sorted(channel.events().payloads(len(accepted))) == sorted(live.payloads(len(accepted))) == accepted
    disk.clear()
    channel.send(b"again")
    assert live.message() == (len(accepted) + 1, b"again")
    assert gateway.admin.metric("sallyport_registry_healthy") == 1


def test_while_writes_fail_nothing_changes(lab):
    gateway = channel_gateway(lab)
    channel = Channel(Device(gateway))
    channel.send(b"kept")
    # Enough for the logs, and too little for a page of the database.
    gateway.process.limit(resource.RLIMIT_FSIZE, 4000)

    calls = [("POST", "push/channels"), ("POST", f"{channel.path}/ack", {"id": 1}), ("DELETE", channel.path)]
    assert [channel.device.call(*each).status for each in calls] == [503] * 3
    assert (channel.notify(b"refused"), channel.close(), channel.check()) == (503, 503, OK)

    gateway.kill()
    gateway = restart(gateway)
    assert [(each["acceptedMessages"], each["queuedMessages"]) for each in list_channels(gateway)] == [(1, 1)]
    assert channel.events().payloads(1) == [b"kept"]


def test_an_app_hears_of_the_gateways_fault_and_repeats_its_acknowledgement(lab):
    gateway = channel_gateway(lab)
    driver = Driver(lab)
    device = driver.activate(gateway)
    device.make("channel").start("readChannel", topic="first", asks=True)
    Sender(gateway.backend, driver.event("first")["opened"]).send(b"the only one")
    _, finish = driver.question("first")
    gateway.process.limit(resource.RLIMIT_FSIZE, 4000)

    finish(None)
    gateway.admin.expect_metric("sallyport_registry_healthy", 0)
    device.make("channel", name="second").readChannel(topic="second")

    assert driver.event("second")["error"] == 503
    gateway.process.limit(resource.RLIMIT_FSIZE, resource.RLIM_INFINITY)
    gateway.admin.expect_metric("sallyport_channel_messages_total", 1, event="acknowledged")


def test_no_message_is_accepted_once_the_file_is_gone(lab):
    channel = Channel(Device(channel_gateway(lab)))
    database_of(lab).unlink()

    assert channel.notify(b"lost") == 503


def test_the_file_holds_no_token_of_a_channel_without_pings(lab):
    channel = Channel(Device(channel_gateway(lab)))
    channel.send(b"a payload")

    content = b"".join(file.read_bytes() for file in database_of(lab).parent.iterdir())

    assert (b"a payload" in content, channel.token.encode() in content) == (True, False)
