"""UDP flows on real sockets. Tests/Simulation has their limits and timing, and slow_udp_clients.py has Envoy."""

import os
import types

import pytest

from harness.assertions import assert_refused, last_attempt
from harness.commands import command, json_output
from harness.configuration import STAFF_TOKEN, change_configuration, rule
from harness.gateway import Gateway
from harness.origins import NAME
from harness.scripted import Http1Origin
from harness.termination import terminating_gateway
from harness.udp import Flow, UdpServer, capsule, udp_rule
from harness.waiting import wait_until

DROPPED = "sallyport_udp_datagrams_dropped_total"
PASSED = "sallyport_udp_datagrams_total"


def test_datagrams_cross_whole_and_the_flow_has_one_record(lab, protocol):
    server = UdpServer(lab)
    gateway = Gateway(lab, servers=[udp_rule(server)])
    flow = Flow(gateway.client(protocol), server.port)

    assert flow.response.status == (200 if protocol == "h2" else 101)
    assert flow.response.headers["capsule-protocol"] == "?1"
    assert flow.response.headers.all("upgrade") == ([] if protocol == "h2" else ["connect-udp"])
    assert not {"content-length", "transfer-encoding", "content-type"} & set(dict(flow.response.headers.pairs))
    sizes = [0, 1, 1200, 65507]
    for datagram in map(os.urandom, sizes):
        flow.send(datagram)
        assert server.receive() == datagram
        server.send(datagram[::-1])
        assert flow.receive() == datagram[::-1]
    # IPv4 has no room for this one.
    flow.send(bytes(65508))
    flow.finish()

    assert flow.stream.read_to_end() == b""
    record = gateway.record_of(flow.response)
    assert (record["kind"], record["outcome"], record["user"], record["rule"]) == (
        "udp",
        "ok",
        "alice@corp.example",
        NAME,
    )
    assert record["datagrams"] == {"sent": 4, "received": 4, "droppedToServer": 1, "droppedToDevice": 0}
    attempt = last_attempt(record)
    assert attempt["request"] == {"method": "CONNECT", "url": f"{NAME}:{server.port}"}
    assert (attempt["remotePort"], attempt["localPort"]) == (server.port, server.peer[1])
    assert attempt["countOfResponseBodyBytesReceived"] == sum(sizes)


def test_a_token_an_ipv6_address_and_a_datagram_ahead_of_the_response(lab, protocol):
    server = UdpServer(lab, "::1")
    gateway = Gateway(lab, servers=[udp_rule(server, host="::1", allow="user:tina")])
    token = [("proxy-authorization", f"Bearer {STAFF_TOKEN}")]

    Flow(gateway.client(protocol, certificate=None), server.port, "::1", headers=token, early=capsule(b"early"))

    assert server.receive() == b"early"


def test_only_the_target_can_send_to_the_device(lab):
    server = UdpServer(lab)
    flow = Flow(Gateway(lab, servers=[udp_rule(server)]).client("h2"), server.port)
    flow.send(b"hello")
    server.receive()

    for stranger in UdpServer(lab), UdpServer(lab, "127.0.0.2", server.port):
        stranger.socket.sendto(b"forged", server.peer)
    server.send(b"real")

    assert flow.receive() == b"real"


def test_a_slow_device_loses_datagrams_and_each_is_counted(lab, protocol):
    server = UdpServer(lab)
    gateway = Gateway(lab, servers=[udp_rule(server)])
    flow = Flow(gateway.client(protocol), server.port)
    flow.send(b"hello")
    server.receive()

    count = 1500
    for _ in range(count):
        server.send(bytes(30000))

    def counted():
        return [gateway.admin.metric(name, to="device") for name in (PASSED, DROPPED)]

    wait_until(lambda: sum(counted()) == count, "every datagram to be counted")
    passed, dropped = counted()
    assert dropped > 0
    assert all(flow.receive() == bytes(30000) for _ in range(int(passed)))
    server.send(b"fresh")
    assert flow.receive() == b"fresh"


def test_a_closed_port_ends_the_flow(lab, protocol):
    closed = types.SimpleNamespace(port=lab.reserve_port_with_udp())
    gateway = Gateway(lab, servers=[udp_rule(closed)])
    flow = Flow(gateway.client(protocol), closed.port)

    flow.send(b"anybody?")

    assert flow.stream.read_to_end() == b""
    assert gateway.record()["outcome"] == "connection_refused"
    assert gateway.admin.api("GET", "servers")["servers"] == []


