"""Where task records go, what they leave out, and a destination that can't keep up."""

import base64
import fcntl
import json
import os
import signal

import pytest

from harness.assertions import last_attempt
from harness.configuration import ADMIN_TOKEN, STAFF_TOKEN, rule
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.waiting import wait_until

DROPPED = "sallyport_log_lines_dropped_total"


@pytest.fixture
def pipe(lab):
    reading_end, writing_end = os.pipe()
    return lab.own(os.fdopen(reading_end, "rb")), lab.own(os.fdopen(writing_end, "wb"))


def test_no_credential_reaches_a_log(lab, protocol):
    origin = Nginx(lab, extra="add_header set-cookie session=secret-from-the-server;")
    gateway = Gateway(lab, servers=[rule(origin)])
    private_fields = [("cookie", "session=secret-cookie"), ("authorization", "Bearer secret-for-the-server")]
    basic = base64.b64encode(f"tina:{STAFF_TOKEN}".encode()).decode()

    for credentials in (f"Bearer {STAFF_TOKEN}", f"Basic {basic}", "Bearer secret-but-mistyped"):
        headers = [("proxy-authorization", credentials), *private_fields]
        gateway.client(protocol, certificate=None).get(origin.url("/?key=secret-query"), headers)
    gateway.client("http/1.1").get(f"http://tina:secret-password@{origin.authority}/")
    gateway.records(4)

    everything = gateway.log.read_text() + json.dumps(gateway.admin.transactions()) + gateway.process.output
    for secret in ("secret-", STAFF_TOKEN, basic, ADMIN_TOKEN):
        assert secret not in everything


def test_queries_are_kept_when_configured(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], log={"queries": True})

    gateway.client("h2").get(origin.url("/?page=2"))

    assert last_attempt(gateway.record())["request"]["url"] == origin.url("/?page=2")


def test_a_url_cannot_break_out_of_its_json_string(lab, protocol):
    gateway = Gateway(lab)
    url = 'http://unlisted.test/","outcome":"ok\\'

    gateway.client(protocol).get(url)

    record = gateway.record()
    assert (record["outcome"], last_attempt(record)["request"]["url"]) == ("not_allowed", url)


def test_several_workers_write_whole_lines_with_distinct_ids(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], workers=4)

    clients = [gateway.client("h2") for _ in range(12)]
    exchanges = [client.send("GET", origin.url()) for _ in range(20) for client in clients]

    assert {exchange.whole_response().status for exchange in exchanges} == {200}
    assert len({record["id"] for record in gateway.records(240)}) == 240
    gateway.admin.expect_metric("sallyport_transactions_total", 240, outcome="ok")
    assert len(gateway.admin.transactions()) == 240


@pytest.mark.parametrize(("destination", "line_count"), [("stdout", 1), (None, 1), ("none", 0)])
def test_stdout_carries_records_and_nothing_else(lab, pipe, destination, line_count):
    reader, writer = pipe
    gateway = Gateway(lab, stdout=writer, log={"transactions": destination})
    writer.close()

    gateway.client("h2").get("http://unlisted.test/")
    gateway.stop()

    assert [json.loads(line)["outcome"] for line in reader] == ["not_allowed"] * line_count


def test_a_blocked_destination_costs_lines_but_no_traffic(lab, pipe):
    reader, writer = pipe
    origin = Nginx(lab)
    gateway = Gateway(
        lab, servers=[rule(origin)], stdout=writer, log={"transactions": "stdout"}, limits={"log_buffer": "64KiB"}
    )
    client = gateway.client("http/1.1")

    assert {client.get(origin.url()).status for _ in range(1000)} == {200}

    wait_until(lambda: gateway.admin.metric(DROPPED) > 0, "lines to be dropped")
    assert json.loads(reader.readline())["outcome"] == "ok"


def test_a_destination_that_went_away_costs_lines_but_no_traffic(lab, pipe):
    reader, writer = pipe
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], stdout=writer, log={"transactions": "stdout"})
    client = gateway.client("h2")

    reader.close()

    assert {client.get(origin.url()).status for _ in range(10)} == {200}
    gateway.admin.expect_metric(DROPPED, 10)


def test_a_log_that_hangs_when_it_is_reopened_times_out_and_the_old_one_stays(lab):
    gateway = Gateway(lab)
    rotated = gateway.log.rename(lab.folder / "rotated.log")
    gateway.log.touch()

    with gateway.log.open() as leased:
        # Opening a file for writing waits while another process has a lease on it. The holder's signal is harmless.
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        gateway.process.signal(signal.SIGUSR1)
        gateway.process.wait_for_output("the old log stays open: opening the log timed out after 8s")

    assert gateway.admin.metric("sallyport_log_reopen_failures_total") == 1
    gateway.client("h2").get("http://unlisted.test/before")
    wait_until(rotated.read_text, "a line in the old log")
    gateway.process.signal(signal.SIGUSR1)
    wait_until(lambda: not gateway.process.has_open(rotated), "the new log")
    gateway.client("h2").get("http://unlisted.test/after")
    assert last_attempt(gateway.record())["request"]["url"].endswith("/after")


def test_a_full_disk_costs_lines_but_no_traffic(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], log={"transactions": "/dev/full"})
    client = gateway.client("h2")

    assert {client.get(origin.url()).status for _ in range(10)} == {200}
    gateway.admin.expect_metric(DROPPED, 10)
