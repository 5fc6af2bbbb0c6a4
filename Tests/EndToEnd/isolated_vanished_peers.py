"""Devices whose packets are dropped, against the kernel's own timers. `make vanished-peers` runs it, in six minutes."""

import time

import pytest

from harness.assertions import assert_carries_both_ways
from harness.configuration import rule
from harness.gateway import Gateway
from harness.http1 import Http1Exchange
from harness.isolation import assert_only_loopback_exists
from harness.processes import run
from harness.scripted import Listener
from harness.traffic import FLOOD_PIECE, flood

DEVICE = "10.0.1.1"
SIX_MINUTES = 360


def shell(script):
    run("sh", "-ec", script).check_returncode()


@pytest.mark.timeout(2 * SIX_MINUTES)
def test_a_vanished_device_is_gone_in_six_minutes_and_one_that_only_pauses_stays(lab):
    assert_only_loopback_exists()
    shell(f"ip address add {DEVICE}/32 dev lo")
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])

    def tunnel_from(source):
        tunnel = Http1Exchange(gateway.client("http/1.1").dial(source))
        tunnel.start_request("CONNECT", origin.authority, [("host", origin.authority)], b"", False)
        assert tunnel.read_response().status == 200
        return tunnel, origin.accept()

    _, quiet_server = tunnel_from(DEVICE)
    _, sending_server = tunnel_from(DEVICE)
    idle = tunnel_from("127.0.0.1")
    paused, flooding_server = tunnel_from("127.0.0.1")
    flooding_server.socket.settimeout(None)
    flood(flooding_server).wait_until_stalled()

    # The device's packets now leave through a link whose other end, in this namespace too, ignores them.
    shell(f"""
        ip link add near type veth peer name far && ip link set near up && ip link set far up
        sysctl -qw net.ipv4.conf.near.route_localnet=1
        ip neighbour add {DEVICE} lladdr 02:00:00:00:00:01 dev near
        ip address delete {DEVICE}/32 dev lo && ip route add {DEVICE} dev near
    """)
    sending_server.send(b"hello")
    time.sleep(SIX_MINUTES)

    assert [record["outcome"] for record in gateway.records(2)] == ["client_lost"] * 2
    for server in quiet_server, sending_server:
        with pytest.raises(ConnectionError):
            server.read(1)
    assert_carries_both_ways(*idle)
    assert paused.read(256 * len(FLOOD_PIECE)) == FLOOD_PIECE * 256
