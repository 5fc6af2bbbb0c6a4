"""The agent and the client library leave a connection that has died in silence, and keep one that is only slow."""

import time
from pathlib import Path

import pytest

from harness.agent import Agent, with_token
from harness.assertions import assert_carries_both_ways
from harness.channels import Sender, channel_gateway
from harness.configuration import rule
from harness.driver import Driver
from harness.gateway import Gateway
from harness.isolation import run_isolated
from harness.observed_device import ObservedDevice
from harness.origins import Nginx
from harness.relay import FailingRelay
from harness.scripted import Http1Origin, Listener
from harness.streams import KiB
from harness.traffic import random_bytes
from harness.waiting import wait_until


def test_the_agent_repeats_only_what_is_safe_and_ends_what_shared_the_network(lab):
    web = Http1Origin(lab)
    plain = Listener(lab)
    upgrading = Http1Origin(lab)
    relay = FailingRelay(Gateway(lab, servers=[rule(web, plain, upgrading)], timeouts={"drain": "1s"}))
    agent = Agent(with_token(relay.gateway))
    tunnel = agent.client().tunnel(plain.authority)
    # An upgrade has a connection of its own, in HTTP/1.1.
    switch = [("connection", "upgrade"), ("upgrade", "tcp")]
    upgraded = agent.client().send("GET", upgrading.url(), switch)
    served = upgrading.next_exchange()
    served.read_request()
    served.start_response(101, switch)
    assert upgraded.read_response().status == 101
    post = agent.client().send("POST", web.url(), body=b"once")
    assert web.next_exchange().read_request().method == "POST"
    get = agent.client().send("GET", web.url())
    assert web.next_exchange().read_request().method == "GET"

    relay.forget_connections()

    repeated = web.next_exchange()
    assert repeated.read_request().method == "GET"
    repeated.start_response(204)
    assert (get.read_response().status, post.whole_response().status) == (204, 502)
    for stream in tunnel, upgraded:
        with pytest.raises(ConnectionError):
            stream.read(1)


def test_a_device_repeats_its_request_and_still_gets_pushes_and_orders(lab):
    origin = Nginx(lab, "https")
    gateway = channel_gateway(lab, servers=[rule(origin)], timeouts={"drain": "1s"})
    relay = FailingRelay(gateway)
    driver = Driver(lab)
    device = ObservedDevice(driver.activate(relay.gateway))
    session = device.session(cacheCapacity=0)
    session.data(url=origin.url())
    device.device.make("channel").start("readChannel", topic="pushes")
    opened = driver.event("pushes")

    relay.forget_connections()
    assert session.data(url=origin.url())["status"] == 200

    Sender(opened["host"], opened["opened"]).send(b"first")
    assert driver.event("pushes") == {"message": b"first"}

    # This time no request shows that the connection is dead.
    relay.forget_connections()
    device.apply_action(gateway, "block")
    assert (device.next("state"), device.has("reachability")) == ("blocked", False)


def test_a_tunnel_outlasts_a_pause_in_which_no_new_connection_works_either(lab):
    origin = Listener(lab)
    relay = FailingRelay(Gateway(lab, servers=[rule(origin)], timeouts={"drain": "1s"}))
    tunnel = Agent(with_token(relay.gateway)).client().tunnel(origin.authority)
    peer = origin.accept()

    relay.is_forwarding.clear()
    wait_until(lambda: relay.connection_count > 1, "the agent to try a new connection")
    # This is longer than a connection is given to answer once a new one works.
    time.sleep(2)
    relay.is_forwarding.set()

    assert_carries_both_ways(tunnel, peer)


def test_an_upload_that_a_slow_relay_holds_is_not_taken_for_silence(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts={"drain": "1s"})
    relay = FailingRelay(gateway, upload_rate=16 * KiB)
    tunnel = Agent(with_token(relay.gateway)).client().tunnel(origin.authority)
    peer = origin.accept()
    # The gateway says nothing while it receives less than half a window.
    upload = random_bytes(96 * KiB)

    tunnel.send(upload)

    assert peer.read(len(upload)) == upload
    assert_carries_both_ways(tunnel, peer)


def test_in_a_network_namespace_whose_address_changes(lab):
    assert run_isolated(Path(__file__).with_name("isolated_network_change.py"), lab.new_folder("isolated")) == 0
