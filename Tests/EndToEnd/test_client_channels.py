"""`PushChannel`: its states and events, across lost connections and restarts of the app."""

import itertools

import pytest

from harness.channels import INVALID_TOKEN, OK, Sender, channel_gateway, list_channels, numbered_payloads, restart
from harness.configuration import rule
from harness.driver import PASSWORD, Driver, raises_client_error
from harness.origins import ClosedPort
from harness.streams import MiB
from harness.upgrades import LONG_DRAIN, upgrade
from harness.waiting import wait_until

TOPICS = (f"channel-{number}" for number in itertools.count())


class ChannelIteration:
    """The app's `for await` over a channel."""

    def __init__(self, channel, **options):
        self.channel = channel
        self.topic = next(TOPICS)
        self.call = channel.start("readChannel", topic=self.topic, **options)

    def next(self):
        return self.channel.driver.event(self.topic)

    def opened(self):
        event = self.next()
        return Sender(event["host"], event["opened"])

    def expect(self, *payloads):
        assert [self.next() for _ in payloads] == [{"message": payload} for payload in payloads]

    def last(self):
        event = self.next()
        self.call.result()
        assert not self.channel.driver.has_event(self.topic)
        return event


class App:
    def __init__(self, lab, **settings):
        self.gateway = channel_gateway(lab, **settings)
        self.driver = Driver(lab)
        self.device = self.driver.activate(self.gateway)
        self.channel = self.device.make("channel")

    @property
    def state(self):
        return self.channel.channelStatus()["state"]

    def listen(self, **options):
        loop = ChannelIteration(self.channel, **options)
        return loop, loop.opened()

    def crash_and_start(self):
        self.driver.kill()
        self.driver = Driver(self.gateway.lab)
        self.device = self.driver.open_device(self.device.store)
        self.channel = self.device.make("channel")

    def apply_action(self, action):
        (device,) = self.gateway.admin.api("GET", "devices")["devices"]
        return self.gateway.admin.api("POST", f"devices/{device['id']}/{action}")

    def expect_queued(self, count):
        wait_until(lambda: list_channels(self.gateway)[0]["queuedMessages"] == count, f"{count} queued messages")


def test_a_channel_opens_delivers_any_bytes_acknowledges_and_closes(lab):
    app = App(lab, channels={"payload_size": "8MiB"})
    payloads = [b"", bytes(range(256)), b"\0", bytes(8 * MiB), b"ab"]
    assert app.channel.channelStatus() == {"state": "none", "token": None}

    loop, server = app.listen()
    server.send(*payloads)

    assert (server.host, app.channel.channelStatus()) == (app.gateway.backend, {"state": "open", "token": server.token})
    loop.expect(*payloads)
    app.expect_queued(0)
    app.channel.closeChannel()
    assert loop.last() == {"closed": server.token}
    assert (app.channel.channelStatus(), server.notify()) == ({"state": "closed", "token": None}, INVALID_TOKEN)
    assert app.listen()[1].check() == OK


def test_names_tell_channels_apart(lab):
    app = App(lab)
    loops = [ChannelIteration(app.device.make("channel", name=name)) for name in ("mail", "Mail", "../Zoë/x")]
    servers = [loop.opened() for loop in loops]

    for server in servers:
        server.send(server.token.encode())

    for loop, server in zip(loops, servers, strict=True):
        loop.expect(server.token.encode())
    assert sorted(each["name"] for each in list_channels(app.gateway)) == ["../Zoë/x", "Mail", "mail"]


@pytest.mark.parametrize("is_listening", [True, False], ids=["while it listens", "while it is offline"])
def test_the_app_is_told_that_the_server_closed_the_channel(lab, is_listening):
    app = App(lab)
    loop, server = app.listen()
    if not is_listening:
        loop.call.cancel()
        loop.call.result()

    server.close()

    assert (loop if is_listening else ChannelIteration(app.channel)).last() == {"closed": server.token}
    assert app.state == "closed"
    assert app.listen()[1].check() == OK


def test_a_failed_ping_is_an_event_and_leaves_the_channel_open(lab):
    dead = ClosedPort(lab)
    app = App(lab, servers=[rule(dead)])
    loop, server = app.listen()

    server.check(ping=dead.url())

    assert (loop.next(), app.state) == ({"pingFailed": 601}, "open")
    server.send(b"next")
    loop.expect(b"next")


def test_errors_have_their_code_and_another_loop_may_succeed(lab):
    app = App(lab, channels={"per_device": 1})
    _, server = app.listen()
    second = app.device.make("channel", name="second")

    def failure():
        event = ChannelIteration(second).last()
        assert second.channelStatus() == {"state": "error", "token": None}
        return event["error"], event["description"]

    assert failure() == (429, "A device may have at most 1 channels. Close one.")
    server.close()
    app.gateway.stop()
    assert failure()[0] == 0
    app.device.lock()
    assert failure() == (400, "the device has not been unlocked")
    restart(app.gateway)
    app.device.unlock(password=PASSWORD)
    assert ChannelIteration(second).opened().check() == OK
    assert second.channelStatus()["state"] == "open"


