"""Failover between the members of a rule's `cluster`."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.assertions import assert_carries_both_ways, assert_refused, last_attempt
from harness.configuration import on_loopback, rule
from harness.gateway import Gateway
from harness.origins import GREETING, NAME, ClosedPort, Nginx
from harness.scripted import Http1Origin, Listener
from harness.scripted_steps import assert_answered, next_request
from harness.waiting import wait_until

URL = f"http://{NAME}/"


def cluster(*tiers, **settings):
    """Returns the rule for app.test, given a list of members for each priority."""
    members = [
        {"address": f"127.0.0.1:{member.port}", "priority": priority}
        for priority, tier in enumerate(tiers, 1)
        for member in tier
    ]
    return [{"host": NAME, "allow": "group:staff", "cluster": members[::-1], **settings}]


def served_by(record):
    return last_attempt(record)["remotePort"]


def test_the_best_priority_is_shared_at_random(lab):
    first = Nginx(lab)
    second = Nginx(lab)
    spare = Listener(lab)
    gateway = Gateway(lab, servers=cluster([first, second], [spare]), dns={"hosts": None})
    client = gateway.client("h2")

    assert {client.get(URL).body for _ in range(40)} == {GREETING}

    assert set(map(served_by, gateway.records(40))) == {first.port, second.port}
    assert not spare.has_pending_connection
    assert lab.dns.queries == []


def test_a_cluster_that_was_wholly_down_serves_as_soon_as_a_member_is_back(lab):
    members = [ClosedPort(lab), ClosedPort(lab)]
    gateway = Gateway(lab, servers=cluster(members))
    client = gateway.client("h2")
    assert len(assert_refused(gateway, client.get(URL), "connection_refused")["transactionMetrics"]) == 2

    revived = Http1Origin(lab, port=members[0].port)

    assert_answered(client.send("GET", URL), next_request(revived))


def test_a_tunnel_fails_over_too(lab, protocol):
    spare = Listener(lab)
    client = Gateway(lab, servers=cluster([ClosedPort(lab)], [spare])).client(protocol)

    assert_carries_both_ways(client.tunnel(f"{NAME}:443"), spare.accept())


def test_a_member_must_have_the_certificate_of_the_name(lab):
    wrong = Nginx(lab, "https", certificate="misnamed-server")
    right = Nginx(lab, "https")
    gateway = Gateway(lab, servers=cluster([wrong], [right]))

    assert gateway.client("h2").get(f"https://{NAME}/").headers["x-server-name"] == NAME
    assert served_by(gateway.record()) == right.port


def test_a_member_may_be_a_name_and_take_the_port_of_the_target(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin, cluster="node.test")], dns=on_loopback("node.test"))

    assert gateway.client("h2").get(origin.url()).body == GREETING


def test_deny_holds_for_members(lab):
    gateway = Gateway(lab, servers=cluster([Listener(lab)]), deny="127.0.0.1")

    assert_refused(gateway, gateway.client("h2").get(URL), "address_prohibited")


def test_a_post_that_a_member_may_have_handled_goes_to_no_other(lab, protocol):
    best = Http1Origin(lab)
    spare = Listener(lab)
    gateway = Gateway(lab, servers=cluster([best], [spare]))
    exchange = gateway.client(protocol).send("POST", URL, body=b"order")

    next_request(best).abort()

    assert_refused(gateway, exchange.whole_response(), "connection_terminated")
    assert not spare.has_pending_connection


@pytest.mark.cpu_heavy
def test_no_unsent_request_fails_when_a_member_is_killed_under_load(lab, protocol):
    killed, survivor = (Nginx(lab, extra="return 200 fine;") for _ in range(2))
    gateway = Gateway(lab, servers=cluster([killed, survivor]), workers=2)
    statuses = {"GET": [], "POST": []}
    # Set once the process has exited.
    # The kernel closes a killed process's sockets one by one, and until then a POST can go out on any that is left.
    member_is_gone = threading.Event()

    def load(method):
        """Returns the number of failures among the requests that began after the member was gone."""
        client = gateway.client(protocol)
        late_failures = 0
        for _ in range(250):
            is_late = member_is_gone.is_set()
            status = client.request(method, URL).status
            statuses[method].append(status)
            late_failures += is_late and status != 200
        return late_failures

    with ThreadPoolExecutor(8) as pool:
        runs = [pool.submit(load, method) for method in ["GET", "POST"] * 4]
        wait_until(lambda: len(statuses["POST"]) > 200, "the load to build")
        killed.process.signal(signal.SIGKILL)
        killed.process.wait_for_exit()
        member_is_gone.set()

    assert set(statuses["GET"]) == {200}
    # A worker may read a client's request just before it sees that a pooled connection has closed.
    assert max(run.result() for run in runs) <= 1
    records = gateway.records(2000)
    failures = [last_attempt(record) for record in records if record["outcome"] != "ok"]
    assert all(each["remotePort"] == killed.port and each["countOfRequestHeaderBytesSent"] for each in failures)
    assert any(served_by(record) == killed.port for record in records)


def test_a_client_with_a_connection_of_its_own_keeps_to_one_live_member(lab):
    members = [Nginx(lab), Nginx(lab)]
    gateway = Gateway(lab, servers=cluster([ClosedPort(lab)], members))
    client = gateway.client("h2")

    responses = [client.get(URL, [("authorization", "Negotiate YII=")]) for _ in range(10)]

    assert len({response.headers["x-peer-port"] for response in responses}) == 1
    assert [len(record["transactionMetrics"]) for record in gateway.records(10)] == [2] + [1] * 9


def test_deny_holds_for_a_members_name(lab):
    servers = [{"host": NAME, "allow": "group:staff", "cluster": "vault.test"}]
    gateway = Gateway(lab, servers=servers, deny="vault.test", dns=on_loopback("vault.test"))

    assert_refused(gateway, gateway.client("h2").get(URL), "address_prohibited")
