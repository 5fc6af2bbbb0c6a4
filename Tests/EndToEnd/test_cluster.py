"""Gateways that share a PostgreSQL database act as one."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.assertions import assert_refused, assert_revoked
from harness.channels import OK, Channel, Event, numbered_payloads
from harness.cluster import key_ids, sender_via, start_nodes, via_node
from harness.configuration import rule
from harness.devices import Device, issue_key, try_activation
from harness.origins import Nginx
from harness.scripted import Http1Origin, Listener
from harness.waiting import wait_until


@pytest.fixture(autouse=True)
def shared_database(lab, postgres):
    lab.database = postgres.new_database(lab)


def test_nodes_that_start_together_make_one_schema_and_one_signing_key(lab):
    nodes = start_nodes(lab, 6)

    assert [node.admin.get("/readyz").status for node in nodes] == [200] * 6
    assert lab.database.sql("SELECT count(*) FROM format; SELECT count(*) FROM revision") == "1\n1"
    (key,) = key_ids(nodes[0])
    assert [key_ids(node) for node in nodes] == [[key]] * 6
    successor = nodes[1].admin.api("POST", "signing-keys")["kid"]
    wait_until(lambda: all(key_ids(node) == [key, successor] for node in nodes), "the new key everywhere")


def test_a_key_activates_once_on_whichever_node(lab):
    nodes = start_nodes(lab, 3)

    for _ in range(3):
        key = issue_key(nodes[0])["accessKey"]
        with ThreadPoolExecutor() as pool:
            answers = pool.map(try_activation, nodes[1:] * 2, [key] * 4)
        assert sorted(answer.status for answer in answers) == [200, 403, 403, 403]
    assert len(nodes[0].admin.api("GET", "devices")["devices"]) == 3


def test_a_device_is_known_on_a_node_that_has_not_heard_of_it_yet(lab, protocol):
    origin = Nginx(lab)
    first, second = start_nodes(lab, 2, servers=[rule(origin)])
    device = Device(first)
    # A row that was written without a notification, and is found only by looking.
    lab.database.sql("CREATE TABLE public.kept AS TABLE devices")
    for number in range(5):
        name = f"unannounced{number}"
        lab.pki = lab.pki.copy_to(lab.new_folder("pki"))
        lab.pki.issue_client(name, "device-ca")
        checksum = hashlib.sha256(f"{name}\terin\tstaff\tcom.example.mail\t0\t0\t0".encode()).hexdigest()[:16]
        lab.database.sql(f"""
            BEGIN; UPDATE revision SET number = number + 1;
            UPDATE public.kept SET id = '{name}', checksum = '{checksum}', revision = (TABLE revision);
            INSERT INTO devices TABLE public.kept; COMMIT""")

        assert second.client(protocol, certificate=name).get(origin.url()).status == 200

    assert via_node(second, device).client(protocol).get(origin.url()).status == 200
    lab.pki.issue_client("stranger", "device-ca")
    assert_refused(second, second.client("http/1.1", certificate="stranger").get(origin.url()), "unauthenticated")


def test_a_block_closes_tunnels_on_every_node(lab):
    origin = Listener(lab)
    nodes = start_nodes(lab, 3, servers=[rule(origin)])
    device = Device(nodes[0])
    tunnels = [via_node(node, device).tunnel(origin) for node in nodes]

    via_node(nodes[1], device).apply_action("block")

    for node, (tunnel, peer) in zip(nodes, tunnels, strict=True):
        assert_revoked(node, tunnel, peer, "blocked")


def test_a_push_to_any_node_reaches_the_device_in_order(lab):
    nodes = start_nodes(lab, 3)
    channel = Channel(Device(nodes[0]))
    events = channel.events(client=via_node(nodes[1], channel.device).client())
    payloads = numbered_payloads(30)

    for number, payload in enumerate(payloads):
        sender_via(nodes[number % 3], channel).send(payload)

    assert events.payloads(30) == payloads
    assert sender_via(nodes[2], channel).close() == OK
    events.expect_last(Event("closed", ""))


def test_senders_that_cross_on_several_nodes_all_succeed(lab):
    nodes = start_nodes(lab, 3)
    device = Device(nodes[0])
    channels = [Channel(device) for _ in range(4)]
    streams = [channel.events() for channel in channels]

    def send(number):
        node = nodes[number % 3]
        for turn in range(40):
            sender_via(node, channels[(number + turn) % 4]).send(f"{number} {turn}".encode())

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(send, range(12)))

    for channel, stream in zip(channels, streams, strict=True):
        ids, payloads = zip(*(stream.message() for _ in range(120)), strict=True)
        assert ids == tuple(range(1, 121))
        sent = [tuple(map(int, payload.split())) for payload in payloads]
        assert sorted(sent, key=lambda each: each[0]) == sorted(set(sent))
        assert channel.acknowledge(120) == 120


def test_a_batch_that_meets_a_locked_row_is_run_again(lab):
    (node,) = start_nodes(lab, 1)
    channel = Channel(Device(node))

    with ThreadPoolExecutor() as pool, lab.database.open_transaction("SELECT FROM channels FOR UPDATE"):
        answer = pool.submit(channel.notify, b"late")
        alone = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'"
        wait_until(lambda: lab.database.sql(alone) == "1", "the second run")

    assert answer.result() == OK
    channel.send(b"next")
    events = channel.events()
    assert [events.message(), events.message()] == [(1, b"late"), (2, b"next")]


def test_a_device_gets_no_more_channels_by_asking_several_nodes(lab):
    nodes = start_nodes(lab, 3, channels={"per_device": 2})
    device = Device(nodes[0])

    with ThreadPoolExecutor(12) as pool:
        statuses = pool.map(lambda node: via_node(node, device).call("POST", "push/channels").status, nodes * 4)

    assert sorted(statuses) == [200] * 2 + [429] * 10


def test_each_ping_is_made_by_one_node(lab):
    origin = Http1Origin(lab)
    nodes = start_nodes(lab, 3, servers=[rule(origin)])
    device = Device(nodes[0])
    channels = [Channel(device) for _ in range(20)]
    events = [channel.events() for channel in channels]
    for channel in channels:
        assert channel.check(ping=origin.url()) == OK

    for _ in channels:
        exchange = origin.next_exchange()
        exchange.read_request()
        exchange.respond(410, [("connection", "close")])

    assert [each.next() for each in events] == [Event("ping-failed", "605")] * 20
    assert sum(node.admin.metric("sallyport_channel_pings_total") for node in nodes) == 20
    assert lab.database.sql("SELECT DISTINCT ping_failure_count FROM channels") == "1"


def test_the_nodes_are_listed_with_version_and_digest(lab):
    first, second = start_nodes(lab, 2)

    def listed():
        return {node["name"].split()[1]: node for node in first.admin.api("GET", "nodes")["nodes"]}

    def digest(node):
        return hashlib.sha256(node.file.read_bytes()).hexdigest()

    second.reload(deny=["vault.test"])
    expected = {first.address: digest(first), second.address: digest(second)}
    wait_until(lambda: {name: node["configurationDigest"] for name, node in listed().items()} == expected, "digests")
    assert first.admin.metric("sallyport_build_info", version=listed()[second.address]["version"]) == 1
    second.kill()
    lab.database.sql(f"UPDATE nodes SET seen = seen - 60 WHERE name LIKE '% {second.address}'")
    states = {name: (node["isAnswering"], node["isSilent"]) for name, node in listed().items()}
    assert states == {first.address: (True, False), second.address: (False, True)}


def test_a_node_that_hangs_in_a_transaction_holds_up_the_others_only_briefly(lab):
    frozen, other = start_nodes(lab, 2)

    with ThreadPoolExecutor() as pool:
        with lab.database.open_transaction("LOCK access_keys"):
            lost = pool.submit(frozen.admin.request, "POST", "/api/v1/access-keys", body={"user": "lost"})
            wait_until(lab.database.is_waiting_for_a_lock, "the node to be inside its transaction")
            frozen.process.freeze()
        start = time.monotonic()
        try:
            issue_key(other, "kept")
        finally:
            frozen.process.thaw()

    assert time.monotonic() - start > 1
    assert (lost.result().status, b"Nothing was changed" in lost.result().body) == (503, True)
    assert [key["user"] for key in frozen.admin.api("GET", "access-keys")["accessKeys"]] == ["kept"]
