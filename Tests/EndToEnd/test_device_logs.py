"""The activity log of a real device, and its upload through the commands."""

import json
import re
import signal

import pytest

from harness.agent import Agent
from harness.commands import command, json_output
from harness.configuration import ADMIN_TOKEN, rule
from harness.device_logs import (
    PART,
    LoggingDevice,
    UploadingDevice,
    download,
    listed_logs,
    logs_gateway,
    received,
    wait_for_log,
)
from harness.origins import ClosedPort, Nginx
from harness.processes import Process
from harness.relay import FailingRelay
from harness.stores import PASSWORD, Store
from harness.waiting import wait_until

SECRET = "hunter2"
LOG_SIZE = 8 * PART


def is_complete(log):
    return log["state"] == "complete"


def start_slow_upload(lab, gateway):
    """Starts `log upload` behind a relay, and stops the relay once a part has arrived."""
    relay = FailingRelay(gateway, upload_rate=4 * PART)
    device = LoggingDevice(relay.gateway)
    text = device.fill_log(LOG_SIZE)
    process = Process(lab, *device.command_line("log", "upload"))
    wait_for_log(gateway, lambda log: log["received"] > 0)
    relay.is_forwarding.clear()
    return relay, device, process, text


def assert_arrived_once(gateway, text):
    (log,) = listed_logs(gateway)
    assert is_complete(log)
    assert download(gateway, log).startswith(text)


def test_short_commands_leave_their_entries_and_no_secret(lab):
    web = Nginx(lab, extra=f'add_header set-cookie "session={SECRET}";')
    dead = ClosedPort(lab)
    gateway = logs_gateway(lab, servers=[rule(web, dead)])
    device = LoggingDevice(gateway)
    options = ["--header", f"Authorization: Bearer {SECRET}", "--data", SECRET]

    def fetch(origin):
        return device.run("fetch", f"http://erin:{SECRET}@{origin.authority}/{SECRET}?key={SECRET}", *options)

    fetch(web)
    assert fetch(dead).returncode == 1
    assert device.output("log", "detail", "1h").startswith("Detail is on until")
    fetch(web)
    assert json.loads(device.output("log", "detail", "off", "--json")) == {}
    fetch(web)
    assert json.loads(device.output("log", "upload", "--json"))["state"] == "completed"

    (log,) = json_output(gateway, "device-log", "list", "--user", "erin")["logs"]
    text = command(gateway.file, "device-log", "get", log["id"]).stdout
    assert re.findall(r" (task\S*) code=(\S+) server=(\S+)", text) == [
        ("task.failed", "connection_refused", dead.authority),
        ("task", "ok", web.authority),
    ]
    assert re.search(r"gateway_id=(\w+)", text)[1] in [record["id"] for record in gateway.records(4)]
    assert [secret for secret in (SECRET, PASSWORD, ADMIN_TOKEN, "KEY") if secret in text] == []
    assert device.output("log", "show").startswith(text)


def test_a_device_keeps_a_log_only_while_the_setting_is_on(lab):
    gateway = logs_gateway(lab, False)
    device = LoggingDevice(gateway)

    def has_log():
        return b"log" in Store(device.folder).output("ls", ".sallyport")

    assert "registry.device_logs is off" in device.run("log", "upload").stderr
    assert not has_log()
    gateway.reload(registry={"device_logs": True})
    assert "log.opened" in device.output("log", "show")
    assert has_log()
    gateway.reload(registry={"device_logs": False})
    device.output("status")
    assert not has_log()


@pytest.mark.usefixtures("either_database")
def test_orders_reach_a_running_agent_that_is_then_blocked(lab):
    web = Nginx(lab)
    gateway = logs_gateway(lab, servers=[rule(web)])
    device = LoggingDevice(gateway)
    agent = Agent(device)
    assert "detailUntil" in json_output(gateway, "device-log", "detail", device.id, "10m")
    # `log show` would add such an entry of its own.
    entries = f".sallyport/log/{device.id}/current"
    wait_until(lambda: b"log.detail" in Store(device.folder).run("cat", entries).stdout, "the agent's detail")
    assert agent.client().get(web.url()).status == 200
    device.apply_action("block")

    request = json_output(gateway, "device-log", "request", device.id)

    log = wait_for_log(gateway, is_complete)
    assert (log["id"], log["requestedBy"]) == (request["id"], "admin")
    lines = "\n".join(json_output(gateway, "device-log", "get", log["id"])["lines"])
    assert f"task code=ok server={web.authority}" in lines
    assert "state now=blocked" in lines
    json_output(gateway, "device-log", "delete", log["id"])
    assert listed_logs(gateway) == []