def test_neither_key_opens_the_other_protocol(lab, protocol):
    tcp, udp = (types.SimpleNamespace(port=lab.reserve_port_with_udp()) for _ in range(2))
    gateway = Gateway(lab, servers=[rule(tcp), udp_rule(udp)])
    client = gateway.client(protocol)

    assert assert_refused(gateway, Flow(client, tcp.port).response, "not_allowed")["kind"] == "udp"
    assert_refused(gateway, client.try_tunnel(f"{NAME}:{udp.port}"), "not_allowed")


def test_a_terminated_server_takes_no_quic(lab):
    web, voice = UdpServer(lab), UdpServer(lab)
    gateway = terminating_gateway(lab, rule(web) | udp_rule(web, voice))
    client = gateway.client("h2")

    refusal = assert_refused(gateway, Flow(client, web.port).response, "not_allowed")

    assert refusal["cause"] == "a terminated server takes no UDP on its TLS ports"
    assert Flow(client, voice.port).response.status == 200
    assert f"is terminated on port {web.port}, so it takes no UDP" in command(gateway.file, "check").stderr


@pytest.mark.parametrize(
    ("line", "headers"),
    [
        ("POST /.well-known/masque/udp/app.test/{port}/", ""),
        ("GET /.well-known/masque/udp/app.test/{port}/", "Content-Length: 5\r\n"),
        ("GET /masque?h=app.test&p={port}", ""),
    ],
)
def test_a_malformed_upgrade_is_refused(lab, line, headers):
    server = UdpServer(lab)
    gateway = Gateway(lab, servers=[udp_rule(server)])
    connection = gateway.client("http/1.1").dial()
    upgrade = "Host: localhost\r\nConnection: Upgrade\r\nUpgrade: connect-udp\r\n"

    connection.send(f"{line.format(port=server.port)} HTTP/1.1\r\n{upgrade}{headers}\r\n".encode())

    assert connection.read_through(b"\r\n").startswith(b"HTTP/1.1 400 ")
    assert "connect-udp must be" in gateway.record()["cause"]


def test_an_upgrade_for_a_listed_server_is_still_that_servers(lab):
    origin = Http1Origin(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    path = "/.well-known/masque/udp/other.test/53/"

    gateway.client("http/1.1").send("GET", origin.url(path), [("connection", "Upgrade"), ("upgrade", "connect-udp")])

    request = origin.next_exchange().read_request()
    assert (request.target, request.headers["upgrade"]) == (path, "connect-udp")


def test_an_operator_can_explain_list_close_and_replay_a_flow(lab):
    server = UdpServer(lab)
    gateway = Gateway(lab, servers=[udp_rule(server)])
    target = f"udp://{NAME}:{server.port}"
    flow = Flow(gateway.client("h2"), server.port)
    assert json_output(gateway, "explain", target, "--user", "tina")["isAllowed"]
    assert "has no `ports`" in command(gateway.file, "explain", f"{NAME}:{server.port}", "--user", "tina").stdout

    (listed,) = gateway.admin.api("GET", "tunnels?kind=udp")["tunnels"]
    assert listed["isUDP"]
    assert gateway.admin.request("DELETE", f"/api/v1/tunnels/{listed['id']}").status == 200
    assert gateway.record_of(flow.response)["outcome"] == "revoked"

    passed = Flow(gateway.client("h2"), server.port)
    passed.finish()
    gateway.record_of(passed.response)
    assert command(gateway.file, "check", "--replay", gateway.log).returncode == 0
    change_configuration(gateway.file, servers=[rule(server)])
    assert target in command(gateway.file, "check", "--replay", gateway.log).stdout


def test_a_relay_clients_question_about_a_provisioning_domain_gets_a_quiet_404(lab, protocol):
    gateway = Gateway(lab)
    target = f"https://localhost:{gateway.port}/.well-known/pvd" if protocol == "h2" else "/.well-known/pvd"

    assert gateway.client(protocol).get(target).status == 404
    assert gateway.final_records() == []
    assert "got 404" not in gateway.process.output