def test_a_lost_connection_is_no_event_and_repeats_nothing(lab):
    app = App(lab)
    loop, server = app.listen(asks=True)
    server.send(b"in hand", b"in a buffer")
    message, finish = app.driver.question(loop.topic)
    app.gateway.admin.expect_metric("sallyport_channel_messages_total", 2, event="sent")

    app.gateway.kill()
    finish(None)

    assert (message, app.driver.question(loop.topic)[0]) == ({"message": b"in hand"}, {"message": b"in a buffer"})
    loop.call.cancel()
    with raises_client_error("CancellationError"):
        loop.call.result()
    with raises_client_error("gateway_unreachable"):
        app.channel.closeChannel()
    loop, again = app.listen()
    assert (again.token, app.state) == (server.token, "open")
    for payload in b"after one crash", b"after another":
        app.gateway = restart(app.gateway)
        server.send(payload)
        loop.expect(payload)
        app.expect_queued(0)
        app.gateway.kill()


def test_an_upgrade_is_no_event(lab):
    app = App(lab, timeouts=LONG_DRAIN)
    loop, server = app.listen()
    server.send(*numbered_payloads(20))

    upgrade(app.gateway)
    server.send(b"after")

    loop.expect(*numbered_payloads(20), b"after")
    assert app.gateway.process.wait_for_exit() == 0


def test_a_restarted_app_has_its_token_and_repeats_only_what_it_was_handling(lab):
    app = App(lab)
    loop, server = app.listen(asks=True)
    server.send(b"handled", b"in hand", b"waiting")
    _, finish = app.driver.question(loop.topic)
    # So only the store can know that the first was handled.
    wait_until(lambda: app.gateway.admin.metric("sallyport_channel_messages_total", event="sent") == 3, "all three")
    app.gateway.stop()
    finish(None)
    app.driver.question(loop.topic)

    app.crash_and_start()
    app.gateway = restart(app.gateway)
    server.send(b"meanwhile")

    loop, again = app.listen()
    assert again.token == server.token
    loop.expect(b"in hand", b"waiting", b"meanwhile")
    app.expect_queued(0)


def test_leaving_a_loop_counts_its_last_message_as_handled_and_no_other(lab):
    app = App(lab)
    loop, server = app.listen(count=2)
    server.send(b"first", b"second")
    assert loop.last() == {"message": b"first"}

    app.gateway.admin.expect_metric("sallyport_channel_streams", 0)
    app.expect_queued(1)
    assert app.state == "open"
    app.crash_and_start()
    app.listen()[0].expect(b"second")


def test_a_loop_that_outlasts_its_channel_leaves_the_next_one_alone(lab):
    app = App(lab)
    slow, old = app.listen(asks=True)
    old.send(b"in hand")
    _, finish = app.driver.question(slow.topic)
    app.channel.closeChannel()
    brief, new = app.listen(count=1)
    brief.call.result()
    new.send(b"has the same id")

    finish(None)

    assert (slow.last(), app.channel.channelStatus()) == ({"closed": old.token}, {"state": "open", "token": new.token})
    new.send(b"next")
    app.listen()[0].expect(b"has the same id", b"next")


def test_a_block_or_a_lock_holds_messages_back_and_the_loop_goes_on(lab):
    app = App(lab)
    loop, server = app.listen()
    for shut_out, let_in in [
        (lambda: app.apply_action("block"), lambda: app.apply_action("unblock")),
        (app.device.lock, lambda: app.device.unlock(password=PASSWORD)),
    ]:
        app.gateway.admin.expect_metric("sallyport_channel_streams", 1)
        shut_out()
        server.send(b"held")

        app.gateway.admin.expect_metric("sallyport_channel_streams", 0)
        assert (app.driver.has_event(loop.topic), app.state) == (False, "open")
        let_in()
        loop.expect(b"held")
        app.expect_queued(0)


def test_a_wipe_closes_the_channel_once_the_store_is_erased(lab):
    app = App(lab)
    loop, server = app.listen()
    app.gateway.admin.expect_metric("sallyport_channel_streams", 1)

    app.apply_action("wipe")

    assert (loop.last(), app.state) == ({"closed": server.token}, "closed")
    assert [file for file in app.device.store.rglob("*") if file.is_file()] == []
    assert app.gateway.admin.api("GET", "devices")["devices"][0]["state"] == "wiped"


def test_a_store_that_is_activated_anew_opens_a_channel_of_its_own(lab):
    app = App(lab)
    loop, server = app.listen(count=1)
    loop.call.result()
    app.device.lock()

    device = app.driver.activate(app.gateway, store=app.device.store, replacing=True)

    assert ChannelIteration(device.make("channel")).opened().token != server.token
