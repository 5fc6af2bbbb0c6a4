"""A real device under compliance rules and local blocks, as its commands and its agent show it."""

import json
import platform
import re
import signal
from pathlib import Path

import pytest

from harness.activated_device import ActivatedDevice
from harness.agent import Agent, CommandCredentials
from harness.clock import DAY, ShiftedClock
from harness.compliance import audited
from harness.configuration import rule
from harness.devices import registry_gateway
from harness.origins import GREETING, Nginx
from harness.processes import Process, run
from harness.provider import Browser, Provider, person, sign_in_gateway
from harness.stores import PASSWORD, Store
from harness.waiting import wait_until

TRACER = ["strace", "-o", "/dev/null", "-e", "trace=none"]


def future_os_rule(action):
    minimum = {platform.freedesktop_os_release()["ID"]: 9999}
    return {"compliance": {"os_version": {"minimum": minimum, "action": action, "reason": "Upgrade first."}}}


def start(lab, registry=None):
    web = Nginx(lab)
    gateway = registry_gateway(lab, registry, servers=[rule(web)])
    return web, gateway, ActivatedDevice(gateway)


def on(device, *arguments, launcher=()):
    return run(*device.command_line(*arguments, launcher=launcher))


def row(gateway):
    (device,) = gateway.admin.api("GET", "devices")["devices"]
    return device


def test_the_user_sees_the_reason_everywhere(lab):
    web, gateway, device = start(lab)
    agent = Agent(device)
    assert agent.client().get(web.url()).status == 200

    gateway.reload(registry=future_os_rule("block"))

    agent.process.wait_for_output("until the device complies: Upgrade first (os_version)")
    refusal = agent.client().get(web.url())
    assert (refusal.status, b"Upgrade first" in refusal.body) == (403, True)
    assert "os_version (block): Upgrade first." in on(device, "status").stdout
    agent.stop()
    status = json.loads(on(device, "status", "--json").stdout)
    assert (status["state"], status["violations"][0]["reason"]) == ("blocked", "Upgrade first.")
    assert "Upgrade first (os_version) (device_blocked" in on(device, "fetch", web.url()).stderr
    gateway.reload(registry={"compliance": None})
    assert on(device, "fetch", web.url()).stdout.encode() == GREETING


def test_a_sign_in_is_judged_by_its_claims(lab):
    provider = Provider(lab)
    provider.person = person("erin")
    gateway = sign_in_gateway(lab, provider)
    gateway.reload(registry=future_os_rule("block"))
    store = Store.from_fixture(lab.new_folder("store"))
    credentials = CommandCredentials(lab, ["--store", store.folder], SALLYPORT_PASSWORD=PASSWORD)
    way = f"localhost:{gateway.port}", "--proxy-cacert", lab.pki.certificate("gateway-ca"), "--no-browser"
    login = Process(lab, *credentials.command_line("login", *way))
    login.wait_for_output("&state=")

    Browser(lab).visit(re.search(r"https://\S+", login.output)[0])

    assert login.wait_for_exit() == 1
    assert "Upgrade first (os_version)" in login.output
    assert gateway.admin.api("GET", "devices")["devices"] == []


def test_a_new_rule_wipes_a_connected_device(lab):
    _, gateway, device = start(lab)
    agent = Agent(device)
    wait_until(lambda: json.loads(on(device, "status", "--json").stdout)["reachable"], "the agent to connect")

    gateway.reload(registry=future_os_rule("wipe"))

    agent.process.wait_for_output("a compliance rule has wiped the device")
    assert row(gateway)["state"] == "wiped"
    assert audited(gateway) == [("registry.compliance.os_version", "device.wipe")]


@pytest.mark.unsanitized(reason="the leak check does not work under strace")
def test_a_debugger_that_spares_the_main_thread_blocks_until_it_is_detached(lab):
    web, gateway, device = start(lab, {"compliance": {"debugger": {"action": "block"}}})
    agent = Agent(device)
    assert agent.client().get(web.url()).status == 200
    threads = {int(each.name) for each in Path(f"/proc/{agent.process.id}/task").iterdir()} - {agent.process.id}

    tracer = Process(lab, *TRACER, *(f"--attach={thread}" for thread in threads))

    agent.process.wait_for_output("until the device complies: A debugger is attached")
    wait_until(lambda: row(gateway)["effectiveState"] == "noncompliant", "the claim")
    # A process without a debugger doesn't take the claim back.
    assert "A debugger is attached" in on(device, "fetch", web.url()).stderr
    assert audited(gateway) == [("registry.compliance.debugger", "device.violation")]
    tracer.signal(signal.SIGTERM)
    agent.process.wait_for_output("authorised again")
    assert agent.client().get(web.url()).status == 200


@pytest.mark.unsanitized(reason="the leak check does not work under strace")
def test_the_block_ends_with_the_process_that_was_debugged(lab):
    web, gateway, device = start(lab, {"compliance": {"debugger": {"action": "block"}}})
    agent = Agent(device)
    assert agent.client().get(web.url()).status == 200

    assert "A debugger is attached" in on(device, "fetch", web.url(), launcher=TRACER).stderr

    assert ("registry.compliance.debugger", "device.violation") in audited(gateway)
    wait_until(lambda: agent.client().get(web.url()).status == 200, "the block to end", interval=0.2)


def test_a_wrong_clock_wipes_no_device_and_a_long_absence_does(lab):
    web, gateway, device = start(lab, {"compliance": {"last_contact": {"within": "7d", "action": "wipe"}}})
    clock = ShiftedClock(lab)
    shifted = ["env", *(f"{name}={value}" for name, value in clock.environment.items())]

    # By this clock, the gateway's certificate has expired.
    clock.set(100 * 365 * DAY)
    assert "(device_blocked)" in on(device, "fetch", web.url(), launcher=shifted).stderr
    assert on(device, "fetch", web.url()).returncode == 0
    gateway.stop()
    clock.set(6 * DAY)
    assert "(gateway_unreachable)" in on(device, "fetch", web.url(), launcher=shifted).stderr

    clock.set(8 * DAY)
    # A load balancer without a gateway behind it takes the connection, and closes it.
    balancer = Process(lab, "socat", f"TCP-LISTEN:{gateway.port},bind=127.0.0.1,reuseaddr,fork", "/dev/null")
    balancer.wait_for_port(gateway.port)
    assert "(device_blocked)" in on(device, "fetch", web.url(), launcher=shifted).stderr
    balancer.close()

    failure = on(device, "fetch", web.url(), launcher=shifted).stderr
    assert "has not reached its gateway for 7 days (last_contact) (device_wiped)" in failure
    assert on(device, "store", "ls").returncode == 1


def test_local_blocks_are_shown_and_leave_the_network_working(lab):
    web, _, device = start(lab)
    wifi = {"id": "wifi", "title": "Untrusted network", "message": "Join another."}

    on(device, "local-block", "add", "wifi", "--title", wifi["title"], "--message", wifi["message"]).check_returncode()
    agent = Agent(device)
    on(device, "local-block", "add", "shift", "--title", "Off\x1bduty").check_returncode()

    assert agent.client().get(web.url()).status == 200
    status = on(device, "status")
    assert (status.returncode, status.stdout.count("Local block"), "\x1b" in status.stdout) == (0, 2, False)
    assert "Untrusted network: Join another. (wifi)" in status.stdout
    assert [on(device, "local-block", "remove", "shift").returncode for _ in range(2)] == [0, 1]
    assert json.loads(on(device, "local-block", "list", "--json").stdout) == {"localBlocks": [wifi]}
    assert on(device, "local-block", "add", "a", "--title", "a" * 257).returncode == 1
