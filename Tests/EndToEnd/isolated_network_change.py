"""The agent on a machine whose network drops every packet, and which then joins another."""

from harness.agent import Agent, with_token
from harness.gateway import Gateway
from harness.isolation import assert_only_loopback_exists
from harness.processes import run
from harness.waiting import wait_until

OLD = "10.0.1.1"
NEW = "10.0.2.1"
# The gateway refuses it, which shows as well as any answer that it was reached.
URL = "http://unlisted.test/"


def ip(words):
    run("ip", *words.split()).check_returncode()


def join_network(gateway, address, table):
    """Gives the machine an address, from which it then reaches the gateway."""
    ip(f"address add {address}/32 dev lo")
    ip(f"route add local 127.0.0.1 dev lo src {address} table {table}")
    ip(f"rule add priority {100 - table} dport {gateway.port} table {table}")


def test_a_dial_from_the_old_address_starts_again_from_the_new_one(lab):
    assert_only_loopback_exists()
    gateway = Gateway(lab, timeouts={"drain": "1s"})
    # The kernel's own rule for local addresses would come before all others.
    ip("rule add priority 100 table local")
    ip("rule delete priority 0")
    join_network(gateway, OLD, table=1)
    client = Agent(with_token(gateway)).client()
    assert client.get(URL).status == 403

    ip(f"rule add priority 1 to {OLD} sport {gateway.port} blackhole")
    wait_until(lambda: run("ss", "-Htn", "state", "syn-sent").stdout, "the agent to dial")
    request = client.send("GET", URL)
    join_network(gateway, NEW, table=2)

    assert request.whole_response().status == 403
    assert [record["clientAddress"] for record in gateway.records(2)] == [OLD, NEW]
