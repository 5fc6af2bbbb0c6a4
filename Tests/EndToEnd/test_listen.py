"""`sallyport listen`, and the application server of the manual."""

import base64
import json
import re
import resource
import sys

import pytest

from harness import manual
from harness.channels import INVALID_TOKEN, Channel, Sender, channel_gateway, list_channels
from harness.configuration import rule
from harness.devices import APP, Device, issue_key
from harness.origins import ClosedPort
from harness.processes import SALLYPORT, Process, run
from harness.stores import PASSWORD, Store
from harness.waiting import wait_until

WITH_PASSWORD = ["env", f"SALLYPORT_PASSWORD={PASSWORD}", SALLYPORT]


class ListeningDevice:
    """An activated store, on which `sallyport listen` can run."""

    def __init__(self, gateway):
        lab = gateway.lab
        self.gateway = gateway
        self.store = Store.from_fixture(lab.new_folder("store")).folder
        address = ["--gateway", f"localhost:{gateway.port}", "--proxy-cacert", lab.pki.certificate("gateway-ca")]
        who = ["--user", "erin", "--key", issue_key(gateway)["accessKey"], "--app", APP]
        self.id = json.loads(run(*WITH_PASSWORD, "activate", *address, *who, "--store", self.store, "--json").stdout)[
            "device"
        ]

    def run(self, *options):
        return run(*WITH_PASSWORD, "listen", "--store", self.store, *options)

    def start(self, *options):
        process = Process(self.gateway.lab, *WITH_PASSWORD, "listen", "--store", self.store, *options)
        process.wait_for_output("\n")
        return process, sender_for(process.output)

    def apply_action(self, action):
        self.gateway.admin.api("POST", f"devices/{self.id}/{action}")


def sender_for(output):
    token, host = re.match(r"opened (\w+) at (\S+)\n", output).groups()
    return Sender(host, token)


def test_each_run_takes_up_where_the_last_one_stopped(lab):
    listener = ListeningDevice(channel_gateway(lab))
    opening = listener.run("--count", "0").stdout
    server = sender_for(opening)
    server.send(b'say "hi"\n\x1b[2J', b"", b"\xff\x00", "Zoë".encode(), b"\xfe")

    text = listener.run("--count", "3")
    data = listener.run("--count", "2", "--json")

    assert (text.returncode, data.returncode, list_channels(listener.gateway)[0]["queuedMessages"]) == (0, 0, 0)
    assert text.stdout == opening + 'message "say \\"hi\\"\\u000A\\u001B[2J"\nmessage ""\nmessage base64 /wA=\n'
    assert [json.loads(line) for line in data.stdout.splitlines()] == [
        {"event": "opened", "token": server.token, "host": server.host},
        {"event": "message", "data": base64.b64encode("Zoë".encode()).decode(), "text": "Zoë"},
        {"event": "message", "data": "/g=="},
    ]


@pytest.mark.unsanitized(reason="it exits without freeing the text of its last error")
def test_a_message_that_cannot_be_printed_comes_again(lab):
    listener = ListeningDevice(channel_gateway(lab))
    sender_for(listener.run("--count", "0").stdout).send(b"x" * 2000)
    # The limit holds for the store too, which by now needs no writing.
    with_size_limit = ["bash", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@" > "$0"', lab.folder / "output"]

    failed = run(*with_size_limit, *WITH_PASSWORD, "listen", "--store", listener.store)

    assert (failed.returncode, "cannot write the result" in failed.stderr) == (1, True)
    assert (lab.folder / "output").read_text().startswith("opened")
    assert "x" * 2000 in listener.run("--count", "1").stdout


def test_close_ends_the_named_channel_and_its_listener(lab):
    listener = ListeningDevice(channel_gateway(lab))
    process, server = listener.start("--name", "mail")
    listener.run("--count", "0")

    assert listener.run("--close", "--name", "mail").returncode == 0

    assert (process.wait_for_exit(), "the channel has been closed" in process.output) == (1, True)
    assert (server.notify(), [each["name"] for each in list_channels(listener.gateway)]) == (INVALID_TOKEN, ["default"])


def test_wrong_usage_and_an_absent_gateway_are_named(lab):
    listener = ListeningDevice(channel_gateway(lab))
    listener.gateway.stop()

    misuse = listener.run("--count", "many")
    offline = listener.run("--json")

    assert (misuse.returncode, "--count takes a whole number" in misuse.stderr) == (2, True)
    assert (offline.returncode, json.loads(offline.stdout)) == (1, {"event": "error", "code": 0})


def test_it_waits_through_a_block_and_ends_with_a_wipe(lab):
    listener = ListeningDevice(channel_gateway(lab))
    process, server = listener.start()

    listener.apply_action("block")
    server.send(b"held")
    process.wait_for_output("messages wait while the device is blocked")
    listener.apply_action("unblock")
    process.wait_for_output('message "held"')
    listener.apply_action("wipe")

    assert (process.wait_for_exit(), "wiped this device" in process.output) == (1, True)
    assert [file for file in listener.store.rglob("*") if file.is_file()] == []


def test_it_does_not_end_before_a_slow_wipe_is_done(lab):
    listener = ListeningDevice(channel_gateway(lab))
    process, _ = listener.start()
    # The wipe takes effect without being saved, and the device has to repeat its confirmation.
    listener.gateway.process.limit(resource.RLIMIT_FSIZE, 4000)

    assert listener.gateway.admin.request("POST", f"/api/v1/devices/{listener.id}/wipe").status == 503

    assert (process.wait_for_exit(), "wiped this device" in process.output) == (1, True)


def test_it_ends_when_the_device_locks(lab):
    listener = ListeningDevice(channel_gateway(lab))
    process, _ = listener.start()

    listener.apply_action("lock")

    assert (process.wait_for_exit(), "has been locked" in process.output) == (1, True)


def test_the_application_server_of_the_manual(lab):
    origin = ClosedPort(lab)
    file = lab.folder / "server.py"
    gateway = channel_gateway(lab, servers=[rule(origin)], channels={"ping_interval": "1s", "queue_length": 2})
    example = re.search(r"```python\n(.*?)```", manual.section("push-channels.md", "An application server"), re.DOTALL)[
        1
    ]
    places = {"127.0.0.1:17080": gateway.backend, "news.corp.example:8080": origin.authority}
    places['("", 8080)'] = f'("127.0.0.1", {origin.port})'
    file.write_text(re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], example))
    process, channel = ListeningDevice(gateway).start()

    def start_server():
        server = Process(lab, sys.executable, file)
        server.wait_for_port(origin.port)
        return server

    def post(path, body):
        assert run("curl", "-fsS", "--data-binary", body, f"http://127.0.0.1:{origin.port}{path}").returncode == 0

    server = start_server()
    full = Channel(Device(gateway))
    full.send(b"", b"")
    post("/subscribe", full.token)
    post("/subscribe", channel.token)
    post("/publish", "first edition")
    server.wait_for_output("not sent: HTTP Error 429")
    process.wait_for_output('message "first edition"')
    wait_until(lambda: gateway.admin.metric("sallyport_channel_pings_total", result="ok"), "a ping")

    server.close()
    start_server()
    process.wait_for_output("ping-failed 605")
    post("/subscribe", channel.token)
    post("/publish", "second edition")
    process.wait_for_output('message "second edition"')
