"""Overload costs the one who causes it, with the kernel's real limits and a real server."""

import contextlib
import resource

import pytest

from harness import dns
from harness.assertions import assert_carries_both_ways
from harness.configuration import STAFF_TOKEN, WORKERS, rule
from harness.frames import INITIAL_WINDOW_SIZE, FramePeer, headers_frame, request_headers, settings_frame
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.processes import run
from harness.scripted import BlackHole, Listener
from harness.streams import MiB
from harness.waiting import wait_until

pytestmark = pytest.mark.cpu_heavy


@pytest.mark.unsanitized(reason="it limits the address space, and measures what the allocator returns")
def test_unread_downloads_stay_within_the_address_space_and_the_memory_returns(lab):
    web = Nginx(lab, connections=4096, backlog=4096)
    (web.files / "index.html").write_bytes(bytes(2 * MiB))
    gateway = Gateway(lab, servers=[rule(web)], launcher=["prlimit", f"--as={512 * MiB}"])
    other = gateway.client("h2")
    before = gateway.admin.metric("process_resident_memory_bytes")
    get = [*request_headers(web), ("proxy-authorization", f"Bearer {STAFF_TOKEN}")]
    readers = gateway.client("h2", certificate=None)

    connections = [readers.dial() for _ in range(30)]
    for connection in connections:
        peer = FramePeer(connection, settings=settings_frame(INITIAL_WINDOW_SIZE, 0))
        peer.send(*(headers_frame(2 * number + 1, get) for number in range(100)))
        assert other.get(web.url()).status == 200

    wait_until(lambda: gateway.admin.metric("sallyport_transactions_total", outcome="overloaded") > 0, "evictions")
    assert gateway.admin.metric("sallyport_buffer_budget_bytes") == (512 - 64 * WORKERS) * MiB / 4
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.abort()
    wait_until(lambda: gateway.admin.metric("process_resident_memory_bytes") < before + 64 * MiB, "memory to return")


def test_one_users_requests_to_a_hung_server_leave_descriptors_for_others_and_the_operator(lab):
    hole = BlackHole(lab)
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(hole, origin)], timeouts={"connect": "1m"})
    gateway.process.limit(resource.RLIMIT_NOFILE, 512)
    greedy = gateway.client("h2", certificate=None, token=STAFF_TOKEN)

    attempts = [greedy.begin("CONNECT", hole.authority) for _ in range(600)]

    assert attempts[-1].read_response().status == 429
    assert gateway.admin.metric("sallyport_dials_refused_total", cause="user_share") > 0
    assert_carries_both_ways(gateway.client("h2").tunnel(origin.authority), origin.accept())


@pytest.mark.parametrize("settings", [{"max_connections": 100}, {}], ids=["configured", "learnt"])
def test_a_burst_is_answered_by_a_server_that_takes_128_connections(lab, settings):
    # Each response takes a fifth of a second.
    web = Nginx(lab, connections=128, backlog=4096, extra="limit_rate 20k; sendfile_max_chunk 2k;")
    (web.files / "index.html").write_bytes(bytes(5000))
    gateway = Gateway(lab, servers=[rule(web, **settings)])
    headers = {":scheme": "http", ":authority": web.authority, "proxy-authorization": f"Bearer {STAFF_TOKEN}"}

    result = run(
        *["h2load", "--requests=1000", "--clients=10", "--max-concurrent-streams=100"],
        *(f"--header={name}: {value}" for name, value in headers.items()),
        f"https://{gateway.address}/",
    )

    assert "status codes: 1000 2xx" in result.stdout
    assert any(len(record["transactionMetrics"]) > 1 for record in gateway.records(1000)) == (not settings)


def test_one_users_unread_downloads_give_way_at_a_full_server(lab):
    web = Nginx(lab)
    (web.files / "index.html").write_bytes(bytes(32 * MiB))
    (web.files / "small").write_bytes(b"small")
    gateway = Gateway(lab, servers=[rule(web, max_connections=8)])
    get = [*request_headers(web), ("proxy-authorization", f"Bearer {STAFF_TOKEN}")]
    peer = FramePeer(gateway.client("h2", certificate=None).dial(), settings=settings_frame(INITIAL_WINDOW_SIZE, 0))
    peer.send(*(headers_frame(2 * number + 1, get) for number in range(20)))
    wait_until(lambda: gateway.admin.metric("sallyport_full_servers") == 1, "the server to be full")

    assert gateway.client("h2").get(web.url("/small")).status == 200
    assert gateway.admin.metric("sallyport_transactions_total", outcome="overloaded") > 0


@pytest.mark.parametrize("fault", ["silence", "SERVFAIL"])
def test_the_last_answer_serves_while_the_resolver_fails(lab, fault):
    web = Nginx(lab)
    url = web.url(host="wiki.corp.test")
    lab.dns.publish("wiki.corp.test", "127.0.0.1", ttl=0)
    gateway = Gateway(lab, servers=[rule(web, host="*.corp.test", networks="127.0.0.1")], timeouts={"dns": "1s"})
    assert gateway.client("h2").get(url).status == 200

    if fault == "silence":
        lab.dns.answering.clear()
    else:
        lab.dns.fault = dns.SERVFAIL

    assert [gateway.client("h2").get(url).status for _ in range(4)] == [200] * 4
    assert gateway.admin.metric("sallyport_dns_stale_answers_total") == 4


def test_workers_and_the_memory_budget_follow_the_control_group(lab):
    group = lab.new_folder("cgroup")
    (group / "cpu.max").write_text("50000 100000\n")
    (group / "memory.max").write_text(f"{800 * MiB}\n")
    launcher = ["unshare", "--mount", "--map-root-user", "sh", "-c", 'mount --bind "$0" /sys/fs/cgroup && exec "$@"']

    gateway = Gateway(lab, launcher=[*launcher, group], workers=None)

    assert gateway.admin.metric("sallyport_buffer_budget_bytes") == 200 * MiB
    # Each worker has a listening socket of its own.
    assert len(run("ss", "-Hlt", f"sport = :{gateway.port}").stdout.splitlines()) == 1