def test_a_device_that_was_offline_answers_during_its_next_short_command(lab):
    gateway = logs_gateway(lab)
    device = LoggingDevice(gateway)
    text = device.fill_log(LOG_SIZE)
    gateway.admin.api("POST", f"devices/{device.id}/log-request")

    # Each command waits two seconds, and the next one goes on. One that didn't wait would send a part at most.
    for _ in range(4):
        device.output("status")

    assert_arrived_once(gateway, text)


def test_an_upload_that_an_administrator_has_deleted_does_not_come_back(lab):
    gateway = logs_gateway(lab)
    device = UploadingDevice(gateway)
    assert received(device.begin("a", 2 * PART)) == 0
    assert received(device.send("a", 0, bytes(PART))) == PART
    resumption = {"id": "a", "size": 2 * PART, "isResuming": True}
    assert received(device.call("POST", "logs/begin", resumption)) == PART

    json_output(gateway, "device-log", "delete", listed_logs(gateway)[0]["id"])

    assert (device.call("POST", "logs/begin", resumption).status, listed_logs(gateway)) == (404, [])


def test_a_log_that_a_killed_process_has_left_is_erased_while_logs_are_off(lab):
    device = LoggingDevice(logs_gateway(lab, settings=False))
    store = Store(device.folder)
    store.output("put", ".sallyport/log/left/current", stdin=b"entries")
    device.output("status")
    assert store.run("ls", ".sallyport/log").returncode == 1


def test_an_upload_goes_on_from_the_gateways_offset_after_both_sides_are_killed(lab):
    gateway = logs_gateway(lab)
    relay, device, process, text = start_slow_upload(lab, gateway)
    process.signal(signal.SIGKILL)
    process.wait_for_exit()
    gateway.kill()
    relay.forget_connections()
    relay.is_forwarding.set()
    gateway = logs_gateway(lab, listen=gateway.address)
    (log,) = listed_logs(gateway)
    assert log["state"] == "partial"

    result = device.run("log", "upload")

    assert result.returncode == 0
    assert min(map(int, re.findall(r"(\d+) of \d+ bytes sent", result.stderr))) >= log["received"]
    assert_arrived_once(gateway, text)


def test_a_running_upload_goes_on_at_another_node(lab, postgres):
    lab.database = postgres.new_database(lab)
    first, second = logs_gateway(lab), logs_gateway(lab)
    relay, _, process, text = start_slow_upload(lab, first)

    relay.redirect(to=second)
    first.kill()
    relay.is_forwarding.set()

    assert process.wait_for_exit() == 0
    assert_arrived_once(second, text)


def test_two_processes_send_an_upload_once(lab):
    gateway = logs_gateway(lab)
    relay, device, first, text = start_slow_upload(lab, gateway)
    connections = relay.connection_count
    second = Process(lab, *device.command_line("log", "upload"))
    wait_until(lambda: relay.connection_count > connections, "the second process")

    relay.is_forwarding.set()

    assert [first.wait_for_exit(), second.wait_for_exit()] == [0, 0]
    # Base64 adds a third. If the second process comes after the end, it rightly starts an upload of its own.
    assert relay.uploaded_count < 1.5 * len(text) * len(listed_logs(gateway))
    assert download(gateway, listed_logs(gateway)[-1]).startswith(text)


def test_an_upload_is_suspended_and_cancelled_from_the_command_line(lab):
    gateway = logs_gateway(lab)
    device = LoggingDevice(gateway)
    gateway.kill()
    assert "gateway_unreachable" in device.run("log", "upload", "--wait", "1s").stderr

    assert device.output("log", "upload", "--suspend").startswith("suspended: 0 of")
    assert device.output("log", "upload", "--cancel").startswith("cancelled: 0 of")


@pytest.mark.unsanitized(reason="the leak check does not work under strace")
def test_the_entries_of_many_requests_share_their_writes(lab):
    web = Nginx(lab, extra="add_header cache-control no-store;")
    device = LoggingDevice(logs_gateway(lab, servers=[rule(web)]))
    device.output("log", "detail", "1h")
    trace = lab.folder / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-ttt", "--trace=fdatasync,fsync", "-o", trace]
    count = 300

    assert device.run("fetch", *[web.url()] * count, launcher=strace).returncode == 0

    assert device.output("log", "show").count("task code=ok") == count
    times = [float(time) for time in re.findall(r"([\d.]+) f\w*sync\(", trace.read_text())]
    # A batch is written every two seconds, and takes up to six syncs. The rest are those of any command.
    assert len(times) <= 30 + 3 * (times[-1] - times[0])
