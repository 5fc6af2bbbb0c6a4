"""Three nodes behind HAProxy, while one is killed and the database restarts."""

import contextlib
import http.client
import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import manual
from harness.channels import OK, Channel, Sender
from harness.cluster import start_nodes, via_node, wait_for_state
from harness.configuration import rule
from harness.devices import Device
from harness.origins import Nginx
from harness.postgres import Postgres
from harness.processes import Process
from harness.waiting import wait_until


def start_haproxy(lab, nodes):
    """Starts HAProxy with the documented configuration. Returns its ports for devices and for servers."""
    text = re.search(r"```haproxy\n(.*?)```", manual.section("cluster.md", "The load balancer"), re.DOTALL)[1]
    ports = lab.reserve_port(), lab.reserve_port()
    text = text.replace("bind :8443", f"bind 127.0.0.1:{ports[0]}").replace("inter 1s", "inter 100ms")
    text = text.replace("bind 10.0.0.10:17080", f"bind 127.0.0.1:{ports[1]}")
    # A check would otherwise get no longer than that interval, and a node that is slow once would count as down.
    text = text.replace("defaults\n", "defaults\n    timeout check 10s\n")
    for number, node in enumerate(nodes, 1):
        text = text.replace(f"10.0.1.{number}:8443", node.address).replace(f"10.0.1.{number}:17080", node.backend)
        text = text.replace("port 9090", f"port {node.admin.port}", 1)
    assert "10.0." not in text
    (lab.folder / "haproxy.cfg").write_text(text)
    Process(lab, "haproxy", "-db", "-f", lab.folder / "haproxy.cfg").wait_for_port(ports[1])
    return ports


class RepeatedStep:
    """A thread that repeats a step, and keeps its results."""

    def __init__(self, pool, stop, step):
        self.results = []
        self.future = pool.submit(self._run, stop, step)

    def _run(self, stop, step):
        for number in itertools.count():
            if stop.wait(0.002):
                return
            self.results.append(step(number))

    def wait_for_more(self, count, wanted):
        start = len(self.results)
        wait_until(lambda: self.future.done() or self.results[start:].count(wanted) >= count, f"more of {wanted}")


@pytest.mark.cpu_heavy
def test_nothing_is_lost_and_nobody_blocked_gets_in(lab):
    server = Postgres(lab)
    origin = Nginx(lab)
    lab.database = server.new_database(lab)
    nodes = start_nodes(lab, 3, servers=[rule(origin)], proxy_protocol=["127.0.0.1"])
    killed_node, *survivors = nodes
    front, back = start_haproxy(lab, nodes)
    for node in nodes:
        node.port = front
    device = Device(killed_node)
    blocked = Device(killed_node)
    channels = [Channel(device) for _ in range(4)]
    blocked.apply_action("block")
    for _ in nodes:
        wait_for_state(via_node(killed_node, blocked), "blocked")

    # The balancer takes its nodes in turn, and the record shows which one a connection has got.
    def is_on_survivor(client, mark):
        assert client.get(origin.url(f"/{mark}")).status == 404
        wait_until(lambda: any(f"/{mark}" in node.log.read_text() for node in nodes), "the record")
        return f"/{mark}" not in killed_node.log.read_text()

    settled = [client for mark in "abcdef" if is_on_survivor(client := device.client(), f"mark-{mark}")]
    assert len(settled) == 4

    def sending(channel):
        def step(number):
            with contextlib.suppress(OSError, http.client.HTTPException):
                return Sender(f"127.0.0.1:{back}", channel.token).notify(str(number).encode())

        return step

    def request_as_blocked(_):
        with contextlib.suppress(OSError, EOFError, AssertionError):
            client = blocked.client("http/1.1")
            return client.get(origin.url(), [("connection", "close")]).status

    stop = threading.Event()
    with ThreadPoolExecutor(16) as pool:
        senders = [RepeatedStep(pool, stop, sending(channel)) for channel in channels]
        browsers = [
            RepeatedStep(pool, stop, lambda _, client=client: client.get(origin.url()).status) for client in settled
        ]
        blocked_loop = RepeatedStep(pool, stop, request_as_blocked)

        def wait_for_progress(sent):
            for loop in senders:
                loop.wait_for_more(20, sent)
            for loop in browsers:
                loop.wait_for_more(20, 200)
            blocked_loop.wait_for_more(5, 403)

        try:
            wait_for_progress(OK)
            killed_node.kill()
            wait_for_progress(OK)
            server.crash()
            wait_for_progress(503)
            server.start()
            wait_for_progress(OK)
        finally:
            stop.set()
    for loop in *senders, *browsers, blocked_loop:
        loop.future.result()

    assert {status for loop in browsers for status in loop.results} == {200}
    assert set(blocked_loop.results) - {None} == {403}
    for node in survivors:
        node.admin.expect_metric("sallyport_registry_healthy", 1)
    for channel, loop in zip(channels, senders, strict=True):
        Sender(survivors[0].backend, channel.token).send(b"end")
        events = channel.events(client=settled[0])
        received = [int(payload) for payload in iter(lambda events=events: events.message()[1], b"end")]
        assert received == sorted(set(received))
        assert {number for number, code in enumerate(loop.results) if code == OK} <= set(received)
